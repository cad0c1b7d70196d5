package scheduler_test

import (
	"testing"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

var drf = ordering(pb.Ordering_ORDERING_DRF)

func TestFairShares(t *testing.T) {
	for _, test := range []struct {
		total  int64
		queues tree
		want   map[string]int64
	}{
		{40, tree{"a": nil, "b": nil, "c": nil, "d": nil}, map[string]int64{"a": 10, "b": 10, "c": 10, "d": 10}},
		{45, tree{"a": {weight(2)}, "b": nil, "c": nil, "d": {weight(0.5)}}, map[string]int64{"a": 20, "b": 10, "c": 10, "d": 5}},
		{40, tree{"a": {minimum(mib(20))}, "b": {minimum(mib(18))}, "c": nil, "d": {minimum(mib(2))}}, map[string]int64{"a": 20, "b": 18, "c": 0, "d": 2}},
		{40, tree{"a": {maximum(percent(10))}, "b": {weight(0), minimum(mib(6))}, "c": nil}, map[string]int64{"a": 4, "b": 6, "c": 30}},
		{40, tree{"a": {minimum(mib(30))}, "b": {minimum(mib(30))}}, map[string]int64{"a": 30, "b": 30}},
	} {
		c := newCluster(t, test.total).configure(hadoopFair(), test.queues)
		for name := range test.queues {
			c.demand(name, "u", mib(1), 1)
		}
		wantMiB(t, c, fairShare, test.want)
	}
}

func TestIdleQueuesHaveASteadyShareAndNoFairShare(t *testing.T) {
	c := newCluster(t, 1000).configure(hadoopFair(), tree{
		"default": nil, "a": {weight(8)}, "a.1": nil, "a.2": nil, "a.3": nil, "a.4": nil, "b.1": nil, "b.2": nil,
	})
	wantMiB(t, c, fairShare, map[string]int64{"default": 0, "a": 0, "a.1": 0, "b.1": 0})
	c.demand("a.1", "u", mib(1), 1)
	wantMiB(t, c, fairShare, map[string]int64{"default": 0, "a.1": 1000, "a.2": 0})
	for _, name := range []string{"a.2", "b.1", "default"} {
		c.demand(name, "u", mib(1), 1)
	}
	wantMiB(t, c, fairShare, map[string]int64{"a.1": 400, "a.2": 400, "b.1": 100, "default": 100})
	wantMiB(t, c, guaranteed, map[string]int64{"a.1": 200, "a.4": 200, "b.1": 50, "b.2": 50})
}

func TestASecondQueueGetsHalfAndASecondJobInItHalfOfThat(t *testing.T) {
	c := gbNodes(t, 3, 4).configure(hadoopFair(), tree{"a": nil, "b": nil})
	var apps []ids.App
	for i, want := range [][]int64{{12}, {6, 6}, {6, 3, 3}} {
		apps = append(apps, c.demand([]string{"a", "b", "b"}[i], "u", gb(1), 1000))
		c.settle()
		c.turnOver()
		c.wantHeld(apps, want...)
	}
}

func TestNestedQueuesShareByWeight(t *testing.T) {
	for _, w := range [][2]float64{{40, 60}, {2, 3}} {
		c := gbNodes(t, 10, 10).configure(hadoopFair(), tree{"prod": {weight(w[0])}, "dev": {weight(w[1])}, "dev.eng": nil, "dev.science": nil})
		apps := []ids.App{c.demand("prod", "u", gb(1), 1000), c.demand("dev.eng", "u", gb(1), 1000), c.demand("dev.science", "u", gb(1), 1000)}
		c.settle()
		c.wantHeld(apps, 40, 30, 30)
	}
}

func TestMinimaComeFirstMaximaHoldAndAFifoLeafServesItsOldest(t *testing.T) {
	c := gbNodes(t, 10, 10).configure(hadoopFair(), tree{
		"a": {minimum(gb(60)), ordering(pb.Ordering_ORDERING_FIFO)}, "b": {maximum(absoluteGB(5))}, "c": nil, "none": {weight(0)},
	})
	var apps []ids.App
	for _, name := range []string{"a", "a", "b", "c", "none"} {
		apps = append(apps, c.demand(name, "u", gb(1), 100))
	}
	c.settle()
	c.wantHeld(apps, 60, 0, 5, 35, 0)
	c.wantWait(apps[2], 95, scheduler.QueueMaximum, "its maximum is 5GiB; to change that, see maxResources of queue root.b")
}

func TestMastersHoldAPartOfTheFairShare(t *testing.T) {
	unlimited := func(q *pb.Queue) { q.MasterShare = nil }
	c := gbNodes(t, 1, 8).configure(hadoopFair(), tree{"": {drf}, "a": {drf}, "b": nil})
	busy := c.master("b", "u", gb(1))
	apps := []ids.App{c.master("a", "u", gb(1)), c.master("a", "u", gb(1)), c.master("a", "u", gb(1))}
	c.settle()
	c.wantHeld(apps, 1, 1, 0)
	c.wantWait(apps[2], 1, scheduler.MasterShare, "masters hold 2GiB, 2 vcores of queue root.a, and may hold 2GiB, 2 vcores; to change that, see maxAMShare")

	c.Finish(busy) // Which doubles the share.
	apps = append(apps, c.master("a", "u", gb(1)), c.master("a", "u", gb(1)))
	c.settle()
	c.wantHeld(apps, 1, 1, 1, 1, 0)
	c.configure(hadoopFair(), tree{"a": {unlimited}}).wantPlaced("6 on n1")
}

// Hadoop would hold it to half of the one vcore that is free.
func TestASecondMasterStartsInAFullClusterThatSharesOnlyMemory(t *testing.T) {
	c := gbNodes(t, 1, 8).configure(hadoopFair(), tree{"a": nil})
	c.master("a", "u", gb(1))
	busy := c.holding("a", "u", gb(1), 6, 100)
	c.wantPlaced("1 on n1", "2/work on n1")
	c.master("a", "u", gb(1))
	c.Exit(c.tasks(busy)[0], 0)
	c.wantPlaced("3 on n1")
}

// Hadoop would let it wait for ever.
func TestUnderFairTooAQueuesFirstMasterStarts(t *testing.T) {
	c := gbNodes(t, 1, 4).configure(hadoopFair(), tree{"": {drf}, "a": {drf}})
	c.master("a", "u", gb(3))
	c.wantPlaced("1 on n1")
}

func TestTwoShapesShareByTheirDominantResource(t *testing.T) {
	dominant := hadoopCapacity()
	dominant.Calculator = pb.Calculator_CALCULATOR_DOMINANT
	for name, test := range map[string]struct {
		dialect
		tree
		queues [2]string
		want   []int64
	}{
		"in a drf leaf":        {hadoopFair(), tree{"": {drf}, "a": {drf}}, [2]string{"a", "a"}, []int64{20, 10}},
		"under a drf parent":   {hadoopFair(), tree{"": {drf}, "a": nil, "b": nil}, [2]string{"a", "b"}, []int64{20, 10}},
		"by memory alone":      {hadoopFair(), tree{"a": nil}, [2]string{"a", "a"}, []int64{5, 15}},
		"in Capacity's queues": {dominant, tree{"a": {capacity(50), noUserLimit}, "b": {capacity(50), noUserLimit}}, [2]string{"a", "b"}, []int64{20, 10}},
	} {
		t.Run(name, func(t *testing.T) {
			c := nodesOf(t, 1, size(10_000<<10, 100)).configure(test.dialect, test.tree)
			apps := []ids.App{c.demand(test.queues[0], "u", size(300<<10, 2), 100), c.demand(test.queues[1], "u", size(100<<10, 6), 100)}
			c.settle()
			c.wantHeld(apps, test.want...)
		})
	}
}

func TestANamedResourceCanBeTheDominantOne(t *testing.T) {
	c := nodesOf(t, 1, mib(100).With("gpu", 10)).configure(own(pb.Policy_POLICY_FAIR), tree{"a": nil})
	apps := []ids.App{c.demand("a", "u", mib(2).With("gpu", 1), 100), c.demand("a", "u", mib(2), 100)}
	c.settle()
	c.wantHeld(apps, 9, 41)
}

func TestTheOrderOfQueuesByDominantShare(t *testing.T) {
	for _, test := range []struct {
		a, b    resources.Resources
		options []option // of b
		next    string
	}{
		{size(4000, 3), size(2000, 5), nil, "1"},
		{size(4000, 3), size(2000, 5), []option{minimum(size(0, 6))}, "2"},
		{size(2000, 1), size(3000, 1), []option{weight(2)}, "2"},
	} {
		c := nodesOf(t, 1, size(8000, 8)).configure(hadoopFair(), tree{"": {drf}, "a": nil, "b": test.options})
		for _, app := range []ids.App{c.holding("a", "u", test.a, 1, 0), c.holding("b", "u", test.b, 1, 0)} {
			c.Commit(app, &pb.Ask{Id: "more", Resources: mib(1).Proto(), Count: 1})
		}
		c.limit = 1
		c.wantPlaced(test.next + "/more on n1")
	}
}

func TestAMinimumCountsThoughAnotherResourceIsDominant(t *testing.T) {
	for _, test := range []struct {
		least resources.Resources
		want  []int64
	}{{mib(60 << 10), []int64{60, 20}}, {mib(0).With("gpu", 4), []int64{20, 60}}} {
		c := nodesOf(t, 10, size(16<<10, 8).With("gpu", 1)).configure(own(pb.Policy_POLICY_FAIR), tree{"a": {minimum(test.least)}, "b": {weight(3)}})
		apps := []ids.App{c.demand("a", "u", gb(1), 1000), c.demand("b", "u", gb(1), 1000)}
		c.settle()
		c.wantHeld(apps, test.want...)
	}
}
