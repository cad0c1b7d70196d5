import java.nio.file.*;

/** How a job and its test meet: in a folder, where tasks name their containers and wait for files. */
public class Gates {
  static void note(String dir) throws Exception {
    Files.writeString(Path.of(dir, System.getenv("CONTAINER_ID")), "");
  }

  static void await(String dir, String gate) throws Exception {
    while (!Files.exists(Path.of(dir, gate))) {
      Thread.sleep(50);
    }
  }
}
