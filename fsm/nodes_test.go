package fsm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestLostNodesContainersAreWrittenOffForGood(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task, released := a.runTask("n2"), a.runTask("n2")
	a.commit(&pb.CommitRequest{Release: []string{string(released)}, Asks: asking("more", 1, mib(taskMiB)).GetAsks()})
	c.do(loseNode("n2"))

	c.wantNode("n2", pb.NodeState_NODE_STATE_LOST)
	a.wantEvents(ended(task), ended(released))
	want(t, "the task's ending", c.Container(task).Ending.Describe(), "was lost with its node: n2 was silent for 30s")
	want(t, "the released one's cause", c.Container(released).Ending.GetCause(), pb.Cause_CAUSE_RELEASED)
	c.ignores(loseNode("n2"))
	c.ignores(grant(a.id, "more", "n2", 1))

	late := c.tellOf(task, &pb.ContainerReport{Ending: exited(0)})
	c.refuses(late, fsm.Conflict, "must register again")
	c.do(registerNode("n2", mib(nodeMiB)))
	c.ignores(late)
	c.do(grant(a.id, "more", "n2", 1))
	c.wantHeld("n2", taskMiB)
}

func TestNodeLostWithAMasterAndItsTasks(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n1")
	c.do(loseNode("n1"))
	a.wantCounted(false)
	a.runMaster("n2")
	a.wantEvents(ended(task))
}

func TestRemovedNodeLeavesItsContainersReadable(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	a.runTask("n2")
	c.do(removeNode("n2"))
	want(t, "what the master is told", a.events()[0].GetContainer().GetEnding().GetMessage(), "n2 was removed")
	for _, cmd := range []*command{report("n2"), loseNode("n2"), drain("n2", 0), undrain("n2"), removeNode("n2")} {
		c.refuses(cmd, fsm.NotFound, `no node "n2"`)
	}
}

func TestAnotherDataFolderCannotTakeABusyNodesName(t *testing.T) {
	c := newCluster(t)
	c.running()
	twin := registerNode("n1", mib(nodeMiB))
	twin.GetRegisterNode().Info.InstanceId = "another"
	c.refuses(twin, fsm.Exists, "another data folder")
	c.do(loseNode("n1"), twin)
	c.refuses(report("n1"), fsm.Conflict, "must register again")
}

func TestNodeThatComesBackSmallerKeepsItsContainersAndGetsNoMore(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	first, second := a.runTask("n2"), a.runTask("n2")
	a.commit(asking("work", 3, mib(taskMiB)))
	c.do(registerNode("n2", mib(taskMiB)))
	c.end(first, exited(0))
	c.ignores(grant(a.id, "work", "n2", 1))
	c.end(second, exited(0))
	c.do(grant(a.id, "work", "n2", 1))
	c.wantHeld("n2", taskMiB)
}

func TestFullNodeKeepsItsContainersAndTakesNoMore(t *testing.T) {
	c := newCluster(t)
	a, next := c.running(), c.submit()
	c.do(health("n1", pb.HealthState_HEALTH_STATE_FULL))
	c.wantNode("n1", pb.NodeState_NODE_STATE_UNHEALTHY)
	c.wantStop(a.master(), pb.Cause_CAUSE_UNSPECIFIED)
	c.ignores(grant(next.id, "", "n1", 1))
	c.ignores(report("n1"))
	c.do(health("n1", pb.HealthState_HEALTH_STATE_UNSPECIFIED))
	next.runMaster("n1")
}

func TestMasterOnAnUnhealthyNodeMovesAtNoCost(t *testing.T) {
	c := newCluster(t)
	a := c.running(attempts(2, time.Hour))
	c.do(health("n1", pb.HealthState_HEALTH_STATE_FAILED))
	c.confirm(a.master(), pb.Cause_CAUSE_NODE_UNHEALTHY)
	c.wantHeld("n1", 0)
	a.runMaster("n2")
	a.wantCounted(false)
}

func TestDrainWarnsAndKeepsItsDeadlineThroughRestarts(t *testing.T) {
	c := newCluster(t)
	a, next := c.running(), c.submit()
	task := a.runTask("n2")
	c.do(drain("n2", time.Hour))
	c.wantNode("n2", pb.NodeState_NODE_STATE_DECOMMISSIONING)
	a.wantEvents(draining(task))
	want(t, "the deadline", a.events()[0].GetDeadline().AsTime(), c.now.Wall().Add(time.Hour))

	c.failOver()
	c.do(registerNode("n2", mib(nodeMiB)))
	c.ignores(grant(next.id, "", "n2", 1))
	c.wait(time.Hour - 1)
	c.wantStop(task, pb.Cause_CAUSE_UNSPECIFIED)
	c.wait(1)
	c.confirm(task, pb.Cause_CAUSE_NODE_DRAINED)
	c.wantNode("n2", pb.NodeState_NODE_STATE_DECOMMISSIONED)
}

func TestDrainCanBeMovedAndCalledOff(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.do(drain("n1", time.Minute), drain("n1", time.Hour))
	c.wait(time.Minute)
	c.do(undrain("n1"))
	c.wait(time.Hour)
	c.wantStop(a.master(), pb.Cause_CAUSE_UNSPECIFIED)
	c.wantNode("n1", pb.NodeState_NODE_STATE_RUNNING)
}

func TestNodesAreLimited(t *testing.T) {
	c := newCluster(t)
	c.trusting = true
	for i := range limits.Nodes - 3 {
		c.do(registerNode(ids.Node(fmt.Sprint("node-", i)), nil))
	}
	c.refuses(registerNode("extra", nil), fsm.Exhausted, "the limit on nodes")
	c.do(registerNode("n1", nil))
}
