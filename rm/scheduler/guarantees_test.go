package scheduler_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAGuaranteeThatNamesResourcesIsKeptInEach(t *testing.T) {
	gpuAndATenth := only("gpu", 1)
	gpuAndATenth.Others = percent(10).GetOthers()
	for name, test := range map[string]struct {
		tree
		want []int64
	}{
		"memory alone":      {tree{"a": {guarantee(absoluteGB(60))}, "b": nil}, []int64{60, 40}},
		"a GPU and a tenth": {tree{"a": {guarantee(gpuAndATenth)}, "b": {capacity(90)}}, []int64{10, 90}},
	} {
		t.Run(name, func(t *testing.T) {
			// A queue may hold all before the other comes.
			for _, held := range [][2]uint64{{0, 0}, {100, 0}, {0, 100}} {
				d := preempting(own(pb.Policy_POLICY_CAPACITY))
				d.Preemption.DeadZone = 0
				c := nodesOf(t, 1, size(100<<10, 200).With("gpu", 2)).configure(d, test.tree)
				apps := []ids.App{c.holding("a", "u", gb(1), held[0], 1000), c.holding("b", "u", gb(1), held[1], 1000)}
				c.lead(time.Minute)
				c.wantHeld(apps, test.want...)
			}
		})
	}
}

func TestAResourceThatAGuaranteeDoesNotNameFollowsItsMemory(t *testing.T) {
	queues := tree{"a": {guarantee(absoluteGB(60))}, "b": {guarantee(only("gpu", 2))}, "c": {guarantee(weighted(1))}}
	c := nodesOf(t, 1, size(100<<10, 50).With("gpu", 2)).configure(own(pb.Policy_POLICY_CAPACITY), queues)
	shares := scheduler.Shares(c.State)
	if a, b := shares["root.a"].Guarantee, shares["root.b"].Guarantee; !a.Equal(size(60<<10, 30)) || !b.Equal(mib(0).With("gpu", 2)) {
		t.Errorf("a is guaranteed %s and b %s", a, b)
	}
	if a := scheduler.Shares(c.configure(hadoopCapacity(), queues).State)["root.a"].Guarantee; !a.Equal(mib(60 << 10)) {
		t.Errorf("by Hadoop's file a is guaranteed %s", a)
	}
}
