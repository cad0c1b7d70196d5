package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rm/scheduler/audit"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Under random trees, policies, changes and faults: no decision breaks a rule, no room idles, the
// memo changes no plan, and once the limits are lifted every job succeeds.
func TestNoTreeOfQueuesIsServedAgainstItsRules(t *testing.T) {
	forEachWorkload(t, func(w *workload) {
		w.AddNode("large", size(20+w.random.Int64N(20), 8))
		w.configure(w.drawDialect(), w.drawTree(true))
		for range 40 {
			apps := slices.Collect(w.LiveApps())
			switch n := w.random.IntN(40); {
			case n == 0:
				w.configure(w.drawDialect(), w.drawTree(true))
			case n == 1:
				w.failOver()
			case n < 4 && len(apps) > 0:
				w.Move(pick(w, apps...).ID, path(pick(w, leaves...)))
			case n < 10:
				w.fail()
			case n < 24:
				w.submitAnywhere()
			}
			w.leadUnderAudit()
			w.Wait(time.Second)
			w.getOn(8)
		}
		clear(w.away)
		for n := range w.Clone().Nodes() {
			w.AddNode(n.Name, n.Capacity)
		}
		w.configure(own(w.Scheduling().GetPolicy()), w.drawTree(false))
		w.runUntil(func() bool { return len(slices.Collect(w.LiveApps())) == 0 })
	})
}

func pick[T any](w *workload, items ...T) T { return items[w.random.IntN(len(items))] }

// leaves are those that every tree has, among others, so that no application loses its queue.
var leaves = []string{"default", "a.x", "a.y", "b.x", "b.deep.x", "b.deep.y"}

func (w *workload) submitAnywhere() {
	master, task := w.size(2), w.size(pick[int64](w, 2, 4, 12))
	s := w.shellJob(master, task, w.random.Int32N(2))
	if s != nil {
		s.Queue, s.GetShell().Tasks = string(path(pick(w, leaves...))), 1+w.random.Uint32N(16)
		s.GetShell().PreferredNodes = pick(w, nil, nil, []string{"n0"})
		w.SubmitAs(pick[ids.User](w, "u", "v", "w"), s)
	}
}

func (w *workload) drawDialect() dialect {
	d := own(pick(w, pb.Policy_POLICY_CAPACITY, pb.Policy_POLICY_CAPACITY, pb.Policy_POLICY_FAIR, pb.Policy_POLICY_FAIR, pb.Policy_POLICY_FIFO))
	d.Dialect = pick(w, pb.Dialect_DIALECT_UNSPECIFIED, pb.Dialect_DIALECT_CAPACITY_XML)
	d.MastersPass = d.Dialect != pb.Dialect_DIALECT_UNSPECIFIED
	d.MinContainer, d.MaxRunningAppsPerUser = mib(w.random.Int64N(2)).Proto(), pick(w, nil, nil, new(uint32(2)))
	d.Locality = pick(w, nil, &pb.Locality{NodeDelay: new(uint32(3)), NodeThreshold: new(0.5), RackResets: true})
	p := d.Preemption
	p.Enabled, p.WaitBeforeKill, p.Interval = w.random.IntN(4) > 0, durationpb.New(2*time.Second), durationpb.New(time.Second)
	p.MaxPerRound, p.TerminationFactor, p.UtilizationThreshold = pick(w, 0.1, 1), pick(w, 0.2, 1), pick(w, 0, 0.8)
	p.BalanceWaitBeforeKill = pick(w, nil, durationpb.New(time.Second))
	return d
}

func (w *workload) drawTree(limited bool) tree {
	t := tree{}
	for _, name := range slices.Concat([]string{"", "a", "b", "b.deep", fmt.Sprint("idle", w.random.IntN(3))}, leaves) {
		orderings := []pb.Ordering{pb.Ordering_ORDERING_FAIR, pb.Ordering_ORDERING_DRF, pb.Ordering_ORDERING_PRIORITY_UTILIZATION}
		if slices.Contains(leaves, name) {
			orderings[2] = pb.Ordering_ORDERING_FIFO
		}
		t[name] = []option{
			guarantee(pick(w, nil, percent(20), percent(50), weighted(1), weighted(3), only(resources.Memory, 8), &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Absolute{Absolute: 5}}})),
			weight(pick(w, 0, 0.5, 1, 1, 3)), minimum(size(pick[int64](w, 0, 0, 10), pick[int64](w, 0, 0, 2))), ordering(pick(w, orderings...)),
			fairShareTimeout(time.Second, pick(w, 0.5, 1)),
		}
		priority, sizeBased := w.random.Int32N(2), w.random.IntN(4) == 0
		t[name] = append(t[name], func(q *pb.Queue) {
			q.Priority, q.SizeBasedWeight, q.MinimumTimeout = priority, sizeBased, durationpb.New(0)
		})
		for _, limit := range []option{
			maximum(percent(pick(w, 30.0, 75))), factor(pick(w, 1.0, 2.5)), userPercent(pick(w, 25.0, 50)), masterShare(pick(w, 0.1, 1)), maxRunning(pick[uint32](w, 1, 3)),
			func(q *pb.Queue) { q.UserWeights = map[string]float64{"u": 0.5, "v": 2} }, func(q *pb.Queue) { q.PreemptionDisabled = true },
		} {
			if limited && w.random.IntN(5) == 0 {
				t[name] = append(t[name], limit)
			}
		}
	}
	return t
}

// leadUnderAudit commits passes until one has nothing to do, and then a round of preemption.
func (w *workload) leadUnderAudit() {
	for passes := 0; ; passes++ {
		fresh := w.input()
		fresh.Memo = nil
		if apps := slices.Collect(w.LiveApps()); len(apps) > 0 {
			fresh.Explain = pick(w, apps...).ID
		}
		plan := w.plan(fresh.Explain)
		if want := (scheduler.Configured{}).Schedule(fresh); fmt.Sprint(want) != fmt.Sprint(plan) {
			w.T.Fatalf("pass %d with a memo (-without +with):\n%s", passes, cmp.Diff(want, plan, protocmp.Transform()))
		}
		if passes > 300 {
			w.T.Fatalf("the passes never end, and the latest plans %v:%s", plan.Command(), w.story())
		}
		if !w.commitUnderAudit(plan) {
			break
		}
	}
	w.require(audit.Idle(w.State, w.ready, 0))
	w.commitUnderAudit(w.preemptor.Step(w.input()))
}

func (w *workload) commitUnderAudit(plan scheduler.Plan) bool {
	cmd := plan.Command()
	if cmd != nil {
		w.require(audit.Grant(w.State, cmd.GetGrant()))
		w.Do(cmd)
	}
	return cmd != nil
}

func (w *workload) require(violations []string) {
	if len(violations) > 0 {
		w.T.Fatalf("%q\nunder %v\nwith the reservations %d:%s", violations, w.QueueConfig().GetScheduling(), len(slices.Collect(w.Reservations())), w.story())
	}
}
