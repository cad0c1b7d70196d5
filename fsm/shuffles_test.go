package fsm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func shuffling(request *pb.CommitRequest, shuffle bool) *pb.CommitRequest {
	request.Asks[0].Shuffle = shuffle
	return request
}

// leaveOutput has a task end on n2, which is then drained.
func leaveOutput(c *cluster) application {
	a := c.running()
	a.commit(shuffling(asking("maps", 1, mib(taskMiB)), true))
	c.do(grant(a.id, "maps", "n2", 1))
	c.end(slices.MaxFunc(a.live(), ids.Container.Compare), exited(0))
	c.do(drain("n2", time.Hour))
	c.failOver()
	c.wantNode("n2", pb.NodeState_NODE_STATE_DECOMMISSIONING)
	want(c.t, "whose outputs n2 keeps", slices.Collect(c.ShufflesOn("n2")), []ids.App{a.id})
	return a
}

func TestADrainWaitsForOutputsUntilTheirApplicationEnds(t *testing.T) {
	c := newCluster(t)
	a := leaveOutput(c)
	a.crash()
	a.runMaster("n1")
	c.wantNode("n2", pb.NodeState_NODE_STATE_DECOMMISSIONING)
	a.succeed()
	c.wantNode("n2", pb.NodeState_NODE_STATE_DECOMMISSIONED)
	want(t, "whose outputs n2 keeps", slices.Collect(c.ShufflesOn("n2")), nil)
}

func TestADrainWaitsForOutputsNoLongerThanItsDeadline(t *testing.T) {
	c := newCluster(t)
	leaveOutput(c)
	c.wait(time.Hour)
	c.wantNode("n2", pb.NodeState_NODE_STATE_DECOMMISSIONED)
}

func TestADrainDoesNotWaitForTheOutputsOfALostNode(t *testing.T) {
	c := newCluster(t)
	leaveOutput(c)
	c.do(loseNode("n2"))
	c.wantNode("n2", pb.NodeState_NODE_STATE_DECOMMISSIONED)
}
