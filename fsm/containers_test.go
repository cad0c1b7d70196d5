package fsm_test

import (
	"slices"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestGrantSkipsWhatNoLongerFits(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	a.commit(asking("work", 3, mib(nodeMiB/2)))
	for _, cmd := range []*command{
		grant("application_1_0001", "work", "n2", 1), grant(a.id, "unknown", "n2", 1), grant(a.id, "work", "unknown", 1), grant(a.id, "", "n2", 1),
	} {
		c.ignores(cmd)
	}
	c.do(grant(a.id, "work", "n2", 3))
	c.wantHeld("n2", nodeMiB)
	c.do(grant(a.id, "work", "n3", 2))
	c.wantHeld("n3", nodeMiB/2)

	task := c.Container(a.live()[3])
	want(t, "the label", task.Label, "work-label")
	want(t, "the index of its grant", task.Index, c.Index())
}

func TestMasterIsGrantedOnceAndOnlyWhereItFits(t *testing.T) {
	c := newCluster(t)
	a, huge := c.submit(), c.submit(masterSize(mib(nodeMiB+1)))
	c.ignores(grant(huge.id, "", "n1", 1))
	c.do(grant(a.id, "", "n1", 2))
	c.wantHeld("n1", masterMiB)
}

func TestNamedResourcesAreCounted(t *testing.T) {
	c := newCluster(t)
	c.do(registerNode("gpus", &pb.Resources{MemoryMib: nodeMiB, Named: map[string]int64{"gpu": 2}}))
	a := c.running()
	a.commit(asking("train", 3, &pb.Resources{MemoryMib: 16, Named: map[string]int64{"gpu": 1}}))
	c.ignores(grant(a.id, "train", "n1", 1))
	c.do(grant(a.id, "train", "gpus", 3))
	want(t, "what is left", c.Free(c.Node("gpus")).String(), "8160MiB, 0 vcores")
}

func TestReleaseFreesRoomOnlyWhenTheNodeConfirms(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.grantTask("n2")
	a.commit(&pb.CommitRequest{Release: []string{string(task), string(task)}})
	c.failOver()
	c.start(task)
	c.wantHeld("n2", taskMiB)

	c.confirm(task, pb.Cause_CAUSE_RELEASED)
	a.commit(&pb.CommitRequest{Release: []string{string(task)}})
	c.wantHeld("n2", 0)
	a.wantEvents(granted(task), ended(task))
}

func TestUnstartedGrantExpires(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.grantTask("n2")
	want(t, "the unstarted grants", slices.Collect(c.Unstarted()), []ids.Container{task})
	c.do(expireGrant(task))
	want(t, "the unstarted grants", slices.Collect(c.Unstarted()), nil)
	c.wantHeld("n2", taskMiB)
	c.confirm(task, pb.Cause_CAUSE_EXPIRED)
	c.wantHeld("n2", 0)
}

func TestExpiryIsVoidIfTheContainerHasStarted(t *testing.T) {
	c := newCluster(t)
	task := c.running().grantTask("n2")
	c.do(expireGrant(task))
	c.start(task)
	c.wantStop(task, pb.Cause_CAUSE_UNSPECIFIED)
	c.ignores(expireGrant(task))
}

func TestReleaseAfterAnExpiryIsNotVoidedWithIt(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.grantTask("n2")
	c.do(expireGrant(task))
	a.commit(&pb.CommitRequest{Release: []string{string(task)}})
	c.start(task)
	c.wantStop(task, pb.Cause_CAUSE_RELEASED)
}

func TestOnlyTheFirstEndingFromItsOwnNodeCounts(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n2")
	c.ignores(report("n3", &pb.ContainerReport{ContainerId: string(task), Ending: exited(1)}))
	c.end(task, exited(0))
	c.ignores(c.tellOf(task, &pb.ContainerReport{Ending: exited(1)}))
	a.wantEvents(ended(task))
}

func TestHistoryKeepsItsNewestEntries(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.inBulk(func() {
		for range limits.KeptHistory {
			c.end(a.runTask("n2"), exited(1))
		}
	})
	c.do(kill(a.id))
	kinds := collect(c.History(a.id), (*pb.HistoryEntry).GetKind)
	want(t, "the entries", len(kinds), limits.KeptHistory)
	want(t, "their kinds", slices.Compact(kinds), []string{"CONTAINER_ENDED", "KILLED"})
}

func TestGrowingTakesRoomAtOnceAndShrinkingFreesItWhenConfirmed(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n2")
	c.do(resize(task, mib(4096), a.attempt()))
	c.failOver()
	c.wantHeld("n2", 4096)
	c.ignores(resize(task, mib(4096), a.attempt()))
	c.refuses(resize(task, mib(256), ""), fsm.Conflict, "still being resized")
	c.do(c.tellOf(task, &pb.ContainerReport{ResizeVersion: 1}))

	c.do(resize(task, mib(256), ""))
	c.ignores(c.tellOf(task, &pb.ContainerReport{ResizeVersion: 1}))
	c.wantHeld("n2", 4096)
	c.do(c.tellOf(task, &pb.ContainerReport{ResizeVersion: 2}))
	c.wantHeld("n2", 256)
	a.wantEvents(resized(task), resized(task))
}

func TestResizeThatFailsOrIsNeverDeliveredLeaksNothing(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n2")
	c.do(resize(task, mib(4096), ""), c.tellOf(task, &pb.ContainerReport{ResizeVersion: 1, ResizeError: "no cgroup"}))
	c.wantHeld("n2", taskMiB)
	want(t, "what the master is told", a.events()[0].GetContainer().GetResizeError(), "no cgroup")

	c.do(resize(task, mib(4096), ""), loseNode("n2"))
	want(t, "the queue's MiB", c.QueueLoad(fsm.DefaultQueue).Allocated.MemoryMiB, masterMiB)
	want(t, "the size it ended with", c.Container(task).Size.MemoryMiB, taskMiB)
}

func TestResizeThatCannotBeDoneIsRefused(t *testing.T) {
	c := newCluster(t)
	a, other := c.running(), c.running()
	task, unstarted := a.runTask("n2"), a.grantTask("n3")
	c.refuses(resize("container_1_0001_01_000001", mib(1), ""), fsm.NotFound, "no container")
	c.refuses(resize(unstarted, mib(1), ""), fsm.Conflict, "not running")
	c.refuses(resize(task, mib(nodeMiB+1), ""), fsm.Exhausted, "n2 has 7GiB, 0 vcores free")
	c.refuses(resize(task, mib(1), other.attempt()), fsm.Invalid, "not one of the containers of "+string(other.id))
	c.refuses(resize(task, &pb.Resources{Named: map[string]int64{"gpu": 1}}, ""), fsm.Invalid, "only memory and vcores")

	c.do(health("n2", pb.HealthState_HEALTH_STATE_FULL))
	c.refuses(resize(task, mib(2*taskMiB), ""), fsm.Conflict, "takes no new work")
	c.do(resize(task, mib(1), ""))
}

func TestResizeUnderWaySurvivesAFailoverAndTheNodesReturn(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n2")
	c.do(resize(task, mib(4096), a.attempt()))
	c.failOver()
	c.ignores(registerNode("n2", mib(nodeMiB)))
	c.wantHeld("n2", 4096)

	done := c.tellOf(task, &pb.ContainerReport{Started: true, ResizeVersion: 1})
	c.do(done)
	c.ignores(done)
	want(t, "its size", c.Container(task).Size.MemoryMiB, 4096)
	a.wantEvents(resized(task))
}
