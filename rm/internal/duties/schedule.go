package duties

import (
	"context"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/steps"
)

// batchSize keeps a grant within a log entry even with the longest names.
const batchSize = 800

// schedule makes a pass whenever the state or a node's readiness has changed.
func (l leader) schedule(ctx context.Context) error {
	changes := l.WatchAll()
	defer changes.Close()
	for {
		if err := l.grantAll(ctx); err != nil {
			return err
		}
		select {
		case <-changes.C:
		case <-l.Heard.Changed():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// grantAll commits batches until one is not full. While a full one commits, the next is planned on
// a copy of the state that already has it.
func (l leader) grantAll(ctx context.Context) error {
	planner, state := steps.Planner{Scheduler: l.Scheduler, Ready: l.Heard.Ready, Limit: batchSize}, l.State()
	for batch := planner.Plan(state); batch != nil; state = l.State() {
		crashpoint.Reach("rm.grant.decided")
		committed, planned := make(chan error, 1), &statev1.Command{Operation: batch.GetOperation()}
		go func(cmd *statev1.Command) { committed <- l.decide(ctx, cmd) }(batch)
		batch = planner.PlanAfter(state, l.Stamp(planned))
		if err := <-committed; err != nil {
			return err
		}
		crashpoint.Reach("rm.grant.committed")
	}
	return nil
}
