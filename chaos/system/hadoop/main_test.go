//go:build system

// Package hadoop_test runs unmodified Spark, Flink and Hadoop's own Java clients on real clusters.
// JVMs are costly, so the tests run one at a time, and each shows several things.
package hadoop_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// lightJVM starts fast and takes little.
const lightJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:-PrintWarnings"

// frameworks is where conda-forge's pyspark, apache-flink and apache-flink-libraries are installed.
var frameworks = filepath.Join(rig.Must(os.UserCacheDir()), "plyard-ci", "frameworks")

var (
	sparkHome  = filepath.Join(frameworks, "pyspark")
	hadoopJars = strings.Join(rig.Must(filepath.Glob(sparkHome+"/jars/hadoop-client-*.jar")), ":")
)

func TestMain(m *testing.M) { rig.Main(m) }

// jar holds the programs in testdata. It lies beside the binary, and goes with it.
var jar = sync.OnceValue(func() string {
	dir := filepath.Dir(rig.Binary)
	for _, words := range [][]string{
		append([]string{"javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-d", dir + "/classes", "-cp", sparkHome + "/jars/*:" + frameworks + "/pyflink/lib/*"},
			rig.Must(filepath.Glob("testdata/*.java"))...),
		{"jar", "cf", dir + "/jobs.jar", "-C", dir + "/classes", "."},
	} {
		if out, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
			panic(words[0] + ": " + err.Error() + "\n" + string(out))
		}
	}
	return dir + "/jobs.jar"
})

type cluster struct {
	*rig.Cluster
	t        *testing.T
	javaHome string
	followed map[ids.App]bool
}

func start(t *testing.T, o local.Options) cluster {
	t.Helper()
	javac, err := exec.LookPath("javac")
	if err != nil || hadoopJars == "" {
		t.Skipf("needs a JDK, and Spark and Flink in %s: .ci/run installs them", frameworks)
	}
	home := filepath.Dir(filepath.Dir(rig.Must(filepath.EvalSymlinks(javac))))
	o = rig.With(o, local.All)
	o.Extra[local.All] = local.Extra{Env: map[string]string{"JAVA_HOME": home}}
	return cluster{rig.Start(t, o), t, home, map[ids.App]bool{}}
}

// exec starts a Hadoop client as the admin.
func (c cluster) exec(env []string, words ...string) *rig.Command {
	c.t.Helper()
	env = append(env, "PLYARD_CONFIG="+c.ConfigPath(), "JAVA_HOME="+c.javaHome, "TMPDIR="+c.t.TempDir())
	client := rig.Launch(c.t, c.t.TempDir(), env, rig.Binary, append([]string{"hadoop", "exec", "--"}, words...)...)
	c.t.Cleanup(func() { // The rig's SIGKILL would leave the JVM behind.
		if !client.Ended() {
			client.Signal(syscall.SIGTERM)
		}
		client.Status()
	})
	return client
}

// A job is a client, its application, and the folder in which that meets the test.
type job struct {
	cluster
	client *rig.Command
	dir    string
	id     ids.App
}

// follow waits until a client has submitted its application.
func (c cluster) follow(client *rig.Command, dir string) *job {
	c.t.Helper()
	j := &job{cluster: c, client: client, dir: dir}
	j.await("the application is submitted", func() bool {
		for _, app := range rig.Must(c.Admin.Apps(c.t.Context(), true)) {
			if id := ids.App(app.GetId()); !c.followed[id] {
				j.id, c.followed[id] = id, true
			}
		}
		return j.id != ""
	})
	c.t.Cleanup(func() {
		if c.t.Failed() {
			c.t.Logf("the client said:\n%s\nthe containers said:\n%s", tail(client.Stdout()+client.Stderr()), tail(j.logs()))
		}
	})
	return j
}

func tail(text string) string { return text[max(len(text)-12_000, 0):] }

// await waits for a condition, unless the job fails first.
func (j *job) await(what string, holds func() bool) {
	j.t.Helper()
	rig.Eventually(j.t, what, func() bool {
		failed := j.client.Ended() && j.client.Status() != 0
		over := j.id != "" && j.app().GetState().Ended()
		if held := holds(); held || !failed && !over {
			return held
		}
		j.t.Fatalf("the job is over before %s\n%s", what, tail(j.client.Stdout()+j.client.Stderr()))
		return false
	})
}

func (j *job) app() *pb.Application { return rig.Must(j.Admin.App(j.t.Context(), j.id)) }

func (j *job) open(gates ...string) {
	for _, gate := range gates {
		rig.OK(j.t, os.WriteFile(filepath.Join(j.dir, gate), nil, 0o600))
	}
}

// tasks returns the containers other than masters: the live ones, or all that there have been.
func (j *job) tasks(all bool) []*pb.Container {
	return slices.DeleteFunc(rig.Must(j.Admin.Containers(j.t.Context(), j.id, all)), (*pb.Container).GetMaster)
}

func (j *job) noted(container string) bool {
	_, err := os.Stat(filepath.Join(j.dir, container))
	return container != "" && err == nil
}

// working waits until so many live containers, none of them among others, have begun the job's work.
func (j *job) working(n int, others ...*pb.Container) (found []*pb.Container) {
	j.t.Helper()
	j.await("containers are at work", func() bool {
		found = slices.DeleteFunc(j.tasks(false), func(c *pb.Container) bool {
			return !j.noted(c.GetId()) || slices.ContainsFunc(others, func(o *pb.Container) bool { return o.GetId() == c.GetId() })
		})
		return len(found) >= n
	})
	return found
}

func (j *job) master() string {
	attempts := j.app().GetAttempts()
	return attempts[len(attempts)-1].GetContainerId()
}

func (j *job) kill(container string) { j.Plyard("container", "signal", container, "KILL").Succeeds() }

func (j *job) killLeader() {
	rig.OK(j.t, j.Kill(j.Leader()))
	j.Leader()
	j.Revive()
}

// ends waits until the application has ended as it should, with all its containers.
func (j *job) ends(outcome pb.FinalStatus, attempts int) {
	j.t.Helper()
	rig.Eventually(j.t, "the application has ended", func() bool {
		app := j.app()
		return app.GetState().Ended() && app.GetLiveContainers() == 0
	})
	if app := j.app(); app.GetFinalStatus() != outcome || len(app.GetAttempts()) != attempts {
		j.t.Fatalf("the application should end as %s in attempt %d: %v", outcome, attempts, app)
	}
}

// logs returns both streams of every container.
func (j *job) logs() string {
	logs := j.Plyard("logs", string(j.id))
	logs.Status()
	return logs.Stdout() + logs.Stderr()
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is missing from:\n%s", part, tail(text))
		}
	}
}
