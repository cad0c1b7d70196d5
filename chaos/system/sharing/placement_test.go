//go:build system

package sharing_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func nodesOf(starts []rig.TaskStart) (nodes []string) {
	for _, s := range starts {
		nodes = append(nodes, s.Node)
	}
	slices.Sort(nodes)
	return nodes
}

func TestAntiAffinityHoldsAfterTheMasterAndTheLeaderDie(t *testing.T) {
	t.Parallel()
	c := start(t, local.Options{Replicas: 3, Nodes: 3}, 8)
	j := c.run(4, "--placement", "zk(4),NOTIN,NODE,zk")
	first := j.AwaitStarts(3)
	if nodes := nodesOf(first); !slices.Equal(nodes, []string{"node-1", "node-2", "node-3"}) {
		t.Fatalf("the tasks run on %v, want one on each node", nodes)
	}

	c.Plyard("container", "signal", j.Master().GetContainerId(), "KILL").Succeeds()
	c.failOver()
	rig.Eventually(t, "a second master is registered", func() bool { return len(j.report().GetAttempts()) == 2 })
	j.Master()
	if w := j.awaitWait("NO_MATCH"); !strings.Contains(w.Reason, "ruled out by NOTIN,NODE,zk: 3") || len(j.Starts()) != 3 {
		t.Fatalf("after the starts %v the last task waits for %+v", j.Starts(), w)
	}
	j.Release(first[1].Task, 0)
	if last := j.AwaitStarts(4)[3]; last.Node != first[1].Node {
		t.Errorf("the last task runs on %s, want %s, which fell free", last.Node, first[1].Node)
	}
	j.SucceedsOnce()
}

func TestTwoGangsThatEachNeedMostOfTheClusterBothFinish(t *testing.T) {
	t.Parallel()
	c := start(t, local.Options{Replicas: 3, Nodes: 3}, 3)
	first := c.run(6, "--gang", "--memory", "1g")
	first.AwaitStarts(6)
	second := c.run(6, "--gang", "--memory", "1g")
	second.awaitWait("GANG")
	c.failOver()
	first.endTasks(3)
	c.awaitGiB(3, 0)
	if w := second.awaitWait("GANG"); len(second.Starts()) > 0 || second.report().GetLiveContainers() != 1 {
		t.Fatalf("the second gang holds more than its master while it waits for %+v", w)
	}
	first.SucceedsOnce()
	second.SucceedsOnce()

	c.Plyard("run", "--gang", "-n", "9", "--memory", "1g", "--", "true").Exits(1, "could never fit", "would hold 8 beside its master")

	c.endStandoff(0)
	c.endStandoff(2)
}

func TestAGangsTasksAreToldEachOthersHosts(t *testing.T) {
	t.Parallel()
	c := start(t, local.Options{Replicas: 1, Nodes: 3}, 4)
	output := c.Plyard("run", "--gang", "--placement", "peer(3),NOTIN,NODE,peer", "--",
		"sh", "-c", `echo "$PLYARD_TASK_INDEX $PLYARD_TASK_TAG $PLYARD_NODE $PLYARD_GANG_HOSTS"`).Succeeds()
	var lists []string
	for line := range strings.Lines(output) {
		var task, node int
		var hosts string
		rig.Must(fmt.Sscanf(line, "%d peer node-%d %s", &task, &node, &hosts))
		if own := strings.Split(hosts, ",")[task]; own != fmt.Sprint("127.0.0.", node+1) {
			t.Errorf("task %d runs on node-%d, and finds itself at %s", task, node, own)
		}
		lists = append(lists, hosts)
	}
	if len(lists) != 3 || len(slices.Compact(lists)) != 1 {
		t.Errorf("want three tasks with one list, got\n%s", output)
	}
}

func TestLabelledNodesAreOnlyForTheQueuesThatMayUseThem(t *testing.T) {
	t.Parallel()
	c := start(t, local.Options{Replicas: 1, Nodes: 2}, 4)
	c.Plyard("yarn", "rmadmin", "-addToClusterNodeLabels", "GPU").Succeeds()
	c.Plyard("yarn", "rmadmin", "-replaceLabelsOnNode", "node-2=GPU").Succeeds()
	c.apply("capacity-scheduler.xml", properties("yarn.scheduler.capacity.root.",
		"queues", "ml,sales", "ml.capacity", "50", "sales.capacity", "50", "sales.user-limit-factor", "2",
		"ml.accessible-node-labels", "GPU", "ml.accessible-node-labels.GPU.capacity", "100", "ml.default-node-label-expression", "GPU"))
	c.Plyard("run", "--queue", "sales", "--label", "GPU", "--", "true").Exits(1, "root.sales has no part of the nodes with the label GPU")
	c.Plyard("run", "--queue", "ml", "--label", "TPU", "--", "true").Exits(1, `no node label "TPU"`)
	c.Plyard("run", "--placement", "zk(2),NOTIN,HOST,zk", "--", "true").Exits(2, "must be NODE or RACK", "\n  zk(2),NOTIN,HOST,zk\n              ^\n")

	ml := c.run(4, "--queue", "ml", "--am-label", "")
	if nodes := slices.Compact(nodesOf(ml.AwaitStarts(4))); !slices.Equal(nodes, []string{"node-2"}) || ml.Master().GetNode() != "node-1" {
		t.Errorf("ml's tasks run on %v and its master on %s", nodes, ml.Master().GetNode())
	}
	if listing := strings.Join(strings.Fields(c.Plyard("queue", "list").Succeeds()), " "); !strings.Contains(listing, "GPU root.ml 4GiB, 4 vcores 4GiB, 4 vcores") {
		t.Errorf("the listing lacks ml's part of GPU: %s", listing)
	}
	ml.SucceedsOnce()
	sales := c.run(4, "--queue", "sales")
	sales.AwaitStarts(3)
	if w := sales.awaitWait("NO_ROOM"); !strings.Contains(w.Reason, "with the label GPU: 1") {
		t.Errorf("sales waits for %+v", w)
	}
	c.Plyard("yarn", "rmadmin", "-replaceLabelsOnNode", "node-1=GPU").Succeeds()
	if listing := strings.Join(strings.Fields(c.Plyard("queue", "list").Succeeds()), " "); !strings.Contains(listing, "GPU root.sales - 4GiB, 4 vcores") {
		t.Errorf("the listing lacks what sales holds as a guest: %s", listing)
	}
	c.Plyard("yarn", "rmadmin", "-replaceLabelsOnNode", "node-1=").Succeeds()
	sales.SucceedsOnce()
}
