package metrics

import (
	"cmp"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

// A step is two states, and the records in which they may differ, each once.
type step struct {
	before, after *fsm.State
	apps          map[ids.App]appChange
	asks          map[fsm.AskKey]fsm.AskChange
	// containers are as they were last written: the same batch may have pruned them.
	containers map[ids.Container]*fsm.Container
}

func newStep(before, after *fsm.State, changes fsm.Changes) step {
	s := step{before, after, map[ids.App]appChange{}, make(map[fsm.AskKey]fsm.AskChange, len(changes.Asks)), make(map[ids.Container]*fsm.Container, len(changes.Containers))}
	for _, id := range changes.Apps {
		if _, repeated := s.apps[id]; !repeated {
			s.apps[id] = appChange{before.App(id), after.App(id)}
		}
	}
	for _, change := range changes.Asks {
		if first, repeated := s.asks[change.AskKey]; repeated {
			change.Was = first.Was
		}
		s.asks[change.AskKey] = change
	}
	for _, c := range changes.Containers {
		s.containers[c.ID] = c
	}
	return s
}

// pending returns how many containers an ask waits for. One that does not exist waits for none.
func pending(ask *fsm.Ask) uint64 {
	if ask != nil {
		return ask.Pending()
	}
	return 0
}

// An appChange has nil for a side on which there is no record.
type appChange struct{ was, is *fsm.App }

func (c appChange) newest() *fsm.App { return cmp.Or(c.is, c.was) }
