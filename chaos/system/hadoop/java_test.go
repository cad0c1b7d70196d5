//go:build system

package hadoop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// java runs a program from testdata on Hadoop's client libraries.
func (c cluster) java(args ...string) *rig.Command {
	path := slices.Concat([]string{jar(), hadoopJars}, rig.Must(filepath.Glob(sparkHome+"/jars/slf4j-api-*")), rig.Must(filepath.Glob(sparkHome+"/jars/jcl-over-slf4j-*")))
	return c.exec(nil, append([]string{"sh", "-c", `exec java ` + lightJVM + ` -cp "$HADOOP_CONF_DIR:$0" "$@"`, strings.Join(path, ":")}, args...)...)
}

func TestHadoopsOwnClientsDirectContainersAndGetThemBackInASecondAttempt(t *testing.T) {
	c, dir := start(t, local.Options{Replicas: 1, Nodes: 2}), t.TempDir()
	j := c.follow(c.java("Keeper", "submit", dir, lightJVM), dir)
	j.await("the first attempt has stopped one of three containers, and the others run", func() bool {
		live := j.tasks(false)
		return j.noted(j.master()) && len(live) == 2 && live[0].GetStartTime() != nil && live[1].GetStartTime() != nil
	})
	first, all := j.master(), j.tasks(true)
	j.kill(first)
	j.await("the second attempt has taken over", func() bool { return j.master() != first && j.noted(j.master()) })

	t.Run("the yarn command", func(t *testing.T) { testYarnCommand(cluster{c.For(t), t, c.javaHome, c.followed}, j) })

	j.open("end")
	j.ends(pb.FinalStatus_FINAL_STATUS_SUCCEEDED, 2)
	logs := j.logs()
	for _, task := range all {
		wantIn(t, logs, "started "+task.GetId()+" for 7/42", "stopped "+task.GetId()+" COMPLETE -105")
	}
	wantIn(t, logs, "inherited "+all[1].GetId()+" RUNNING", "inherited "+all[2].GetId()+" RUNNING", "hello "+j.app().GetUser())
	if granted := j.tasks(true); len(granted) != 3 {
		t.Errorf("three containers were asked for: %v", granted)
	}
}

var (
	measured  = regexp.MustCompile(`(Last-Health-Update|Resource Utilization by \w+|Resource Allocation) : .*`)
	attribute = regexp.MustCompile(`\S+\(STRING\)=.*`)
)

// steady drops the figures that change from one moment to the next, and sorts a node's attributes, which Java does not.
func steady(output string) string {
	attributes := slices.Sorted(slices.Values(attribute.FindAllString(output, -1)))
	return measured.ReplaceAllString(attribute.ReplaceAllString(output, "ATTRIBUTE"), "$1") + strings.Join(attributes, "\n")
}

const someQueues = `
preemption: {enabled: true}
queues:
  default: {guarantee: 66.7%}
  dev: {guarantee: 33.3%, maximum: 50%, state: stopped, queues: {eng: {max-running-apps: 3}}}
`

// testYarnCommand holds what "plyard yarn" prints and returns against Java's own command.
func testYarnCommand(c cluster, j *job) {
	t, dir := c.t, c.t.TempDir()
	rig.OK(t, os.WriteFile(dir+"/queues.yaml", []byte(someQueues), 0o600))
	c.Plyard("queue", "apply", dir+"/queues.yaml").Succeeds()
	c.Plyard("yarn", "nodeattributes", "-add", "node-1:os=linux").Succeeds()
	doomed := string(rig.Must(c.Admin.Submit(t.Context(), &pb.Submission{Name: "doomed", Master: &pb.Submission_Unmanaged{}})))
	attempts, node := j.app().GetAttempts(), rig.Must(c.Admin.Node(t.Context(), "node-1")).GetInfo().GetHadoopAddress()
	cases := []struct{ line, says string }{
		{"application -kill " + doomed, "Killing application"},
		{"application -kill " + doomed, "has already finished"},
		{"application -list", "keeper"},
		{"application -list -appStates KILLED,RUNNING", doomed},
		{"application -list -appTypes yarn -appTags nightly", "keeper"},
		{"application -status " + string(j.id), "Tracking-URL : http://example.test:4040"},
		{"application -status " + doomed, "Final-State : KILLED"},
		{"application -status " + strings.Replace(doomed, "_0002", "_0099", 1), "doesn't exist in RM"},
		{"applicationattempt -list " + string(j.id), "FAILED"},
		{"applicationattempt -status " + attempts[1].GetId(), "RPC Port : 4040"},
		{"container -list " + attempts[1].GetId(), "Total number of containers :3"},
		{"container -status " + attempts[1].GetContainerId(), "State : RUNNING"},
		{"container -status " + attempts[0].GetContainerId(), "State : COMPLETE"},
		{"node -list", "Total Nodes:2"},
		{"node -list -all -showDetails", "Configured Resources : <memory:8192, vCores:8>"},
		{"node -status " + node, "os(STRING)=linux"},
		{"queue -status default", "Capacity : 66.70%"},
		{"queue -status eng", "State : STOPPED"},
		{"queue -list all", "root.dev.eng"},
		{"queue -status absent", "Cannot get queue"},
	}
	args := []string{"Yarn", dir}
	for _, test := range cases {
		args = append(args, test.line)
	}
	c.java(args...).Succeeds()
	for i, test := range cases {
		read := func(part string) string { return string(rig.Must(os.ReadFile(fmt.Sprintf("%s/%d.%s", dir, i, part)))) }
		wantIn(t, read("out"), test.says)
		if i == 0 {
			continue // That can be done only once.
		}
		ours := c.Plyard(append([]string{"yarn"}, strings.Fields(test.line)...)...)
		status := ours.Status() // Java's is 255 for a failure.
		if diff := cmp.Diff(steady(read("out")), steady(ours.Stdout())); diff != "" || (status == 0) != (read("status") == "0") {
			t.Errorf("yarn %s returns %s in Java and %d here (-Java +here):\n%s", test.line, read("status"), status, diff)
		}
	}
}
