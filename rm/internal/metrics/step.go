package metrics

import (
	"cmp"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

// A step is two states, and what was written between them.
type step struct {
	before, after *fsm.State
	apps          map[ids.App]appChange
	asks          []fsm.AskChange
	containers    []fsm.ContainerChange // The same batch may have pruned them.
}

func newStep(before, after *fsm.State, changes fsm.Changes) step {
	s := step{before, after, map[ids.App]appChange{}, changes.Asks, changes.Containers}
	for _, id := range changes.Apps {
		if _, repeated := s.apps[id]; !repeated {
			s.apps[id] = appChange{before.App(id), after.App(id)}
		}
	}
	return s
}

// An appChange has nil for a side on which there is no record.
type appChange struct{ was, is *fsm.App }

func (c appChange) newest() *fsm.App { return cmp.Or(c.is, c.was) }
