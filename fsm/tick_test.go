package fsm_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestTimeLimitCountsWaitingAndSurvivesAFailover(t *testing.T) {
	c := newCluster(t)
	a := c.submit(timeLimit(time.Hour))
	c.wait(30 * time.Minute)
	a.runMaster("n1")
	c.failOver()
	c.wait(30*time.Minute - 1)
	c.ignores(tick(c.keep))
	want(t, "whether a deadline runs", c.HasDeadline(), true)

	c.wait(1)
	a.wantState("KILLED, attempt 1 KILLED")
	want(t, "why", a.record().Diagnostics, "it reached its time limit of 1h0m0s")
	want(t, "whether a deadline runs", c.HasDeadline(), false)
}

func TestIdleClusterNeedsNoTick(t *testing.T) {
	c := newCluster(t)
	c.running().runTask("n2")
	_, due := c.NextTick(c.keep)
	want(t, "whether a tick will be due", due, false)
}

// withEveryDeadline starts a time limit, a drain, a lease and a finished application's stay, each of d.
func withEveryDeadline(t *testing.T, d time.Duration) *cluster {
	c := newCluster(t)
	c.wait(time.Hour)
	c.keep.KeepFor = durationpb.New(d)
	c.running().succeed()
	c.running(timeLimit(d))
	c.do(drain("n1", d), lease(user, digest(1), 10, d))
	return c
}

func TestWallClockThatJumpsExpiresNothingEarlyOrLate(t *testing.T) {
	c := withEveryDeadline(t, time.Hour)
	c.now = fsm.NewMoment(c.now.Wall().AddDate(10, 0, 0), c.now.Clock)
	c.ignores(tick(c.keep))

	c.now = fsm.NewMoment(c.now.Wall().AddDate(-20, 0, 0), c.now.Clock)
	c.wait(time.Hour)
	want(t, "the applications", collect(c.Apps(), func(a *fsm.App) pb.ApplicationState { return a.State }),
		[]pb.ApplicationState{pb.ApplicationState_APPLICATION_STATE_KILLED})
	want(t, "whether a deadline runs", c.HasDeadline(), false)
	c.wantFiles(nil)
}

func TestEndlessDeadlineDoesNotWrapAround(t *testing.T) {
	c := withEveryDeadline(t, math.MaxInt64)
	c.ignores(tick(c.keep))
	deadline := c.Node("n1").DrainDeadline
	c.failOver()
	want(t, "the drain's deadline", c.Node("n1").DrainDeadline, deadline)
}

func TestClusterClockNeverRunsBackwards(t *testing.T) {
	c := newCluster(t)
	c.wait(time.Hour)
	c.do(audit())
	c.now.Clock = time.Minute
	a := c.submit(timeLimit(time.Second))
	want(t, "the deadline", a.record().Deadline().Clock, time.Hour+time.Second)
}

func TestOldestFinishedApplicationMakesRoom(t *testing.T) {
	c := newCluster(t)
	c.keep.KeepApps = 2
	live, second, first, third := c.running(), c.running(), c.running(), c.running()
	for _, a := range []application{first, second, third} {
		c.wait(time.Hour)
		a.succeed()
	}
	c.wait(0)
	c.failOver()
	want(t, "the applications", collect(c.Apps(), appID), []ids.App{live.id, second.id, third.id})
	want(t, "what is left of the first", len(slices.Collect(c.Containers(first.id)))+len(slices.Collect(c.History(first.id))), 0)
}

func TestResultStaysReadableForAMinuteWhateverTheSettings(t *testing.T) {
	c := newCluster(t)
	c.keep = nil
	c.do(submit("r"))
	id := c.Submitted(user, "r").ID
	c.do(kill(id))
	c.wait(time.Minute - 1)
	c.ignores(submit("r"))
	c.wait(1)
	c.refuses(register(id.Attempt(1)), fsm.Superseded, "is gone")

	c.do(submit("r"))
	want(t, "the id after pruning", c.Submitted(user, "r").ID, "application_1700000000_0002")
}

// leaving runs an application to its end, whose task leaves a log of some size.
func (c *cluster) leaving(name string, size int64) ids.Container {
	a := c.running()
	task := a.runTask("n2")
	c.do(lease(fsm.NodeCaller("n2"), name, size, time.Hour))
	c.do(c.tellOf(task, &pb.ContainerReport{Ending: exited(0), Results: &pb.Results{Stdout: &pb.StoredFile{Digest: name, SizeBytes: size}}}))
	a.succeed()
	return task
}

func TestStoreThatAnUploadFillsCostsNoSmallResult(t *testing.T) {
	c := newCluster(t)
	c.keep.KeepFileBytes = 1200
	c.leaving(digest(1), 100)
	c.do(lease(user, digest(2), 1300, time.Hour))
	c.wait(time.Minute)
	c.wantFiles(map[string]int64{digest(1): 100, digest(2): 1300})
}

func TestFullStoreGivesUpTheOldestResultsAndKeepsEveryRecord(t *testing.T) {
	c := newCluster(t)
	c.keep.KeepFileBytes = 1200
	c.do(submit("once"))
	c.do(kill(c.Submitted(user, "once").ID))
	oldest := c.leaving(digest(1), 500)
	c.leaving(digest(2), 500)
	c.do(lease(user, digest(3), 500, time.Hour))
	c.wait(time.Minute - 1)
	want(t, "the bytes within the minute", c.FileBytes(), 1500)
	c.wait(1)
	c.failOver()
	c.wantFiles(map[string]int64{digest(2): 500, digest(3): 500})
	want(t, "the applications", len(slices.Collect(c.Apps())), 3)
	want(t, "what the oldest says", c.Container(oldest).Results.GetProblem(), "stdout: "+fsm.Evicted)
	c.ignores(submit("once"))
}

func TestApplicationIsNotPrunedWhileItHoldsRoom(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.do(kill(a.id))
	c.wait(1000 * time.Hour)
	c.confirm(a.master(), pb.Cause_CAUSE_APPLICATION_ENDED)
	c.wait(0)
	want(t, "the applications", collect(c.Apps(), appID), nil)
}

func TestTickDoesBoundedWork(t *testing.T) {
	c := newCluster(t)
	c.inBulk(func() {
		for range 1001 {
			c.submit(timeLimit(time.Second))
		}
		c.now = c.now.Add(time.Second)
		c.do(tick(c.keep))
		want(t, "the live applications after one tick", len(slices.Collect(c.LiveApps())), 1)
		c.wait(0)
		c.now = c.now.Add(24 * time.Hour)
		c.do(tick(c.keep))
		want(t, "the applications after one tick", len(slices.Collect(c.Apps())), 901)
	})
}

func TestTickPrunesOneLargeApplicationAtATime(t *testing.T) {
	c := newCluster(t)
	c.inBulk(func() {
		for range 2 {
			a := c.running()
			a.churn(10_000)
			a.succeed()
		}
		c.now = c.now.Add(24 * time.Hour)
		c.do(tick(c.keep))
	})
	want(t, "the applications", collect(c.Apps(), appID), []ids.App{"application_1700000000_0002"})
}

func TestLongApplicationKeepsItsNewestEndedContainers(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	oldest := a.runTask("n2")
	c.end(oldest, exited(0))
	c.trusting = true
	a.churn(limits.KeptContainersPerApp)
	want(t, "whether the oldest is gone", c.Container(oldest) == nil, true)
	want(t, "the containers, with the master", len(slices.Collect(c.Containers(a.id))), limits.KeptContainersPerApp+1)
	a.commit(&pb.CommitRequest{Release: []string{string(oldest)}})
}

// churn runs many small tasks to their end on n2, a hundred at a time.
func (a application) churn(tasks int) {
	a.c.t.Helper()
	const batch = 100
	a.commit(&pb.CommitRequest{Withdraw: []string{"tiny"}, Asks: asking("tiny", uint64(tasks), mib(1)).GetAsks()})
	for range tasks / batch {
		a.c.do(grant(a.id, "tiny", "n2", batch))
		a.c.do(report("n2", collect(a.c.ContainersOn("n2"), succeeded)...))
		a.acknowledge()
	}
}

func succeeded(c *fsm.Container) *pb.ContainerReport {
	return &pb.ContainerReport{ContainerId: string(c.ID), Ending: exited(0)}
}
