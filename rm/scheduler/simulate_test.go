package scheduler_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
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

func TestSimulateRefusesADemandPastAQueuesApplications(t *testing.T) {
	c := newCluster(t).configure(own(pb.Policy_POLICY_CAPACITY), tree{"a": {func(q *pb.Queue) { q.MaxApps = new(uint32(1)) }}})
	demand := scheduler.Demand{Queue: "root.a", User: "u", Size: gb(1), Count: 1}
	got, err := scheduler.Simulate(c.State, 1, size(8<<10, 8), []scheduler.Demand{demand, demand})
	want := []scheduler.Outcome{
		{Granted: 1}, {Reason: scheduler.Refused, Message: "queue root.a may have 1 applications and has 1: wait for one to end, or raise its max-apps"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("the error %v and the outcomes (-want +got):\n%s", err, diff)
	}
}
