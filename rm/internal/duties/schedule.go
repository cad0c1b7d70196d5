package duties

import (
	"context"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
)

// batchSize keeps a grant within a log entry even with the longest names.
const batchSize = 800

// A granter is the one goroutine that gives room and takes it back, so neither decides behind the
// other's back.
type granter struct {
	leader
	memo      scheduler.Memo
	preemptor scheduler.Preemptor
}

// schedule makes a pass whenever the state or a node's readiness has changed, or a wait is over.
func (l leader) schedule(ctx context.Context) error {
	g, changes := &granter{leader: l}, l.WatchAll()
	defer changes.Close()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		waitOver, err := g.grantAll(ctx)
		if err != nil {
			return err
		}
		nextRound, err := g.preempt(ctx)
		if err != nil {
			return err
		}
		if alarm.Stop(); waitOver != 0 && (nextRound == 0 || waitOver < nextRound) {
			alarm.Reset(waitOver - l.Now().Clock)
		} else if nextRound != 0 {
			alarm.Reset(nextRound - l.Now().Clock)
		}
		select {
		case <-changes.C:
		case <-l.Heard.Changed():
		case <-alarm.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// grantAll commits batches until one is not full. While a full one commits, the next is planned on
// a copy of the state that already has it.
func (g *granter) grantAll(ctx context.Context) (wake time.Duration, err error) {
	state := g.State()
	plan := g.Scheduler.Schedule(g.input(state))
	for ; plan.Command() != nil; state = g.State() {
		crashpoint.Reach("rm.grant.decided")
		committed := make(chan error, 1)
		go func(cmd *statev1.Command) { committed <- g.decide(ctx, cmd) }(plan.Command())
		plan = g.planAfter(state, plan)
		if err := <-committed; err != nil {
			return 0, err
		}
		crashpoint.Reach("rm.grant.committed")
	}
	return plan.Wake, nil
}

func (g *granter) input(state *fsm.State) scheduler.Input {
	return scheduler.Input{State: state, Ready: g.Heard.Ready, Now: g.Now().Clock, Limit: batchSize, Memo: &g.memo}
}

func (g *granter) planAfter(state *fsm.State, plan scheduler.Plan) scheduler.Plan {
	if len(plan.Placements) < batchSize {
		return scheduler.Plan{}
	}
	ahead, cmd := state.Clone(), g.Stamp(plan.Command())
	if ahead.Apply(state.Index()+1, cmd.GetTerm(), cmd) != nil {
		return scheduler.Plan{}
	}
	return g.Scheduler.Schedule(g.input(ahead))
}

// preempt commits a round's claims, if a round is due.
func (g *granter) preempt(ctx context.Context) (wake time.Duration, err error) {
	plan := g.preemptor.Step(g.input(g.State()))
	if len(plan.Observed) > 0 {
		g.Logger.Info("containers would be preempted, but preemption only observes", "claims", len(plan.Observed), "firstFor", plan.Observed[0].GetApp())
	}
	if plan.Command() == nil {
		return plan.Wake, nil
	}
	if err := g.decide(ctx, plan.Command()); err != nil {
		return 0, err
	}
	g.Logger.Info("containers are to be preempted", "claims", len(plan.Reservations), "firstFor", plan.Reservations[0].GetApp())
	return plan.Wake, nil
}
