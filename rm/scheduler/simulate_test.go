package scheduler_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/limits"
)

func TestSimulateSaysWhatEachDemandGetsAndWhyNoMore(t *testing.T) {
	c := newCluster(t).configure(hadoopCapacity(), prodAndDev())
	got, err := scheduler.Simulate(c.State, 1000, size(100<<10, 1), []scheduler.Demand{
		{Queue: "root.dev.eng", User: "u", Size: mib(1000), Count: limits.PendingContainers},
		{Queue: "root.dev", User: "u", Size: gb(1), Count: 1},
		{Queue: "root.prod", User: "u", Size: gb(101), Count: 1},
		{Queue: "root.prod", User: "u", Size: gb(1), Count: 2},
	})
	want := []scheduler.Outcome{
		{Granted: 30_001, Reason: scheduler.UserLimit, Setting: "yarn.scheduler.capacity.root.dev.eng.user-limit-factor"},
		{Reason: scheduler.Refused}, {Reason: scheduler.TooLarge}, {Granted: 2},
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(scheduler.Outcome{}, "Message")); diff != "" || err != nil {
		t.Errorf("the error %v and the outcomes (-want +got):\n%s", err, diff)
	}
}
