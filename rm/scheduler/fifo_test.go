package scheduler_test

import (
	"testing"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rm/scheduler/audit"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestApplicationsGoByPriorityAndThenAge(t *testing.T) {
	c := newCluster(t, 100)
	for _, priority := range []int32{-1, 0, 7, 0} {
		s := job(1, 1)
		s.Priority = priority
		c.Submit(s)
	}
	c.wantPlaced("3 on n1", "2 on n1", "4 on n1", "1 on n1")
}

func TestOlderApplicationGetsAllItAsksBeforeTheNextGetsAny(t *testing.T) {
	c := newCluster(t, 6)
	first, second := c.Run(job(1, 1), "n1"), c.Run(job(1, 1), "n1")
	c.ask(second, 1, 3)
	c.ask(first, 1, 3)
	c.wantPlaced("1/work on n1", "1/work on n1", "1/work on n1", "2/work on n1")
	c.wantWait(second, 2, scheduler.NoRoom, "none of the 1 nodes that take work has that much free")
}

func TestFIFOIgnoresQueuesAndSaysWhoIsAhead(t *testing.T) {
	c := newCluster(t, 10).configure(own(pb.Policy_POLICY_FIFO), tree{"a": {maximum(percent(10))}, "b": nil})
	large, small := c.demand("a", "u", mib(1), 15), c.demand("b", "v", mib(1), 1)
	c.wantPlaced(times(10, "1/work on n1")...)
	c.wantWait(small, 1, scheduler.NoRoom, "in FIFO order it is behind "+string(large)+", which holds 10MiB, 0 vcores and waits for 5MiB")
}

func TestAsksGoByPriority(t *testing.T) {
	c := newCluster(t, 2)
	c.Commit(c.Run(job(1, 0), "n1"), &pb.Ask{Id: "a", Count: 1, Resources: mib(1).Proto()}, &pb.Ask{Id: "b", Count: 1, Resources: mib(1).Proto(), Priority: 1})
	c.wantPlaced("1/b on n1")
}

func TestTasksAreSpreadFromTheEmptiestNodeAndAPassEndsAtItsLimit(t *testing.T) {
	c := newCluster(t, 10, 10, 20)
	c.ask(c.Run(job(1, 1), "n1"), 1, 5)
	c.limit = 4
	c.wantPlaced("1/work on n3", "1/work on n2", "1/work on n1", "1/work on n3")
	c.wantPlaced("1/work on n3")
}

func TestPreferredNodesComeFirstAndThenRacksButNeitherIsWaitedFor(t *testing.T) {
	c := newCluster(t, 100)
	c.AddNode("a1", mib(2))
	c.AddNode("b1", mib(1))
	c.Commit(c.Run(job(1, 1), "n1"), &pb.Ask{
		Id: "work", Count: 4, Resources: mib(1).Proto(), PreferredNodes: []string{"unknown", "a1"}, PreferredRacks: []string{"b", "unknown"},
	})
	c.wantPlaced("1/work on a1", "1/work on a1", "1/work on b1", "1/work on n1")
}

func TestNamedResourcesDecideTheNode(t *testing.T) {
	c := newCluster(t, 100)
	c.AddNode("g1", mib(10).With("gpu", 1))
	app := c.Run(job(1, 0), "n1")
	c.Commit(app, &pb.Ask{Id: "gpu", Count: 2, Resources: mib(1).With("gpu", 1).Proto()}, &pb.Ask{Id: "plain", Count: 1, Resources: mib(50).Proto()})
	c.wantPlaced("1/gpu on g1", "1/plain on n1")
	c.wantWait(app, 1, scheduler.NoRoom, "")
}

func TestNodesThatTakeNoWorkGetNone(t *testing.T) {
	c := newCluster(t, 10, 10, 10)
	app := c.Submit(job(1, 1))
	c.Lose("n1")
	c.Drain("n2")
	c.away["n3"] = true
	c.wantPlaced()
	c.wantWait(app, 1, scheduler.NoNodes, "plyard node list")
	c.away["n3"] = false
	c.wantPlaced("1 on n3")
}

func TestWhatIsTooLargeHoldsUpNobody(t *testing.T) {
	c := newCluster(t, 10)
	running := c.Run(job(1, 0), "n1")
	c.ask(running, 11, 1)
	large := c.Submit(job(11, 1))
	c.Submit(job(1, 1))
	c.wantPlaced("3 on n1")
	c.wantWait(running, 1, scheduler.TooLarge, "is that large")
	c.wantWait(large, 1, scheduler.TooLarge, "is that large")
}

func TestRoomIsCollectedForALargeAskOnOneNodeOnly(t *testing.T) {
	c := newCluster(t, 2, 4, 2)
	large, small := c.Run(job(1, 4), "n1"), c.Run(job(1, 2), "n1")
	c.ask(small, 2, 100)
	c.wantPlaced("2/work on n2", "2/work on n3", "2/work on n2")
	c.ask(large, 4, 1)
	tasks := c.tasks(small)

	c.Exit(tasks[0], 0)
	c.Exit(tasks[1], 0)
	c.wantPlaced("2/work on n3")
	c.wantWait(small, 96, scheduler.Reserved, "the room on n2 is kept for "+string(large))
	c.Exit(tasks[2], 0)
	c.wantPlaced("1/work on n2")
}

func TestNothingIsGrantedBetweenMasters(t *testing.T) {
	c := newCluster(t, 10)
	app := c.Run(job(1, 1), "n1")
	c.ask(app, 1, 2)
	c.crash(app)
	c.wantPlaced("1 on n1")
	c.wantWait(app, 2, scheduler.MasterNotReady, "no registered master")
	c.Register(app)
	c.wantPlaced(times(2, "1/work on n1")...)
}

func TestGrantsPauseUntilEventsAreAcknowledged(t *testing.T) {
	c := newCluster(t, 2*limits.Events)
	app := c.Run(job(1, 1), "n1")
	c.ask(app, 1, limits.Events+1)
	c.wantPlaced(times(limits.Events, "1/work on n1")...)
	c.wantWait(app, 1, scheduler.Unacknowledged, "10000 events")
	c.Commit(app)
	c.wantPlaced("1/work on n1")
}

func TestUnderFIFOMastersOfAllQueuesStandInOneLine(t *testing.T) {
	c := newCluster(t, 10).configure(own(pb.Policy_POLICY_FIFO), tree{"default": {masterShare(0.5)}, "other": nil})
	apps := []ids.App{c.master("default", "u", mib(3)), c.master("default", "u", mib(3)), c.master("other", "u", mib(1))}
	c.settle()
	c.wantHeld(apps, 1, 0, 0)
	if violations := audit.Idle(c.State, c.ready, 0); len(violations) > 0 {
		t.Fatal(violations)
	}
}
