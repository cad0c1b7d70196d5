package fsm_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestFailoverChangesNothingForAMaster(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	live, over := a.runTask("n1"), a.runTask("n1")
	c.end(over, exited(0))
	a.commit(asking("work", 3, mib(taskMiB)))
	c.failOver()

	c.ignores(register(a.attempt()))
	a.wantState("RUNNING, attempt 1 RUNNING")
	want(t, "the live containers", a.live(), []ids.Container{a.master(), live})
	for _, load := range []fsm.Load{c.NodeLoad("n1"), c.AppLoad(a.id), c.QueueLoad(fsm.DefaultQueue)} {
		want(t, "the MiB charged, and the masters' part", []int64{load.Allocated.MemoryMiB, load.Masters.MemoryMiB}, []int64{masterMiB + taskMiB, masterMiB})
	}

	// No node has been heard from, and grants need not wait for that.
	c.do(grant(a.id, "work", "n2", 1))
	c.wantHeld("n2", taskMiB)
}

func TestSuccessorsListIsWholeBeforeAnyNodeIsBack(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n2")
	a.crash()
	c.failOver()
	a.runMaster("n1")
	want(t, "the live containers", a.live(), []ids.Container{task, a.master()})
	c.ignores(registerNode("n2", mib(nodeMiB)))
}

func TestMasterOfUnknownFateGetsNoRival(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.failOver()
	c.wait(time.Hour)
	c.ignores(grant(a.id, "", "n2", 1))
	c.do(expireMaster(a.attempt(), false))
	a.runMaster("n2")
}

func TestSilentMasterIsFencedBeforeItIsDead(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task, old, container := a.runTask("n2"), a.attempt(), a.master()
	late := a.next(asking("more", 1, mib(taskMiB)))
	c.do(expireMaster(old, false))
	c.refuses(register(a.attempt()), fsm.Conflict, "no container yet")
	a.runMaster("n2")

	for _, cmd := range []*command{
		register(old), late, finish(old, pb.FinalStatus_FINAL_STATUS_SUCCEEDED), resize(task, mib(1), old), expireMaster(old, false),
	} {
		c.refuses(cmd, fsm.Superseded, "has been replaced")
	}
	c.wantHeld("n1", masterMiB)
	c.confirm(container, pb.Cause_CAUSE_ATTEMPT_ENDED)
	c.wantHeld("n1", 0)
	a.wantState("RUNNING, attempt 2 RUNNING")
	a.wantCounted(true)
}

func TestSilenceIsNotCountedWhenThePlatformCausedIt(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.do(expireMaster(a.attempt(), true))

	a.runMaster("n2")
	c.do(health("n2", pb.HealthState_HEALTH_STATE_FAILED), expireMaster(a.attempt(), false))

	a.runMaster("n3")
	c.do(drain("n3", 0))
	c.wait(0)
	c.do(expireMaster(a.attempt(), false))
	a.wantCounted(false, false, false)
}

func TestDeadMastersRoomIsHeldForItsSuccessor(t *testing.T) {
	c := newCluster(t)
	a, greedy := c.running(), c.running()
	greedy.commit(asking("all", 100, mib(masterMiB)))
	c.do(grant(greedy.id, "all", "n1", 100))
	c.wantHeld("n1", nodeMiB)

	a.crash()
	c.ignores(grant(greedy.id, "all", "n1", 1))
	a.runMaster("n1")
	c.wantHeld("n1", nodeMiB)

	a.crash()
	c.wait(time.Second)
	a.runMaster("n2")
	c.wantHeld("n1", nodeMiB-masterMiB)
}

func TestHeldRoomGoesWithItsNode(t *testing.T) {
	for _, size := range []*pb.Resources{mib(masterMiB), nil} {
		for _, gone := range []*command{loseNode("n1"), removeNode("n1")} {
			c := newCluster(t)
			a := c.running(masterSize(size))
			a.crash()
			want(t, "where room is held", a.record().HeldNode, "n1")
			c.do(gone)
			want(t, "where room is held", a.record().HeldNode, "")
			want(t, "the queue's load", c.QueueLoad(fsm.DefaultQueue), fsm.Load{})
		}
	}
}

func TestUnmanagedMasterOutlivesAFailoverAndIsNeverRerun(t *testing.T) {
	c := newCluster(t)
	a := c.submit(unmanaged)
	c.ignores(grant(a.id, "", "n1", 1))
	c.do(register(a.attempt()))
	task := a.runTask("n2")
	c.failOver()
	c.ignores(register(a.attempt()))
	want(t, "the live containers", a.live(), []ids.Container{task})

	c.do(finish(a.attempt(), pb.FinalStatus_FINAL_STATUS_SUCCEEDED))
	c.failOver()
	c.refuses(register(a.attempt()), fsm.Superseded, "has ended")
	a.wantState("FINISHED, attempt 1 FINISHED")
}

func TestUnmanagedMasterGetsNoSecondAttemptWhateverItsLimit(t *testing.T) {
	c := newCluster(t)
	a := c.submit(unmanaged, attempts(5, time.Hour))
	c.do(expireMaster(a.attempt(), false))
	a.wantState("FAILED, attempt 1 FAILED")
}
