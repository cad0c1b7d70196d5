import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** A client and a master on Hadoop's own libraries. The master's second attempt takes over from its first. */
public class Keeper {
  static final YarnConfiguration conf = new YarnConfiguration();

  public static void main(String[] args) throws Exception {
    if (args[0].equals("submit")) {
      submit(args[1], args[2]);
    } else {
      new Keeper().lead(args[1]);
    }
  }

  static ContainerLaunchContext launch(String command, Map<String, String> env, Map<String, LocalResource> files) {
    return ContainerLaunchContext.newInstance(files, env, List.of(command, "1><LOG_DIR>/stdout", "2><LOG_DIR>/stderr"), null, null, null);
  }

  static void submit(String dir, String javaFlags) throws Exception {
    try (YarnClient yarn = YarnClient.createYarnClient()) {
      yarn.init(conf);
      yarn.start();
      ApplicationSubmissionContext app = yarn.createApplication().getApplicationSubmissionContext();
      app.setApplicationName("keeper");
      app.setApplicationTags(Set.of("nightly"));
      app.setResource(Resource.newInstance(512, 1));
      app.setKeepContainersAcrossApplicationAttempts(true);
      Map<String, String> env = Map.of("CLASSPATH", "{{HADOOP_CONF_DIR}}<CPS>" + System.getProperty("java.class.path"));
      app.setAMContainerSpec(launch("{{JAVA_HOME}}/bin/java " + javaFlags + " Keeper lead " + dir, env, null));
      System.out.println(yarn.submitApplication(app));
    }
  }

  final AMRMClient<AMRMClient.ContainerRequest> rm = AMRMClient.createAMRMClient();
  final NMClient nodes = NMClient.createNMClient();

  void lead(String dir) throws Exception {
    rm.init(conf);
    rm.start();
    nodes.init(conf);
    nodes.start();
    List<Container> inherited = rm.registerApplicationMaster(System.getenv("NM_HOST"), 4040, "example.test:4040").getContainersFromPreviousAttempts();
    if (inherited.isEmpty()) {
      List<Container> started = start(dir, 3);
      stop(started.get(0));
    }
    for (Container c : inherited) {
      System.out.println("inherited " + c.getId() + " " + nodes.getContainerStatus(c.getId(), c.getNodeId()).getState());
    }
    Gates.note(dir);
    Gates.await(dir, inherited.isEmpty() ? "never" : "end");
    for (Container c : inherited) {
      stop(c);
    }
    rm.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "all stopped", null);
  }

  List<Container> start(String dir, int count) throws Exception {
    Path note = Path.of(dir, "note.txt");
    Files.writeString(note, "hello");
    LocalResource file = LocalResource.newInstance(URL.fromURI(note.toUri()), LocalResourceType.FILE,
        LocalResourceVisibility.APPLICATION, Files.size(note), Files.getLastModifiedTime(note).toMillis());
    for (int i = 0; i < count; i++) {
      rm.addContainerRequest(new AMRMClient.ContainerRequest(Resource.newInstance(64, 1), null, null, Priority.newInstance(7), 42L));
    }
    List<Container> started = new ArrayList<>();
    for (; started.size() < count; Thread.sleep(50)) {
      for (Container c : rm.allocate(0.5f).getAllocatedContainers()) {
        nodes.startContainer(c, launch("echo \\$(cat greeting) $HADOOP_USER_NAME; exec sleep 1000", Map.of(), Map.of("greeting", file)));
        System.out.println("started " + c.getId() + " for " + c.getPriority() + "/" + c.getAllocationRequestId());
        started.add(c);
      }
    }
    return started;
  }

  void stop(Container c) throws Exception {
    nodes.stopContainer(c.getId(), c.getNodeId());
    while (rm.allocate(0.5f).getCompletedContainersStatuses().stream().noneMatch(s -> s.getContainerId().equals(c.getId()))) {
      Thread.sleep(50);
    }
    ContainerStatus status = nodes.getContainerStatus(c.getId(), c.getNodeId());
    System.out.println("stopped " + c.getId() + " " + status.getState() + " " + status.getExitStatus());
  }
}
