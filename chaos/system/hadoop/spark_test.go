//go:build system

package hadoop_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const sums = "sums [166833, 166167, 166500]"

// threeNodes have room for one executor each, and for a master beside it.
var threeNodes = rig.With(local.Options{Replicas: 3, Nodes: 3}, local.Nodes, "vcores", "3")

// spark submits Sums.java or sums.py. Later settings win, and one that is "NAME=" is left out.
func (c cluster) spark(mode, program string, settings ...string) *job {
	c.t.Helper()
	dir := c.t.TempDir()
	conf := map[string]string{}
	for _, setting := range append([]string{
		"yarn.jars=local:" + sparkHome + "/jars/*", "yarn.stagingDir=file://" + c.t.TempDir(), "local.dir=" + c.t.TempDir(),
		"executor.instances=2", "executor.cores=2", "task.cpus=2", "executor.memory=480m", "driver.memory=480m", "yarn.am.memory=128m",
		"driver.extraJavaOptions=" + lightJVM, "executor.extraJavaOptions=" + lightJVM, "yarn.am.extraJavaOptions=" + lightJVM,
		"ui.enabled=false", "yarn.appMasterEnv.SPARK_LOCAL_IP=127.0.0.1", "pyspark.python=/usr/bin/python3",
		"yarn.scheduler.heartbeat.interval-ms=300", "yarn.report.interval=200", "scheduler.minRegisteredResourcesRatio=0",
	}, settings...) {
		name, value, _ := strings.Cut(setting, "=")
		conf[name] = value
	}
	words := []string{sparkHome + "/bin/spark-submit", "--master", "yarn", "--deploy-mode", mode}
	for name, value := range conf {
		switch {
		case strings.HasPrefix(name, "--"):
			words = append(words, name, value)
		case value != "":
			words = append(words, "--conf", "spark."+name+"="+value)
		}
	}
	if program == "sums.py" {
		words = append(words, rig.Must(filepath.Abs("testdata/sums.py")))
	} else {
		words = append(words, "--class", program, jar())
	}
	env := []string{"SPARK_HOME=" + sparkHome, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_SUBMIT_OPTS=" + lightJVM, "SPARK_LAUNCHER_OPTS=" + lightJVM}
	return c.follow(c.exec(env, append(words, dir)...), dir)
}

// spread waits for two executors at work, which must be on two nodes.
func (j *job) spread(others ...*pb.Container) []*pb.Container {
	j.t.Helper()
	executors := j.working(2, others...)
	if executors[0].GetNode() == executors[1].GetNode() {
		j.t.Fatalf("both executors are on one node: %v", executors)
	}
	return executors
}

func TestSparkInClusterModeLivesThroughEveryKindOfDeath(t *testing.T) {
	j := start(t, threeNodes).spark("cluster", "Sums")
	first := j.spread()
	j.kill(j.master())
	executors := j.spread(first...)
	granted := len(j.tasks(true))

	j.killLeader()
	j.killLeader()
	rig.OK(t, j.Kill(executors[0].GetNode()))
	j.Revive()

	// Only a master that has found its way back can replace this one.
	j.kill(executors[1].GetId())
	j.working(1, executors...)
	if live, all := j.tasks(false), j.tasks(true); len(all) != granted+1 || len(live) != 2 || live[0].GetId() != executors[0].GetId() {
		t.Fatalf("only the killed executor should have been replaced, and once: %v", all)
	}
	j.open("work", "end")
	j.client.Succeeds()
	j.ends(pb.FinalStatus_FINAL_STATUS_SUCCEEDED, 2)
	wantIn(t, j.logs(), sums, "Exit status: 137", "Finished task")
}

const smallQueue = `
queues:
  default: {guarantee: 50%}
  small: {guarantee: 50%, maximum: {vcores: 5}}
`

// copies returns where the nodes have unpacked an archive. Each fetch gets a new random folder.
func (c cluster) copies(node, archive string) []string {
	return rig.Must(filepath.Glob(c.DataDir(node) + "/cache/v1/resources/*/*/" + archive))
}

func TestTwoSparkApplicationsShareOneCopyOfTheirArchiveOnEachNode(t *testing.T) {
	c, archive := start(t, threeNodes), filepath.Join(t.TempDir(), "spark.zip")
	c.Exec("", "jar", "c0Mf", archive, "-C", sparkHome+"/jars", ".").Succeeds()
	asInTheManual := []string{"yarn.jars=", "yarn.archive=viewfs://shared" + archive, "yarn.stagingDir=viewfs://shared" + t.TempDir()}

	itsOwn := inClientModeSparkGrowsToItsQueuesMaximumAndShrinks(t, c, asInTheManual)
	first := c.copies("node-?", "spark.zip")
	inClusterModePySparkGivesItsResultAndAKillEndsEverything(c, asInTheManual)
	rig.Eventually(t, "the nodes have deleted the first one's own files", func() bool {
		return !slices.ContainsFunc(c.copies("node-?", "*"), func(path string) bool { return slices.Contains(itsOwn, path) })
	})
	// Each has been on two of the three nodes, or more.
	for _, node := range []string{"node-1", "node-2", "node-3"} {
		now := c.copies(node, "spark.zip")
		if len(now) > 1 {
			t.Errorf("%s has fetched the archive again: %v", node, now)
		}
		first = slices.DeleteFunc(first, func(path string) bool { return slices.Contains(now, path) })
	}
	if len(first) > 0 || len(c.copies("node-?", "spark.zip")) < 2 {
		t.Errorf("the nodes have %v, and no longer %v", c.copies("node-?", "spark.zip"), first)
	}
}

func inClientModeSparkGrowsToItsQueuesMaximumAndShrinks(t *testing.T, c cluster, settings []string) (itsOwn []string) {
	queues := filepath.Join(t.TempDir(), "queues.yaml")
	rig.OK(t, os.WriteFile(queues, []byte(smallQueue), 0o600))
	c.Plyard("queue", "apply", queues).Succeeds()
	j := c.spark("client", "Sums", append(settings, "--queue=small", "executor.instances=", "dynamicAllocation.enabled=true",
		"dynamicAllocation.shuffleTracking.enabled=true", "dynamicAllocation.shuffleTracking.timeout=1s", "dynamicAllocation.executorIdleTimeout=1s")...)
	j.spread()
	j.await("it wants more than the queue allows", func() bool { return j.app().GetPendingContainers() > 0 })
	if app := j.app(); app.GetQueue() != "root.small" || app.GetType() != "SPARK" || len(j.tasks(true)) != 2 {
		t.Fatalf("it should hold two executors in root.small: %v", app)
	}
	if itsOwn = c.copies("node-?", "__spark_conf__*"); len(itsOwn) < 2 {
		t.Fatalf("its executors' nodes should have its settings: %v", itsOwn)
	}
	j.open("work")
	j.await("it has a result", func() bool { return strings.Contains(j.client.Stdout(), sums) })
	j.await("it has given its executors back", func() bool { return len(j.tasks(false)) == 0 && j.app().GetPendingContainers() == 0 })
	j.open("end")
	j.client.Succeeds()
	j.ends(pb.FinalStatus_FINAL_STATUS_SUCCEEDED, 1)
	return itsOwn
}

func inClusterModePySparkGivesItsResultAndAKillEndsEverything(c cluster, settings []string) {
	j := c.spark("cluster", "sums.py", settings...)
	j.spread()
	j.open("work")
	j.await("it has a result", func() bool { return strings.Contains(j.Plyard("logs", j.master()).Succeeds(), sums) })
	j.Plyard("app", "kill", string(j.id)).Succeeds()
	j.client.Exits(1, "killed")
	j.ends(pb.FinalStatus_FINAL_STATUS_KILLED, 1)
}

func TestPySparkInClientModeShipsItsLibrariesOnceToEachNode(t *testing.T) {
	j := start(t, rig.With(local.Options{Replicas: 1, Nodes: 2}, local.Nodes, "vcores", "3")).spark("client", "sums.py", "yarn.jars=")
	for _, executor := range j.spread() { // One shares its node with the master.
		if copies := j.copies(executor.GetNode(), "__spark_libs__*"); len(copies) != 1 {
			t.Errorf("%s should have one copy of Spark's libraries: %v", executor.GetNode(), copies)
		}
	}
	j.open("work", "end")
	wantIn(t, j.client.Succeeds(), sums)
	j.ends(pb.FinalStatus_FINAL_STATUS_SUCCEEDED, 1)
}
