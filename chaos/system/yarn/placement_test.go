//go:build system

package yarn_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

const shellClient = "yarn org.apache.hadoop.yarn.applications.distributedshell.Client -jar hadoop-yarn-applications-distributedshell-3.3.3.jar"

// withJDK8 starts a cluster in which only node-1 has a provider.
func withJDK8(t *testing.T, o local.Options) shell {
	site := write(t, filepath.Join(t.TempDir(), "yarn-site.xml"), configuration(
		attributeKeys, "config", attributeKeys+".configured-node-attributes", "jdk8,STRING,true:python3,STRING,true"))
	return shellOn(t, rig.Start(t, rig.With(o, "node-1", "yarn-site", site)))
}

// failOver kills the leader, and brings it back once another has taken over.
func (s shell) failOver() {
	s.t.Helper()
	old := s.Leader()
	rig.OK(s.t, s.Kill(old))
	rig.Eventually(s.t, "another replica leads", func() bool { return s.Leader() != old })
	s.Revive()
}

// tasksOn returns the nodes on which the tasks of the latest application ran.
func (s shell) tasksOn() string {
	apps := rig.JSON[struct{ Apps []struct{ ID string } }](s.Plyard("app", "list", "--all", "-o", "json")).Apps
	type container struct {
		Node string
		AM   bool
	}
	var nodes []string
	for _, c := range rig.JSON[struct{ Containers []container }](s.Plyard("container", "list", "--all", "--app", apps[len(apps)-1].ID, "-o", "json")).Containers {
		if !c.AM {
			nodes = append(nodes, c.Node)
		}
	}
	return strings.Join(nodes, " ")
}

func TestHadoopsRecipeForAttributesWorksAsTypedWhileLeadersDie(t *testing.T) {
	t.Parallel()
	s := withJDK8(t, local.Options{})
	const onNode1 = " :\n                                  node-1→           true\n"

	s.prints(`yarn nodeattributes -add "127.0.0.2:python2=true"`)
	s.failOver()
	s.prints(`yarn nodeattributes -attributestonodes`, "                                Hostname→Attribute-value\n",
		"\nrm.yarn.io/python2"+onNode1+"\n", "\nnm.yarn.io/jdk8"+onNode1+"nm.", "\nnm.yarn.io/python3"+onNode1+"rm.")
	s.failOver()
	s.prints(shellClient + " -shell_command sleep -shell_args 10 -num_containers 3 -placement_spec python2=true")
	same(t, "the tasks' nodes", s.tasksOn(), "node-1 node-1 node-1")
	s.failOver()
	s.prints(`yarn nodeattributes -remove "127.0.0.2:python2=true"`)
	s.failOver()
	same(t, "the nodes with python2", s.nodes("--where", "python2=true"), "")
	same(t, "the nodes with jdk8", s.nodes("--where", "jdk8=true"), "node-1")
}

func TestAttributesOfBothSourcesPlaceTasks(t *testing.T) {
	t.Parallel()
	s := withJDK8(t, local.Options{Replicas: 1, Nodes: 2})
	s.prints("yarn nodeattributes -add node-1:python2=true")
	for spec, node := range map[string]string{
		"python2=true":            "node-1",
		"python3=true":            "node-1", // In Hadoop a bare name is an admin's only.
		"nm.yarn.io/python3=true": "node-1",
		"python2!=true":           "node-2",
	} {
		s.prints(shellClient + " -shell_command true -num_containers 3 -placement_spec " + spec)
		same(t, "the nodes for "+spec, s.tasksOn(), fmt.Sprintf("%s %[1]s %[1]s", node))
	}
	same(t, "the nodes on which an admin has set python3", s.nodes("--where", "rm.yarn.io/python3=true"), "")
	s.run(shellClient+" -shell_command true -placement_spec 'zk(3),NOTIN,HOST,zk'").Exits(2, "\n  zk(3),NOTIN,HOST,zk\n              ^")
}

func TestAScriptsChangedOutputLetsAWaitingJobStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := write(t, filepath.Join(dir, "provider.sh"), "echo NODE_ATTRIBUTE:jdk,STRING,8")
	site := write(t, filepath.Join(dir, "yarn-site.xml"), configuration(scriptKeys(attributeKeys, script)...))
	s := shellOn(t, rig.Start(t, rig.With(local.Options{Replicas: 1, Nodes: 2}, "node-2", "yarn-site", site)))
	before := rig.Must(s.Processes())

	job := s.Job(1, "--placement", "jdk=17")
	rig.Eventually(t, "the job says what it waits for", func() bool { return strings.Contains(job.Stderr(), "jdk=17") })
	same(t, "the tasks that have started", len(job.Starts()), 0)
	write(t, script, "echo NODE_ATTRIBUTE:jdk,STRING,17")
	same(t, "the task's node", job.AwaitStarts(1)[0].Node, "node-2")
	job.SucceedsOnce()
	same(t, "the processes", rig.Must(s.Processes()), before)
}

func TestNodesReportTheirLabelsOnlyWhereTheClusterAsksThemTo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := write(t, filepath.Join(dir, "provider.sh"), "echo NODE_PARTITION:gpu")
	site := write(t, filepath.Join(dir, "yarn-site.xml"), configuration(append(scriptKeys(labelKeys, script),
		"yarn.node-labels.enabled", "true", "yarn.node-labels.configuration-type", "distributed")...))
	s := shellOn(t, rig.Start(t, rig.With(local.Options{Replicas: 1, Nodes: 2}, "node-2", "yarn-site", site)))
	awaitLabel := func(label, problem string) {
		t.Helper()
		rig.Eventually(t, fmt.Sprintf("node-2 has the label %q, because %q", label, problem), func() bool {
			n := s.node("node-2")
			return n.Label == label && strings.Contains(n.LabelProblem+n.ProviderProblem, problem)
		})
	}
	awaitLabel("", "here an admin assigns labels")
	s.prints("plyard queue apply --yarn-site " + site)
	awaitLabel("", `there is no node label "gpu"`)
	s.prints("yarn rmadmin -addToClusterNodeLabels gpu")
	awaitLabel("gpu", "")
	s.fails("yarn rmadmin -replaceLabelsOnNode node-1=gpu", "yarn.node-labels.configuration-type")

	s.prints(shellClient + " -shell_command true -num_containers 2 -node_label_expression gpu")
	same(t, "the tasks' nodes", s.tasksOn(), "node-2 node-2")
	write(t, script, "echo NODE_PARTITION:not a label")
	awaitLabel("gpu", "cannot name a label")
	write(t, script, "true")
	awaitLabel("", "")
}
