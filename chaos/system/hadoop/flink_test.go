//go:build system

package hadoop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// twoNodes have room for one container each. They are on 127.0.0.1: bound to any other loopback
// address, Flink looks that up and dials "localhost".
func twoNodes(replicas int) local.Options {
	return rig.With(local.Options{Replicas: replicas, Nodes: 2, OneHost: true}, local.Nodes, "vcores", "1")
}

// flinkSettings keep every port on that address, and the JVMs small.
const flinkSettings = `
env.java.opts.all: %[1]s -Djava.io.tmpdir=%[2]s --add-opens=java.base/java.util=ALL-UNNAMED --add-opens=java.base/java.lang=ALL-UNNAMED
jobmanager.bind-host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.bind-port: 0
jobmanager.memory.process.size: 768m
taskmanager.memory.process.size: 1024m
yarn.staging-directory: file://%[2]s
yarn.properties-file.location: %[2]s
yarn.heartbeat.interval: 1
yarn.heartbeat.container-request-interval: 100
restart-strategy.type: fixed-delay
restart-strategy.fixed-delay.attempts: 3
restart-strategy.fixed-delay.delay: 100ms
pekko.ask.timeout: 2min
`

// flink puts together a Flink from its two packages, and returns a way to run its scripts.
func (c cluster) flink() func(script string, args ...string) *rig.Command {
	home, scripts := c.t.TempDir(), rig.Must(filepath.Glob(frameworks + "/lib/python*/site-packages/pyflink"))[0]
	rig.OK(c.t, os.CopyFS(home+"/bin", os.DirFS(scripts+"/bin")))
	rig.OK(c.t, os.CopyFS(home+"/bin", os.DirFS(frameworks+"/pyflink/bin")))
	rig.OK(c.t, os.CopyFS(home+"/conf", os.DirFS(scripts+"/conf")))
	rig.OK(c.t, os.Mkdir(home+"/lib", 0o700))
	rig.OK(c.t, os.Mkdir(home+"/log", 0o700))
	for _, pattern := range []string{"flink-dist-*", "log4j-*"} {
		for _, library := range rig.Must(filepath.Glob(frameworks + "/pyflink/lib/" + pattern)) {
			rig.OK(c.t, os.WriteFile(home+"/lib/"+filepath.Base(library), rig.Must(os.ReadFile(library)), 0o600))
		}
	}
	settings := fmt.Appendf(nil, flinkSettings, lightJVM, c.t.TempDir())
	rig.OK(c.t, os.WriteFile(home+"/conf/config.yaml", settings, 0o600))
	env := []string{"PATH=" + home + "/bin:" + os.Getenv("PATH"), "HADOOP_CLASSPATH=" + hadoopJars + ":" + strings.Join(rig.Must(filepath.Glob(sparkHome+"/jars/jcl-over-slf4j-*")), ":")}
	return func(script string, args ...string) *rig.Command {
		return c.exec(env, append([]string{"bash", "-c", script + ` "$@"`, "bash"}, args...)...)
	}
}

func flinkSums(name string) []string {
	return []string{name + "> (0,166833)", name + "> (1,166167)", name + "> (2,166500)"}
}

func TestFlinkInApplicationModeLivesThroughDeathsOfTheLeaderAndATaskManager(t *testing.T) {
	c, dir := start(t, twoNodes(3)), t.TempDir()
	j := c.follow(c.flink()("flink", "run", "-t", "yarn-application", "-c", "FlinkSums", jar(), dir, "alone"), dir)
	first := j.working(1)
	j.killLeader()
	j.kill(first[0].GetId())
	j.working(1, first...)
	j.open("work")
	j.client.Succeeds()
	j.ends(pb.FinalStatus_FINAL_STATUS_SUCCEEDED, 1)
	if all := j.tasks(true); len(all) != 2 {
		t.Errorf("there should have been two task managers: %v", all)
	}
	// Flink writes the second of these to a file of its own.
	wantIn(t, j.logs(), append(flinkSums("alone"), "Starting YarnApplicationClusterEntryPoint")...)
}

func TestFlinkSessionRunsTwoJobsAndStops(t *testing.T) {
	c, dir := start(t, twoNodes(1)), t.TempDir()
	flink := c.flink()
	j := c.follow(flink("yarn-session.sh", "--detached"), dir)
	j.open("work")
	j.client.Succeeds()
	for _, name := range []string{"first", "second"} {
		flink("flink", "run", "-t", "yarn-session", "-Dyarn.application.id="+string(j.id), "-c", "FlinkSums", jar(), dir, name).Succeeds()
	}
	flink("echo stop | yarn-session.sh -id", string(j.id)).Succeeds()
	j.ends(pb.FinalStatus_FINAL_STATUS_SUCCEEDED, 1)
	wantIn(t, j.logs(), append(flinkSums("first"), flinkSums("second")...)...)
}
