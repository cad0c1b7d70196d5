package steps

import (
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
)

// A Planner turns a scheduler's passes into commands.
type Planner struct {
	Scheduler scheduler.Scheduler
	Ready     func(ids.Node) bool
	// Limit is the most placements in one command.
	Limit int
}

// Plan returns the next batch of grants, or nil if there is nothing to grant.
func (p Planner) Plan(state *fsm.State) *statev1.Command {
	placements := p.Scheduler.Schedule(scheduler.Input{State: state, Ready: p.Ready, Limit: p.Limit}).Placements
	if len(placements) == 0 {
		return nil
	}
	return &statev1.Command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Placements: placements}}}
}

// PlanAfter returns the batch that follows a stamped one, which is still being committed. It is nil
// unless that one is full.
func (p Planner) PlanAfter(state *fsm.State, batch *statev1.Command) *statev1.Command {
	if len(batch.GetGrant().GetPlacements()) < p.Limit {
		return nil
	}
	ahead := state.Clone()
	if ahead.Apply(state.Index()+1, batch.GetTerm(), batch) != nil {
		return nil
	}
	return p.Plan(ahead)
}
