package scheduler_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func labelShare(label string, share *pb.LabelShare) option {
	return func(q *pb.Queue) { q.LabelShares = map[string]*pb.LabelShare{label: share} }
}

func onLabel(label string, count uint64) *pb.Ask {
	return &pb.Ask{Id: "on-" + label, Count: count, Resources: gb(1).Proto(), NodeLabel: &label}
}

// The example of Hadoop's NodeLabel.md.
func TestEachPartitionIsSharedByItself(t *testing.T) {
	half := labelShare("GPU", &pb.LabelShare{Guarantee: percent(50)})
	c := gbNodes(t, 5, 24).configure(hadoopCapacity(), tree{"engineering": {capacity(33), half}, "marketing": {capacity(34), half}, "sales": {capacity(33)}})
	c.Partition(&pb.NodeLabel{Name: "GPU"}, "n5")
	wantMiB(t, c, guaranteed, map[string]int64{"engineering": 32440, "marketing": 33423, "sales": 32440})
	for name, want := range map[string]int64{"engineering": 12, "marketing": 12, "sales": 0} {
		if got := new(scheduler.Memo).SharesOf(c.State, "GPU")[path(name)].Guarantee; !got.Equal(size(want<<10, want)) {
			t.Errorf("%s is guaranteed %s of GPU, want %d GiB and vcores", name, got, want)
		}
	}
	both, other := c.asking("engineering", onLabel("GPU", 99), onLabel("", 8)), c.asking("marketing", onLabel("GPU", 99))
	c.settle()
	c.wantSpread(both, spread{"n1": 2, "n2": 2, "n3": 2, "n4": 2, "n5": 12})
	c.wantSpread(other, spread{"n5": 12})
}

func TestALimitOfAPartitionIsNamedAsItsOwn(t *testing.T) {
	c := gbNodes(t, 2, 10).configure(hadoopCapacity(), tree{"a": {capacity(100), labelShare("gpu", &pb.LabelShare{Guarantee: percent(100), Maximum: percent(30)})}})
	c.Partition(&pb.NodeLabel{Name: "gpu"}, "n2")
	app := c.asking("a", onLabel("gpu", 5))
	c.settle()
	c.wantWait(app, 2, scheduler.QueueMaximum, "on the nodes with the label gpu, queue root.a holds 3GiB, and its maximum is 3GiB; "+
		"to change that, see yarn.scheduler.capacity.root.a.accessible-node-labels.gpu.maximum-capacity")
	c.Partition(nil, "n2")
	c.wantWait(app, 2, scheduler.NoMatch, "(without the label gpu: 2)")
}

func TestRunningApplicationsAreCountedAcrossPartitions(t *testing.T) {
	c := gbNodes(t, 2, 10).configure(own(pb.Policy_POLICY_FAIR), tree{"a": {maxRunning(1)}})
	c.Partition(&pb.NodeLabel{Name: "gpu"}, "n2")
	c.asking("a", onLabel("gpu", 1))
	c.asking("a", onLabel("", 1))
	if c.settle(); c.QueueLoad("root.a").Containers != 1 {
		t.Fatalf("%d applications run, want 1", c.QueueLoad("root.a").Containers)
	}
}

func TestAMasterHasALabelOfItsOwn(t *testing.T) {
	c := newCluster(t, 8, 8, 8)
	c.Partition(&pb.NodeLabel{Name: "gpu"}, "n1")
	c.Partition(&pb.NodeLabel{Name: "stable"}, "n3")
	s := job(1, 8)
	s.NodeLabel, s.MasterNodeLabel = new("gpu"), new("stable")
	app := c.Submit(s)
	c.wantPlaced("1 on n3")
	c.Register(app)
	c.ask(app, 8, 2)
	c.wantPlaced("1/work on n1")
}

func TestASharedLabelLendsIdleRoomToTasksAndTakesItBack(t *testing.T) {
	for _, policy := range policies {
		c := gbNodes(t, 3, 4).configure(preempting(own(policy)), tree{"a": nil, "b": nil})
		c.Partition(&pb.NodeLabel{Name: "ssd", Shared: true}, "n2")
		c.Partition(&pb.NodeLabel{Name: "gpu"}, "n3")
		first := c.asking("a", onLabel("", 3))
		c.settle()
		c.wantSpread(first, spread{"n1": 3})

		c.Commit(first, onLabel("", 99))
		c.settle()
		c.wantSpread(first, spread{"n1": 4, "n2": 4})
		c.Exit(c.tasks(first)[7], 0)
		master := c.master("a", "u", gb(1))
		c.settle()
		c.wantHeld([]ids.App{first, master}, 8, 0)

		owner := c.asking("b", onLabel("ssd", 3))
		c.lead(time.Minute)
		c.wantSpread(owner, spread{"n2": 3})
	}
}
