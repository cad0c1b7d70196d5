package fsm_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestSuccessorInheritsEverything(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	started, unstarted := a.runTask("n2"), a.grantTask("n3")
	a.commit(&pb.CommitRequest{Put: map[string][]byte{"step": []byte("2")}, Assign: map[string]string{string(started): "map-0"}})
	a.commit(asking("work", 3, mib(taskMiB)))

	a.crash()
	a.wantState("RUNNING, attempt 2 SCHEDULED")
	c.ignores(grant(a.id, "work", "n2", 1))
	a.runMaster("n2")

	want(t, "the live containers", a.live(), []ids.Container{started, unstarted, a.master()})
	c.wantStop(started, pb.Cause_CAUSE_UNSPECIFIED)
	c.wantStop(unstarted, pb.Cause_CAUSE_UNSPECIFIED)
	want(t, "the task", c.Container(started).Task, "map-0")
	want(t, "what it still waits for", c.Ask(a.id, "work").Pending(), 1)
	want(t, "the checkpoint", a.checkpoint(), map[string]string{"step": "2"})
	a.wantEvents(granted(unstarted))
}

func TestThirdAttemptOwnsTheContainersOfBothBeforeIt(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	first := a.runTask("n2")
	a.crash()
	a.runMaster("n1")
	second := a.runTask("n3")
	a.crash()
	c.wait(time.Second)
	a.runMaster("n1")

	want(t, "the first's address", c.ContainerView(c.Container(first)).GetNodeAddress(), "n2:8040")
	want(t, "the second's address", c.ContainerView(c.Container(second)).GetNodeAddress(), "n3:8040")
	a.commit(&pb.CommitRequest{Release: []string{string(first), string(second)}})
	c.wantStop(first, pb.Cause_CAUSE_RELEASED)
	c.wantStop(second, pb.Cause_CAUSE_RELEASED)
}

func TestEndingsReachTheSuccessorUntilItAcknowledges(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	before, between, after := a.runTask("n2"), a.runTask("n2"), a.runTask("n2")
	c.end(before, exited(0))
	a.crash()
	c.end(between, exited(0))
	a.runMaster("n1")
	a.wantEvents(ended(before), ended(between))

	a.acknowledge()
	c.failOver()
	c.end(after, exited(0))
	a.wantEvents(ended(after))
}

func TestDiscardingApplicationStartsOver(t *testing.T) {
	c := newCluster(t)
	a := c.running(discarding)
	task := a.grantTask("n2")
	a.commit(&pb.CommitRequest{Put: map[string][]byte{"k": nil}})
	c.failOver()
	a.crash()
	c.start(task)
	a.runMaster("n1")

	want(t, "the checkpoint", a.checkpoint(), nil)
	want(t, "whether the ask is gone", c.Ask(a.id, "work") == nil, true)
	c.refuses(a.next(&pb.CommitRequest{Assign: map[string]string{string(task): "t"}}), fsm.Invalid, "not one of the task containers")
	c.confirm(task, pb.Cause_CAUSE_ATTEMPT_ENDED)
	a.wantEvents()
}

func TestFaultsOfThePlatformCostNoAttempt(t *testing.T) {
	for number := range pb.Cause_name {
		cause := pb.Cause(number)
		t.Run(cause.String(), func(t *testing.T) {
			c := newCluster(t)
			a := c.running(attempts(2, time.Hour))
			c.failOver()
			c.end(a.master(), &pb.Ending{Cause: cause})
			a.wantState("RUNNING, attempt 2 SCHEDULED")
			a.wantCounted(cause < pb.Cause_CAUSE_EXPIRED || cause == pb.Cause_CAUSE_OUT_OF_DISK)
		})
	}
}

func TestTwoCrashesFailAnApplicationWhateverCameBetween(t *testing.T) {
	c := newCluster(t)
	a := c.running(attempts(2, time.Minute))
	task := a.runTask("n3")
	a.crash()
	a.runMaster("n2")
	c.do(loseNode("n2"))
	a.runMaster("n1")
	c.wait(time.Minute)
	a.crash()

	a.wantState("FAILED, attempt 3 FAILED")
	a.wantCounted(true, false, true)
	want(t, "why", a.record().Diagnostics, "2 attempts failed within 1m0s; the last: its master on n1 exited with status 1")
	c.confirm(task, pb.Cause_CAUSE_APPLICATION_ENDED)
	want(t, "the queue's load", c.QueueLoad(fsm.DefaultQueue), fsm.Load{})
}

func TestCrashesFurtherApartThanTheWindowGoOnForever(t *testing.T) {
	c := newCluster(t)
	a := c.running(attempts(2, 10*time.Second))
	task := a.runTask("n2")
	c.inBulk(func() {
		for range limits.KeptAttempts + 10 {
			c.wait(11 * time.Second)
			a.crash()
			c.failOver()
			a.runMaster("n1")
		}
	})
	a.wantState("RUNNING, attempt 61 RUNNING")
	want(t, "the oldest attempt kept", a.record().Attempts[0].ID.Number(), 12)
	c.wantStop(task, pb.Cause_CAUSE_UNSPECIFIED)
}

func TestLimitOfOneMeansOne(t *testing.T) {
	c := newCluster(t)
	a := c.running(attempts(1, time.Hour))
	c.do(loseNode("n1"))
	a.wantState("FAILED, attempt 1 FAILED")
}

func TestMasterThatExitsWithoutFinishingHasFailed(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.end(a.master(), exited(0))
	a.wantCounted(true)
	want(t, "why", a.record().Attempts[0].Diagnostics, "its master on n1 exited with status 0 without finishing the application")
}

func TestBackoffDoublesAfterTheFirstCrash(t *testing.T) {
	c := newCluster(t)
	a := c.running(attempts(100, time.Hour))
	for _, seconds := range []time.Duration{0, 1, 2, 4, 8, 16, 30, 30} {
		a.crash()
		if seconds > 0 {
			c.wait(seconds*time.Second - 1)
			c.ignores(grant(a.id, "", "n1", 1))
			c.wait(1)
		}
		a.runMaster("n1")
	}
}

func TestNodesThatStartNothingDoNotMakeAttemptsSpin(t *testing.T) {
	c := newCluster(t)
	a := c.submit()
	for range 2 {
		c.do(grant(a.id, "", "n1", 1))
		c.end(a.master(), &pb.Ending{Cause: pb.Cause_CAUSE_NODE_FAULT})
	}
	a.wantCounted(false, false)
	c.ignores(grant(a.id, "", "n1", 1))
	c.wait(time.Second)
	a.runMaster("n1")
}
