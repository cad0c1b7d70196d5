import java.io.PrintStream;
import java.nio.file.*;
import java.util.Arrays;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.*;

/** Runs lines of Hadoop's yarn command in one JVM, and leaves the status and output of each in a folder. */
public class Yarn {
  public static void main(String[] args) throws Exception {
    for (int i = 1; i < args.length; i++) {
      String[] words = args[i].split(" ");
      YarnCLI cli = words[0].equals("node") ? new NodeCLI() : words[0].equals("queue") ? new QueueCLI() : new ApplicationCLI();
      try (PrintStream out = new PrintStream(args[0] + "/" + (i - 1) + ".out")) {
        cli.setSysOutPrintStream(out);
        cli.setSysErrPrintStream(System.err);
        int status = ToolRunner.run(cli, cli instanceof ApplicationCLI ? words : Arrays.copyOfRange(words, 1, words.length));
        Files.writeString(Path.of(args[0], (i - 1) + ".status"), String.valueOf(status & 255));
      }
      cli.stop();
    }
  }
}
