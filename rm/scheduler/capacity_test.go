package scheduler_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Unless a test says otherwise, its numbers are those that Hadoop gives for the same settings.

func prodAndDev(eng ...option) tree {
	return tree{"prod": {capacity(40)}, "dev": {capacity(60), maximum(percent(75))}, "dev.eng": append(eng, capacity(50)), "dev.science": {capacity(50)}}
}

func TestBusyQueuesEndAtTheirGuarantees(t *testing.T) {
	c := gbNodes(t, 10, 10).configure(hadoopCapacity(), prodAndDev())
	wantMiB(t, c, guaranteed, map[string]int64{"prod": 40 << 10, "dev.eng": 30 << 10, "dev.science": 30 << 10})
	wantMiB(t, c, ceiling, map[string]int64{"prod": 100 << 10, "dev.eng": 75 << 10, "dev.science": 75 << 10})
	apps := []ids.App{c.demand("prod", "u", gb(1), 1000), c.demand("dev.eng", "u", gb(1), 1000), c.demand("dev.science", "u", gb(1), 1000)}
	c.settle()
	c.wantHeld(apps, 40, 30, 30)
}

func TestAQueueBorrowsUpToItsUserLimitAndThenItsParentsMaximum(t *testing.T) {
	c := gbNodes(t, 10, 10).configure(hadoopCapacity(), prodAndDev())
	eng := c.demand("dev.eng", "u", gb(1), 1000)
	c.settle()
	c.wantWait(eng, 1000-31, scheduler.UserLimit,
		"user u holds 31GiB of queue root.dev.eng, and gets no more above 30GiB; to change that, see yarn.scheduler.capacity.root.dev.eng.user-limit-factor")

	c.configure(hadoopCapacity(), prodAndDev(factor(3))).settle()
	c.wantWait(eng, 1000-75, scheduler.QueueMaximum,
		"queue root.dev holds 75GiB, and its maximum is 75GiB; to change that, see yarn.scheduler.capacity.root.dev.maximum-capacity")
	prod := c.demand("prod", "u", gb(1), 1000)
	c.settle()
	c.wantHeld([]ids.App{eng, prod}, 75, 25)
	for _, task := range c.tasks(eng)[:20] {
		c.Exit(task, 0)
		c.settle()
	}
	c.wantHeld([]ids.App{eng, prod}, 60, 40)
}

func TestWeightsAreShares(t *testing.T) {
	queues := tree{"a": {guarantee(weighted(3))}, "b": {guarantee(weighted(2))}, "c": {guarantee(weighted(5))}}
	c := nodesOf(t, 1, mib(100)).configure(hadoopCapacity(), queues)
	wantMiB(t, c, guaranteed, map[string]int64{"a": 30, "b": 20, "c": 50})
	queues["d"] = []option{guarantee(weighted(10))}
	wantMiB(t, c.configure(hadoopCapacity(), queues), guaranteed, map[string]int64{"a": 15, "b": 10, "c": 25, "d": 50})
}

func TestAbsoluteAmountsComeFirstThenPercentagesThenWeights(t *testing.T) {
	c := gbNodes(t, 4, 8).configure(hadoopCapacity(), tree{
		"a": {guarantee(absoluteGB(16))}, "b": {capacity(75)}, "c": {guarantee(weighted(1))},
		"a.x": {guarantee(absoluteGB(12))}, "a.y": {capacity(50)}, "a.z": {guarantee(weighted(1))},
	})
	wantMiB(t, c, guaranteed, map[string]int64{"a": 16 << 10, "b": 12 << 10, "c": 4 << 10, "a.x": 12 << 10, "a.y": 2 << 10, "a.z": 2 << 10})
}

func TestGuaranteesThatAddUpToTooMuchShrinkTogether(t *testing.T) {
	c := gbNodes(t, 1, 8).configure(hadoopCapacity(), tree{
		"a": {guarantee(absoluteGB(12))}, "b": {guarantee(absoluteGB(4))}, "a.x": {capacity(100)}, "a.y": {capacity(50)},
	})
	wantMiB(t, c, guaranteed, map[string]int64{"a": 6 << 10, "b": 2 << 10, "a.x": 4 << 10, "a.y": 2 << 10})
}

func TestFractionsAreKnownBeforeAnyNodeHasJoined(t *testing.T) {
	for _, queues := range []tree{prodAndDev(), {"prod": {guarantee(absoluteGB(7))}, "dev": {guarantee(absoluteGB(3))}, "dev.eng": {capacity(100)}}} {
		if got := scheduler.Fractions(newCluster(t).configure(hadoopCapacity(), queues).State, "")["root.dev.eng"]; fmt.Sprintf("%.6f", got) != "0.300000" {
			t.Errorf("eng is guaranteed %v of the cluster, want 0.3", got)
		}
	}
}

func TestBusyUsersGetEqualSlicesDownToTheLeast(t *testing.T) {
	// The limits are 50, 33, 25 and 25, rounded up. A user is refused only once above the limit.
	for _, want := range [][]int64{{51, 49}, {35, 34, 31}, {26, 26, 26, 22}, {26, 26, 26, 22, 0}} {
		c := gbNodes(t, 10, 10).configure(hadoopCapacity(), tree{"a": {capacity(100), userPercent(25)}})
		var apps []ids.App
		for i := range want {
			apps = append(apps, c.demand("a", ids.User(fmt.Sprint("u", i)), gb(1), 1000))
		}
		c.settle()
		c.wantHeld(apps, want...)
	}
}

func TestAUsersWeightScalesTheSlice(t *testing.T) {
	heavy := func(q *pb.Queue) { q.UserWeights = map[string]float64{"v": 3} }
	c := gbNodes(t, 10, 10).configure(hadoopCapacity(), tree{"a": {capacity(100), userPercent(10), heavy}})
	apps := []ids.App{c.demand("a", "u", gb(1), 1000), c.demand("a", "v", gb(1), 1000)}
	c.settle()
	c.wantHeld(apps, 26, 74)
	c.wantWait(apps[0], 1000-26, scheduler.NoRoom, "")
}

func TestOneUserInATinyQueue(t *testing.T) {
	queues := func(options ...option) tree { return tree{"a": append(options, capacity(8.5)), "b": {capacity(91.5)}} }
	c := gbNodes(t, 1, 8).configure(hadoopCapacity(), queues())
	apps := []ids.App{c.demand("a", "u", gb(1), 3), c.demand("a", "u", gb(1), 2)}
	c.settle()
	c.wantHeld(apps, 2, 0)
	c.configure(hadoopCapacity(), queues(factor(10)))
	c.grantOne()
	c.grantOne()
	c.wantHeld(apps, 3, 1)
	c.configure(hadoopCapacity(), queues(factor(10), maximum(percent(50)))).wantPlaced()
}

func TestTwoUsersTakeTurnsAsTheirLimitGrows(t *testing.T) {
	c := gbNodes(t, 2, 8).configure(hadoopCapacity(), tree{"a": {capacity(8.5), userPercent(50), factor(2)}, "b": {capacity(91.5)}})
	c.demand("a", "u", gb(3), 2)
	v := c.demand("a", "v", gb(1), 2)
	c.limit = 3
	c.wantPlaced("1/work on n1", "2/work on n2", "1/work on n2")
	c.wantHeld([]ids.App{v}, 1)
}

func TestHeadroom(t *testing.T) {
	for _, test := range []struct {
		percent      float64
		users        int
		held, wantGB int64
	}{{100, 1, 4, 9}, {100, 2, 4, 8}, {50, 2, 2, 5}} {
		c := gbNodes(t, 2, 8).configure(hadoopCapacity(), tree{"a": {capacity(80), userPercent(test.percent)}, "b": {capacity(20)}})
		for i := range test.users {
			c.holding("a", ids.User(fmt.Sprint("u", i)), gb(1), uint64(test.held), 1)
		}
		for app := range c.LiveApps() {
			if got := scheduler.Headroom(c.State, &c.memo, app.ID); got.MemoryMiB != test.wantGB<<10 {
				t.Errorf("%+v: %s has a headroom of %s", test, app.User, got)
			}
		}
	}
}

func TestMastersAreLimitedByQueueAndByUser(t *testing.T) {
	c := gbNodes(t, 5, 16).configure(hadoopCapacity(), tree{"a": {capacity(10), userPercent(50), factor(5)}, "b": {capacity(90)}})
	wantMiB(t, c, func(s scheduler.Share) resources.Resources { return s.MasterLimit }, map[string]int64{"a": 8 << 10})
	apps := []ids.App{c.master("a", "u", gb(2)), c.master("a", "u", gb(2)), c.master("a", "u", gb(2))}
	c.settle()
	c.wantHeld(apps, 1, 1, 0)
	c.wantWait(apps[2], 1, scheduler.UserMasterShare, "the masters of user u hold 4GiB of queue root.a, and may hold 4GiB")

	c.Register(apps[0])
	c.ask(apps[0], 17<<10, 1) // It stays pending, so u contends.
	first, second := c.master("a", "v", gb(2)), c.master("a", "v", gb(2))
	c.settle()
	c.wantWait(second, 1, scheduler.UserMasterShare, "may hold 2GiB; to change that, see yarn.scheduler.capacity.root.a.maximum-am-resource-percent")
	c.Finish(first)
	c.settle()
	c.wantHeld([]ids.App{second}, 1)
}

func TestOnlyAQueuesFirstMasterMayBePastItsShare(t *testing.T) {
	c := gbNodes(t, 1, 8).configure(hadoopCapacity(), tree{"default": {capacity(100)}})
	c.master("default", "u", gb(2))
	second := c.master("default", "u", gb(1))
	c.wantPlaced("1 on n1")
	c.wantWait(second, 1, scheduler.MasterShare, "masters hold 2GiB of queue root.default, and may hold 1GiB")
}

func TestUnderHadoopsFilesASmallMasterPassesOneThatIsPastTheShare(t *testing.T) {
	c := gbNodes(t, 1, 30).configure(hadoopCapacity(), tree{"a": {capacity(100)}})
	for _, n := range []int64{1, 3, 2} {
		c.master("a", "u", gb(n))
	}
	c.wantPlaced("1 on n1", "3 on n1")
}

func TestTheQueueThatUsesLeastOfItsGuaranteeGoesNext(t *testing.T) {
	for _, test := range []struct {
		order pb.Ordering
		a, b  uint64
		next  string
	}{
		{pb.Ordering_ORDERING_UTILIZATION, 10, 12, "2"}, {pb.Ordering_ORDERING_UTILIZATION, 0, 0, "2"},
		{pb.Ordering_ORDERING_PRIORITY_UTILIZATION, 39, 12, "1"}, {pb.Ordering_ORDERING_PRIORITY_UTILIZATION, 40, 12, "2"},
	} {
		c := gbNodes(t, 1, 100).configure(hadoopCapacity(), tree{
			"": {ordering(test.order)}, "a": {capacity(40), func(q *pb.Queue) { q.Priority = 1 }}, "b": {capacity(60)}, "none": {capacity(0)},
		})
		c.holding("a", "u", gb(1), test.a, 1)
		c.holding("b", "u", gb(1), test.b, 1)
		c.demand("none", "u", gb(1), 1)
		c.limit = 1
		c.wantPlaced(test.next + "/work on n1")
	}
}

func TestAFairLeafEvensOutItsApplications(t *testing.T) {
	for sizeBased, want := range map[bool][]int64{false: {50, 50}, true: {45, 55}} {
		c := gbNodes(t, 1, 100).configure(hadoopCapacity(), tree{
			"a": {capacity(100), ordering(pb.Ordering_ORDERING_FAIR), func(q *pb.Queue) { q.SizeBasedWeight = sizeBased }},
		})
		apps := []ids.App{c.demand("a", "u", gb(1), 64), c.demand("a", "u", gb(1), 1024)}
		c.settle()
		c.wantHeld(apps, want...)
	}
}

func TestVcoresCountOnlyForTheDominantCalculatorAndNamedResourcesAlways(t *testing.T) {
	for calculator, want := range map[pb.Calculator]int64{pb.Calculator_CALCULATOR_MEMORY: 7, pb.Calculator_CALCULATOR_DOMINANT: 1} {
		d := hadoopCapacity()
		d.Calculator = calculator
		c := nodesOf(t, 1, size(8<<10, 2).With("gpu", 1)).configure(d, tree{"a": {capacity(100)}})
		apps := []ids.App{c.demand("a", "u", gb(1), 100), c.demand("a", "u", gb(1).With("gpu", 1), 5)}
		c.Grant(slices.Repeat([]*statev1.Placement{{App: string(apps[1]), Ask: "work", Node: "n1"}}, 5)...)
		c.settle()
		c.wantHeld(apps, want, 1)
	}
}

func TestRunningApplicationsAreLimitedByEveryQueueAboveAndByUser(t *testing.T) {
	d := hadoopCapacity()
	d.MaxRunningAppsPerUser, d.MaxRunningAppsOf = new(uint32(1)), map[string]uint32{"v": 5}
	c := gbNodes(t, 1, 100).configure(d, tree{"p": {capacity(100), maxRunning(3)}, "p.a": {capacity(60)}, "p.b": {capacity(40)}})
	first, second := c.master("p.a", "u", gb(1)), c.master("p.b", "u", gb(1))
	c.wantPlaced("1 on n1")
	c.wantWait(second, 1, scheduler.UserRunningApps, "user u runs 1 applications, and may run 1; to change that, see yarn.scheduler.capacity.user.u.max-parallel-apps")

	apps := []ids.App{c.master("p.b", "v", gb(1)), c.master("p.b", "v", gb(1)), c.demand("p.b", "v", gb(1), 1)}
	c.settle()
	c.wantHeld(apps, 1, 1, 0)
	c.wantWait(apps[2], 1, scheduler.RunningApps, "queue root.p runs 3 applications, and may run 3")
	c.crash(first)
	c.wantPlaced("1 on n1")
	c.Finish(first)
	c.wantPlaced("2 on n1")
}

func TestMastersLeaveATaskRoomUnderTheQueuesMaximum(t *testing.T) {
	c := nodesOf(t, 1, mib(100)).configure(own(pb.Policy_POLICY_CAPACITY), tree{"default": {maximum(percent(10))}})
	first, second := c.Submit(job(1, 9)), c.Submit(job(1, 9))
	c.wantPlaced("1 on n1")
	c.wantWait(second, 1, scheduler.RoomForTasks, "the maximum of queue root.default, which is 10MiB; to change that, see maximum of queue root.default")
	c.Finish(first)
	c.wantPlaced("2 on n1")
}

func TestAMovedApplicationCountsInItsNewQueue(t *testing.T) {
	c := gbNodes(t, 10, 10).configure(hadoopCapacity(), prodAndDev())
	app := c.demand("dev.eng", "u", gb(1), 1000)
	c.settle()
	c.Move(app, "root.prod")
	other := c.demand("dev.eng", "u", gb(1), 1000)
	c.settle()
	c.wantHeld([]ids.App{app, other}, 41, 31)
}

func TestContainersOnADrainingNodeHoldUpNobody(t *testing.T) {
	c := newCluster(t, 10, 10)
	app := c.holding("default", "u", mib(1), 10, 100)
	c.Drain("n1")
	c.settle()
	c.wantWait(app, 90, scheduler.NoRoom, "(decommissioning: 1, too little memory free: 1)")
}

func TestAContainerCannotGrowPastAMaximum(t *testing.T) {
	c := gbNodes(t, 1, 100).configure(hadoopCapacity(), prodAndDev())
	task := c.Container(c.tasks(c.holding("dev.eng", "u", gb(1), 74, 0))[0])
	if err := scheduler.CheckGrowth(c.State, nil, task, gb(2).Proto()); err != nil {
		t.Error(err)
	}
	want := fmt.Sprintf("container %s cannot grow by 2GiB, 0 vcores: queue root.dev holds 74GiB, and its maximum is 75GiB", task.ID)
	if err := scheduler.CheckGrowth(c.State, nil, task, gb(3).Proto()); fmt.Sprint(err) != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestTheFactorIsNamedWhenItBindsInOneResource(t *testing.T) {
	d, share := hadoopCapacity(), absoluteGB(100)
	d.Calculator, share.Others = pb.Calculator_CALCULATOR_DOMINANT, percent(6.25).GetOthers()
	c := nodesOf(t, 10, size(100<<10, 32)).configure(d, tree{"dev": {guarantee(share)}})
	app := c.demand("dev", "u", gb(1), 100)
	c.settle()
	c.wantWait(app, 100-32, scheduler.UserLimit, "20 vcores; to change that, see yarn.scheduler.capacity.root.dev.user-limit-factor")
}
