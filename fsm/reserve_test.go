package fsm_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const grace = 15 * time.Second

func reserve(app ids.App, ask string, node ids.Node, victims ...ids.Container) *command {
	r := &statev1.Reserve{App: string(app), Ask: ask, Node: string(node), Grace: durationpb.New(grace)}
	for _, victim := range victims {
		r.Victims = append(r.Victims, string(victim))
	}
	return &command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Reservations: []*statev1.Reserve{r}}}}
}

func release(reservation uint64) *command {
	return &command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Releases: []uint64{reservation}}}}
}

func redeem(app ids.App, ask string, node ids.Node, reservation uint64) *command {
	cmd := grant(app, ask, node, 1)
	cmd.GetGrant().GetPlacements()[0].Reservation, cmd.GetGrant().GetPlacements()[0].Local = reservation, true
	return cmd
}

func (c *cluster) starved() application {
	a := c.running()
	a.commit(asking("work", 2, mib(taskMiB)))
	return a
}

func (c *cluster) wantReservations(n int) {
	c.t.Helper()
	want(c.t, "the number of reservations", len(slices.Collect(c.Reservations())), n)
}

func TestAVictimIsWarnedOnceAndStoppedAtTheDeadlineThroughAFailover(t *testing.T) {
	c := newCluster(t)
	victim, starved := c.running(), c.starved()
	task := victim.runTask("n2")
	c.do(reserve(starved.id, "work", "n2", task), reserve(starved.id, "work", "n2", task))
	victim.wantEvents(event{pb.EventKind_EVENT_KIND_PREEMPTING, task})
	want(t, "the warning's deadline", victim.events()[0].GetDeadline().AsTime(), c.now.Wall().Add(grace))

	c.wait(grace - time.Millisecond)
	c.failOver()
	c.wantStop(task, pb.Cause_CAUSE_UNSPECIFIED)
	c.wait(time.Millisecond)
	c.confirm(task, pb.Cause_CAUSE_PREEMPTED)
	c.do(redeem(starved.id, "work", "n2", 1))
	c.wantReservations(1)
}

func TestAVictimIsSparedIfItsRoomIsNoLongerNeeded(t *testing.T) {
	for name, change := range map[string]func(starved application) *command{
		"granted elsewhere": func(a application) *command { return redeem(a.id, "work", "n3", 1) },
		"released":          func(application) *command { return release(1) },
		"withdrawn":         func(a application) *command { return a.next(&pb.CommitRequest{Withdraw: []string{"work"}}) },
		"killed":            func(a application) *command { return kill(a.id) },
		"node draining":     func(application) *command { return drain("n2", time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			task, starved := c.running().runTask("n2"), c.starved()
			c.do(reserve(starved.id, "work", "n2", task))
			c.do(change(starved))
			c.wait(grace)
			c.wantStop(task, pb.Cause_CAUSE_UNSPECIFIED)
			c.wantReservations(0)
		})
	}
}

func TestAReservationThatTheStateHasOutrunIsSkipped(t *testing.T) {
	c := newCluster(t)
	starved := c.starved()
	c.do(reserve(starved.id, "work", "n3"), loseNode("n3"))
	c.wantReservations(0)
	c.ignores(reserve(starved.id, "work", "n3"))
	c.ignores(reserve(starved.id, "other", "n2"))
	c.ignores(reserve(starved.id, "", "n2"))
}

func TestAContainerCannotGrowIntoReservedRoom(t *testing.T) {
	c := newCluster(t)
	task := c.running().runTask("n2")
	c.do(reserve(c.starved().id, "work", "n2"))
	c.refuses(resize(task, mib(nodeMiB), ""), fsm.Exhausted, "kept for others")
	c.do(resize(task, mib(nodeMiB-taskMiB), ""))
}

func (c *cluster) preemptMaster(a, starved application) {
	c.t.Helper()
	c.do(reserve(starved.id, "work", a.record().Attempt().Node, a.master()))
	c.wait(grace)
	c.confirm(a.master(), pb.Cause_CAUSE_PREEMPTED)
}

func TestAPreemptedMasterCostsNoAttemptAndHoldsNoRoom(t *testing.T) {
	c := newCluster(t)
	a, starved := c.submit(attempts(2, time.Hour)), c.starved()
	for range 3 {
		a.runMaster("n2")
		c.preemptMaster(a, starved)
		c.failOver()
		c.wantHeld("n2", 0)
	}
	a.wantCounted(false, false, false)
	a.wantState("RUNNING, attempt 4 SCHEDULED")
}

func TestAnOnlyAttemptThatIsPreemptedFailsAndFreesItsQueue(t *testing.T) {
	c := newCluster(t)
	starved := c.starved()
	before, a := c.QueueLoad(fsm.DefaultQueue).Allocated.MemoryMiB, c.running(attempts(1, time.Hour))
	task := a.runTask("n2")
	c.preemptMaster(a, starved)
	a.wantState("FAILED, attempt 1 FAILED")
	c.confirm(task, pb.Cause_CAUSE_APPLICATION_ENDED)
	c.wantCharged(fsm.DefaultQueue, before)
}

func TestVcoresAreOvercommittedOnlyWhileMemoryAloneCounts(t *testing.T) {
	c := newCluster(t)
	config := fsm.DefaultQueues()
	config.Scheduling.Calculator = pb.Calculator_CALCULATOR_MEMORY
	c.do(setQueues(config))
	a := c.running() // The nodes have no vcore, and each container gets one.
	a.runTask("n1")
	a.commit(asking("gpu", 1, &pb.Resources{MemoryMib: 16, Named: map[string]int64{"gpu": 1}}))
	c.ignores(grant(a.id, "gpu", "n1", 1))

	c.do(setQueues(fsm.DefaultQueues()))
	a.commit(asking("work", 2, mib(taskMiB)))
	c.ignores(grant(a.id, "work", "n1", 1))
}

func TestAWaitForLocalityBeginsWithTheAskAndAgainWithEachLocalGrant(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	step := func(cmd *command, since time.Duration) {
		t.Helper()
		c.wait(time.Second)
		c.do(cmd)
		want(t, "since when it waits", c.Ask(a.id, "work").WaitingSince, since)
	}
	step(a.next(asking("work", 2, mib(taskMiB))), time.Second)
	step(a.next(asking("work", 3, mib(taskMiB))), time.Second)
	step(redeem(a.id, "work", "n2", 0), 3*time.Second)
	step(grant(a.id, "work", "n2", 2), 3*time.Second)
	step(a.next(asking("work", 4, mib(taskMiB))), 5*time.Second)
}
