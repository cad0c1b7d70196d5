package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const grace = 15 * time.Second

// preempting takes all of an excess in one round, and limits no user.
func preempting(d dialect) dialect {
	d.Preemption.Enabled, d.Preemption.MaxPerRound, d.Preemption.TerminationFactor = true, 1, 1
	d.Preemption.Interval = durationpb.New(3 * time.Second)
	d.defaults = append(d.defaults, noUserLimit)
	return d
}

// lead does what a leader would for a while. Nodes stop at once what they are asked to.
func (c *cluster) lead(d time.Duration) {
	c.T.Helper()
	for end := c.Now().Clock + d; ; c.Wait(500 * time.Millisecond) {
		for app := range c.Clone().Holders() {
			for _, container := range slices.Collect(c.LiveContainers(app)) {
				if container.Stop != pb.Cause_CAUSE_UNSPECIFIED {
					c.Confirm(container.ID)
				}
			}
		}
		c.settle()
		if cmd := c.preemptor.Step(c.input()).Command(); cmd != nil {
			c.Do(cmd)
		}
		if c.Now().Clock >= end {
			return
		}
	}
}

// failOver forgets all that a leader keeps beside the state.
func (c *cluster) failOver() { c.memo, c.preemptor = scheduler.Memo{}, scheduler.Preemptor{} }

// warned returns the containers whose masters have been warned, in the order of the warnings.
func (c *cluster) warned(app ids.App) (containers []ids.Container) {
	for e := range c.Events(c.App(app), 0) {
		if e.GetKind() == pb.EventKind_EVENT_KIND_PREEMPTING {
			containers = append(containers, ids.Container(e.GetContainer().GetId()))
		}
	}
	return containers
}

func (c *cluster) wantWarned(apps []ids.App, counts ...int) {
	c.T.Helper()
	var got []int
	for _, app := range apps {
		got = append(got, len(c.warned(app)))
	}
	if !slices.Equal(got, counts) {
		c.T.Fatalf("the applications were warned of %v containers, want %v", got, counts)
	}
}

func TestCapacityClaimsWhatAQueueLacksOfItsGuarantee(t *testing.T) {
	for _, test := range []struct {
		guarantees   []float64
		use, pending []uint64
		want         []int
	}{
		{[]float64{10, 40, 20, 30}, []uint64{30, 60, 10, 0}, []uint64{20, 5, 20, 0}, []int{10, 0, 0, 0}},
		{[]float64{40, 40, 20}, []uint64{39, 43, 21}, []uint64{10, 0, 0}, []int{0, 0, 0}},
		{[]float64{40, 40, 20}, []uint64{36, 43, 21}, []uint64{10, 0, 0}, []int{0, 0, 0}},
		{[]float64{40, 40, 20}, []uint64{34, 45, 21}, []uint64{10, 0, 0}, []int{0, 5, 0}},
	} {
		queues, names := tree{}, []string{"a", "b", "c", "d"}
		for i, g := range test.guarantees {
			queues[names[i]] = []option{capacity(g)}
		}
		c := gbNodes(t, 10, 10).configure(preempting(hadoopCapacity()), queues)
		c.AddNode("n9", size(13<<10, 13)) // Queues can hold more than all only if a node has shrunk since.
		var apps []ids.App
		var held []int64
		for i := range test.guarantees {
			apps, held = append(apps, c.holding(names[i], "u", gb(1), test.use[i], test.pending[i])), append(held, int64(test.use[i]))
		}
		c.AddNode("n9", size(10<<10, 10))
		c.wantHeld(apps, held...)
		c.lead(10 * time.Second)
		c.wantWarned(apps, test.want...)
	}
}

func halves(a ...option) tree { return tree{"a": append(a, capacity(50)), "b": {capacity(50)}} }

func TestARoundTakesPartOfTheExcessAndNoMoreThanItsCap(t *testing.T) {
	for _, test := range []struct {
		perRound, factor float64
		want             int
	}{{1, 0.2, 10}, {0.05, 1, 5}} {
		d := preempting(hadoopCapacity())
		d.Preemption.MaxPerRound, d.Preemption.TerminationFactor = test.perRound, test.factor
		c := gbNodes(t, 10, 10).configure(d, halves())
		apps := []ids.App{c.holding("a", "u", gb(1), 100, 100), c.demand("b", "u", gb(1), 100)}
		c.lead(grace)
		c.wantWarned(apps, test.want, 0)
		c.lead(10 * time.Minute)
		c.wantHeld(apps, 55, 45) // The rest is within the dead zone.
	}
}

func TestNothingIsTakenWhereItIsDisabledOrOnlyObserved(t *testing.T) {
	observing := preempting(hadoopCapacity())
	observing.Preemption.ObserveOnly = true
	for _, c := range []*cluster{
		gbNodes(t, 1, 10).configure(hadoopCapacity(), halves()),
		gbNodes(t, 1, 10).configure(observing, halves()),
		gbNodes(t, 1, 10).configure(preempting(hadoopCapacity()), halves(func(q *pb.Queue) { q.PreemptionDisabled = true })),
	} {
		apps := []ids.App{c.holding("a", "u", gb(1), 10, 0), c.demand("b", "u", gb(1), 10)}
		c.lead(time.Minute)
		c.wantWarned(apps, 0, 0)
	}
}

func TestUseAboveTheGuaranteesIsEvenedOutOnlyIfSoSet(t *testing.T) {
	d, queues := preempting(hadoopCapacity()), tree{"a": {capacity(10)}, "b": {capacity(10)}, "idle": {capacity(80)}}
	c := gbNodes(t, 10, 10).configure(d, queues)
	apps := []ids.App{c.holding("a", "u", gb(1), 90, 100), c.holding("b", "u", gb(1), 10, 100)}
	c.lead(time.Minute)
	c.wantWarned(apps, 0, 0)
	d = preempting(hadoopCapacity())
	d.Preemption.BalanceWaitBeforeKill = durationpb.New(time.Minute)
	c.configure(d, queues).lead(30 * time.Second)
	c.wantHeld(apps, 90, 10)
	c.lead(40 * time.Second)
	c.wantHeld(apps, 50, 50)
}

func TestAFailoverNeitherRepeatsNorForgetsAClaimAndTheRoomIsKept(t *testing.T) {
	c := gbNodes(t, 2, 4).configure(preempting(hadoopCapacity()), halves())
	greedy, large := c.holding("a", "u", gb(1), 8, 100), c.demand("b", "u", gb(4), 1)
	apps := []ids.App{greedy, large}
	c.lead(3 * time.Second)
	c.wantWait(large, 1, scheduler.Preempting, "the first in 15s")
	victims := c.warned(greedy)

	c.failOver()
	c.away["n1"], c.away["n2"] = true, true
	c.lead(4 * time.Second)
	clear(c.away)
	c.Exit(victims[0], 0)
	c.lead(10 * time.Second)
	c.wantWait(greedy, 100, scheduler.Reserved, "the room on n2 is kept for "+string(large))
	c.wantHeld(apps, 7, 0)
	c.lead(time.Second)
	c.wantHeld(apps, 4, 1)
	c.lead(time.Minute)
	c.wantWarned(apps, 4, 0)
}

func TestVictimsAreSparedAsRoomFallsFreeElsewhere(t *testing.T) {
	c := gbNodes(t, 2, 4).configure(preempting(hadoopCapacity()), halves())
	apps := []ids.App{c.holding("a", "u", gb(1), 8, 100), c.demand("b", "u", gb(1), 100)}
	c.lead(3 * time.Second)
	oldest, victims := c.tasks(apps[0])[0], c.warned(apps[0])
	c.Exit(oldest, 0)
	c.Exit(victims[2], 0)
	c.lead(time.Minute)
	c.wantHeld(apps, 4, 4)
	c.wantWarned(apps, 4, 0)
	if spared := slices.DeleteFunc(victims, func(id ids.Container) bool { return !c.Container(id).Live() }); len(spared) != 1 {
		t.Errorf("%v were spared, want one", spared)
	}
}

func TestOnlyContainersAreTakenWhoseRoomTheStarvedCanUse(t *testing.T) {
	c := newCluster(t).configure(preempting(own(pb.Policy_POLICY_CAPACITY)), halves())
	c.AddNode("g1", mib(4).With("gpu", 2))
	c.AddNode("n1", mib(8))
	withGPU, without := c.holding("a", "u", mib(1).With("gpu", 1), 2, 0), c.holding("a", "u", mib(1), 10, 0)
	apps := []ids.App{withGPU, without, c.demand("b", "u", mib(1).With("gpu", 1), 1), c.demand("b", "u", mib(9), 1)}
	c.lead(time.Minute)
	c.wantWarned(apps, 1, 0, 0, 0)
	c.wantHeld(apps, 1, 10, 1, 0)
}

func TestAReservationGivesWayBeforeAnyContainer(t *testing.T) {
	c := newCluster(t, 8).configure(preempting(own(pb.Policy_POLICY_CAPACITY)), halves())
	apps := []ids.App{c.demand("a", "u", mib(8), 1), c.holding("a", "u", mib(1), 6, 100)}
	c.settle()
	apps = append(apps, c.demand("b", "u", mib(1), 2))
	c.wantPlaced()
	c.lead(time.Minute)
	c.wantHeld(apps, 0, 6, 2)
	c.wantWarned(apps, 0, 0, 0)
}

func TestOneLargeVictimMakesRoomForSeveralClaims(t *testing.T) {
	c := gbNodes(t, 2, 4).configure(preempting(hadoopCapacity()), halves())
	apps := []ids.App{c.holding("a", "u", gb(4), 2, 100), c.demand("b", "u", gb(1), 100)}
	c.lead(time.Minute)
	c.wantWarned(apps, 1, 0)
	c.wantHeld(apps, 1, 4)
}

func TestASiblingGivesWayUnderTheirParentsMaximumThoughNodesHaveRoom(t *testing.T) {
	c := gbNodes(t, 10, 10).configure(preempting(hadoopCapacity()), prodAndDev())
	apps := []ids.App{c.holding("dev.eng", "u", gb(1), 75, 100), c.demand("dev.science", "u", gb(1), 100)}
	c.lead(time.Minute)
	c.wantHeld(apps, 45, 30)
}

func TestMastersGoLastAndTheirSuccessorsWaitTheirTurn(t *testing.T) {
	c := nodesOf(t, 1, mib(4)).configure(preempting(own(pb.Policy_POLICY_CAPACITY)), tree{"default": {capacity(0), maxRunning(1)}, "b": {capacity(100)}})
	victim := c.Run(job(1, 1), "n1")
	c.ask(victim, 1, 3)
	c.settle()
	starved := c.demand("b", "u", mib(1), 3)
	c.lead(time.Minute)
	c.wantHeld([]ids.App{victim, starved}, 1, 3)

	c.ask(starved, 1, 5)
	c.lead(time.Minute)
	c.Exit(c.tasks(starved)[0], 0)
	c.wantPlaced("2/work on n1")
	c.Exit(c.tasks(starved)[0], 0)
	c.wantPlaced("1 on n1")
}

func TestFairClaimsAfterItsTimeoutAndUpToItsThreshold(t *testing.T) {
	for _, test := range []struct {
		options []option
		asks    uint64
		want    int64
	}{
		{[]option{fairShareTimeout(time.Minute, 0.5)}, 100, 25},
		{[]option{fairShareTimeout(time.Minute, 1)}, 100, 50},
		{[]option{fairShareTimeout(time.Minute, 0.5)}, 10, 10},
		{nil, 100, 0},
		{[]option{minimum(gb(70)), func(q *pb.Queue) { q.MinimumTimeout = durationpb.New(time.Minute) }}, 100, 70},
	} {
		c := gbNodes(t, 10, 10).configure(preempting(hadoopFair()), tree{"a": nil, "b": test.options})
		apps := []ids.App{c.holding("a", "u", gb(1), 100, 100), c.demand("b", "u", gb(1), test.asks)}
		c.lead(time.Minute)
		c.wantWarned(apps, 0, 0)
		c.lead(grace)
		c.wantWarned(apps, int(test.want), 0)
		c.wantHeld(apps, 100, 0)
		c.lead(500 * time.Millisecond)
		c.wantHeld(apps, 100-test.want, test.want)
		c.lead(2 * time.Minute)
		c.wantWarned(apps, int(test.want), 0)
	}
}

func TestFairTakesWithinAQueueTooButLeavesEachApplicationItsShare(t *testing.T) {
	c := gbNodes(t, 1, 12).configure(preempting(hadoopFair()), tree{"a": {fairShareTimeout(time.Second, 1)}})
	apps := []ids.App{c.holding("a", "u", gb(1), 6, 0), c.holding("a", "u", gb(3), 2, 0), c.demand("a", "u", gb(1), 100)}
	c.lead(time.Minute)
	c.wantHeld(apps, 4, 2, 2)
}

func TestFairTakesNothingFromAClusterBelowItsThreshold(t *testing.T) {
	for held, want := range map[uint64]int{8: 0, 9: 3} {
		c := gbNodes(t, 1, 10).configure(preempting(hadoopFair()), tree{"a": nil, "b": {fairShareTimeout(time.Second, 1)}})
		victim := c.holding("a", "u", gb(1), held, 0)
		c.demand("b", "u", gb(4), 1)
		c.lead(10 * time.Second)
		c.wantWarned([]ids.App{victim}, want)
	}
}
