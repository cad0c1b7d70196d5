package duties

import (
	"context"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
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
	state := l.State()
	for batch := l.plan(state); len(batch) > 0; state = l.State() {
		crashpoint.Reach("rm.grant.decided")
		committed := make(chan error, 1)
		go func(cmd *statev1.Command) { committed <- l.decide(ctx, cmd) }(grant(batch))
		batch = l.planAfter(state, batch)
		if err := <-committed; err != nil {
			return err
		}
		crashpoint.Reach("rm.grant.committed")
	}
	return nil
}

func (l leader) plan(state *fsm.State) []*statev1.Placement {
	return l.Scheduler.Schedule(scheduler.Input{State: state, Ready: l.Heard.Ready, Limit: batchSize}).Placements
}

func (l leader) planAfter(state *fsm.State, batch []*statev1.Placement) []*statev1.Placement {
	if len(batch) < batchSize {
		return nil
	}
	ahead, cmd := state.Clone(), l.Stamp(grant(batch))
	if ahead.Apply(state.Index()+1, cmd.GetTerm(), cmd) != nil {
		return nil
	}
	return l.plan(ahead)
}

func grant(batch []*statev1.Placement) *statev1.Command {
	return &statev1.Command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Placements: batch}}}
}
