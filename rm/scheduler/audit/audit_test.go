package audit_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler/audit"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var mib = fsmtest.MiB

type change = func(*pb.Scheduling, *pb.Queue)

// newCluster returns a node of 100 MiB, a running application that asks for tasks of 10, and another
// whose master of 40 waits.
func newCluster(t *testing.T, set change) (c *fsmtest.Cluster, running, waiting ids.App) {
	c, config := fsmtest.New(t), fsm.DefaultQueues()
	config.Scheduling.MinContainer, config.Scheduling.ContainerStep = nil, nil
	set(config.GetScheduling(), config.GetQueues()[1])
	c.SetQueues(config)
	c.AddNode("n1", mib(100))
	running = c.Run(&pb.Submission{MasterResources: mib(10).Proto()}, "n1")
	c.Commit(running, &pb.Ask{Id: "work", Resources: mib(10).Proto(), Count: 100, PreferredNodes: []string{"gone"}})
	return c, running, c.Submit(&pb.Submission{MasterResources: mib(40).Proto()})
}

func wantViolation(t *testing.T, violations []string, words string) {
	t.Helper()
	if words == "" && len(violations) > 0 || !strings.Contains(strings.Join(violations, "\n"), words) {
		t.Errorf("got the violations %q, want one that says %q", violations, words)
	}
}

func asItIs(*pb.Scheduling, *pb.Queue) {}

func atMostHalf(_ *pb.Scheduling, q *pb.Queue) {
	q.Maximum = &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Percent{Percent: 50}}}
}

func TestGrantFindsTheFirstTaskThatIsOneTooMany(t *testing.T) {
	for words, test := range map[string]struct {
		change
		allowed int
	}{
		"the state does not accept":   {asItIs, 9},
		"its maximum of memory is 50": {atMostHalf, 4},
		"the limit is 0.3000":         {func(_ *pb.Scheduling, q *pb.Queue) { q.UserLimitFactor = new(0.3) }, 3},
	} {
		c, app, _ := newCluster(t, test.change)
		tasks := func(n int) *statev1.Grant {
			return &statev1.Grant{Placements: slices.Repeat([]*statev1.Placement{{App: string(app), Ask: "work", Node: "n1"}}, n)}
		}
		wantViolation(t, audit.Grant(c.State, tasks(test.allowed)), "")
		wantViolation(t, audit.Grant(c.State, tasks(test.allowed+1)), words)
	}
}

func TestGrantFindsAMasterThatShouldHaveWaited(t *testing.T) {
	for words, set := range map[string]change{
		"":                            asItIs,
		"may hold 49 of memory":       func(_ *pb.Scheduling, q *pb.Queue) { q.MasterShare = new(0.49) },
		"may hold 41 of memory":       func(s *pb.Scheduling, q *pb.Queue) { s.Policy, q.MasterShare = pb.Policy_POLICY_FAIR, new(0.4) },
		"root.default may run only 1": func(_ *pb.Scheduling, q *pb.Queue) { q.MaxRunningApps = new(uint32(1)) },
		"tester may run only 1":       func(s *pb.Scheduling, _ *pb.Queue) { s.MaxRunningAppsPerUser = new(uint32(1)) },
	} {
		c, _, app := newCluster(t, set)
		wantViolation(t, audit.Grant(c.State, &statev1.Grant{Placements: []*statev1.Placement{{App: string(app), Node: "n1"}}}), words)
	}
}

func TestGrantFindsAVictimThatShouldHaveBeenLeftAlone(t *testing.T) {
	for words, set := range map[string]change{
		"":                         func(s *pb.Scheduling, _ *pb.Queue) { s.Preemption.Enabled = true },
		"preemption is off":        asItIs,
		"disabled in root.default": func(s *pb.Scheduling, q *pb.Queue) { s.Preemption.Enabled, q.PreemptionDisabled = true, true },
	} {
		c, victim, app := newCluster(t, set)
		claim := &statev1.Reserve{App: string(app), Node: "n1", Victims: []string{string(c.Attempt(victim).Container)}}
		wantViolation(t, audit.Grant(c.State, &statev1.Grant{Reservations: []*statev1.Reserve{claim}}), words)
	}
}

func TestIdleFindsRoomThatNothingExcuses(t *testing.T) {
	ready := func(ids.Node) bool { return true }
	c, running, waiting := newCluster(t, asItIs)
	wantViolation(t, audit.Idle(c.State, ready, 0), "the master of "+string(waiting))
	wantViolation(t, audit.Idle(c.State, ready, 0), `ask "work" of `+string(running))
	wantViolation(t, audit.Idle(c.State, func(ids.Node) bool { return false }, 0), "")
	c.Grant(slices.Repeat([]*statev1.Placement{{App: string(running), Ask: "work", Node: "n1"}}, 6)...)
	wantViolation(t, audit.Idle(c.State, ready, 0), "") // The master collects room.

	c, _, _ = newCluster(t, func(s *pb.Scheduling, q *pb.Queue) {
		s.Locality.NodeDelay, q.MaxRunningApps = new(uint32(40)), new(uint32(1))
	})
	wantViolation(t, audit.Idle(c.State, ready, time.Second), "")
	wantViolation(t, audit.Idle(c.State, ready, time.Minute), "n1 has 90MiB")
}

func TestIdleExpectsATaskToBorrowUnlessRoomIsClaimedForIt(t *testing.T) {
	ready := func(ids.Node) bool { return true }
	c, victim, app := newCluster(t, asItIs)
	c.Grant(&statev1.Placement{App: string(app), Node: "n1"})
	c.Grant(slices.Repeat([]*statev1.Placement{{App: string(victim), Ask: "work", Node: "n1"}}, 5)...)
	c.Commit(victim, &pb.Ask{Id: "work", Resources: mib(10).Proto(), Count: 5})
	c.Register(app)
	c.Commit(app, &pb.Ask{Id: "work", Resources: mib(10).Proto(), Count: 1})
	c.AddNode("n2", mib(100))
	c.Partition(&pb.NodeLabel{Name: "ssd", Shared: true}, "n2")
	wantViolation(t, audit.Idle(c.State, ready, 0), "n2 has 100MiB")

	claim := &statev1.Reserve{App: string(app), Ask: "work", Node: "n1", Victims: []string{string(c.Attempt(victim).ID.Container(2))}}
	c.Do(&statev1.Command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Reservations: []*statev1.Reserve{claim}}}})
	wantViolation(t, audit.Idle(c.State, ready, 0), "")
	c.Commit(app, &pb.Ask{Id: "work", Resources: mib(10).Proto(), Count: 2})
	wantViolation(t, audit.Idle(c.State, ready, 0), "n2 has 100MiB")
}

func TestCommitCountsOnlyWhatTheStateTakes(t *testing.T) {
	c, app, _ := newCluster(t, asItIs)
	c.AddNode("n2", mib(100))
	c.Attribute("n1", "jdk", "17")
	c.Commit(app, &pb.Ask{Id: "peers", Resources: mib(10).Proto(), Count: 2, Gang: true, Constraint: "jdk=17"})
	on := func(ask, node string) *statev1.Placement {
		return &statev1.Placement{App: string(app), Ask: ask, Node: node}
	}
	for name, test := range map[string]struct {
		placements []*statev1.Placement
		want       audit.Tally
	}{
		"a gang between tasks":              {[]*statev1.Placement{on("work", "n2"), on("peers", "n1"), on("peers", "n1"), on("work", "n1")}, audit.Tally{Containers: 4, Bound: 2, InGangs: 2}},
		"half of a gang":                    {[]*statev1.Placement{on("peers", "n1"), on("work", "n1")}, audit.Tally{Containers: 1}},
		"a gang on a node that has changed": {[]*statev1.Placement{on("peers", "n1"), on("peers", "n2")}, audit.Tally{}},
		"what is gone":                      {[]*statev1.Placement{on("work", "n3"), on("gone", "n1"), {App: "gone", Node: "n1"}}, audit.Tally{}},
	} {
		var got audit.Tally
		if wantViolation(t, audit.Commit(c.State, &statev1.Grant{Placements: test.placements}, &got), ""); got != test.want {
			t.Errorf("of %s it counts %+v, want %+v", name, got, test.want)
		}
	}
}
