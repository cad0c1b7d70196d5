package duties

import (
	"context"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	cheapLook    = 2 * time.Millisecond
	restsPerLook = 4
	longestRest  = 100 * time.Millisecond
)

// schedule makes a pass whenever the state or a node's readiness has changed, or a wait is over.
func (l leader) schedule(ctx context.Context) error {
	planner, changes := &steps.Planner{Scheduler: l.Scheduler, Ready: l.Heard.Ready, ReadyLog: l.Heard, Limit: steps.Batch}, l.WatchAll()
	defer changes.Close()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		began := time.Now()
		idle, granted, err := l.grantAll(ctx, planner)
		if err != nil {
			return err
		}
		took := time.Since(began)
		round := planner.Preempt(l.State(), idle, l.Now().Clock)
		if err := l.preempt(ctx, round); err != nil {
			return err
		}
		// A look that finds nothing can still be dear: each node that joins moves every application's share.
		if !granted && took > cheapLook {
			wait.For(ctx, min(restsPerLook*took, longestRest))
		}
		if alarm.Stop(); round.Wake != 0 {
			alarm.Reset(round.Wake - l.Now().Clock)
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

// grantAll commits batches until a pass finds nothing to do.
func (l leader) grantAll(ctx context.Context, planner *steps.Planner) (idle scheduler.Plan, granted bool, err error) {
	for {
		plan := planner.Plan(l.State(), l.Now().Clock)
		if plan.Command() == nil {
			return plan, granted, nil
		}
		crashpoint.Reach("rm.grant.decided")
		if err := l.decide(ctx, plan.Command()); err != nil {
			return plan, granted, err
		}
		granted = true
		crashpoint.Reach("rm.grant.committed")
	}
}

func (l leader) preempt(ctx context.Context, round scheduler.Plan) error {
	if len(round.Observed) > 0 {
		l.Logger.Info("containers would be preempted, but preemption only observes", "claims", len(round.Observed), "firstFor", round.Observed[0].GetApp())
	}
	if round.Command() == nil {
		return nil
	}
	crashpoint.Reach("rm.preempt.decided")
	if err := l.decide(ctx, round.Command()); err != nil {
		return err
	}
	crashpoint.Reach("rm.preempt.committed")
	if len(round.Reservations) > 0 {
		l.Logger.Info("containers are to be preempted", "claims", len(round.Reservations), "firstFor", round.Reservations[0].GetApp())
	}
	return nil
}
