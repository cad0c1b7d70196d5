package metrics

import (
	"cmp"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

// A step is two states, and the records in which they may differ, each once.
type step struct {
	before, after *fsm.State
	apps          map[ids.App]bool
	asks          map[fsm.AskKey]fsm.AskChange
	// containers are as they were last written: the same batch may have pruned them.
	containers map[ids.Container]*fsm.Container
}

func newStep(before, after *fsm.State, changes fsm.Changes) step {
	s := step{before, after, setOf(changes.Apps), make(map[fsm.AskKey]fsm.AskChange, len(changes.Asks)), make(map[ids.Container]*fsm.Container, len(changes.Containers))}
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

func setOf[K comparable](keys []K) map[K]bool {
	set := map[K]bool{}
	for _, key := range keys {
		set[key] = true
	}
	return set
}

// pending returns how many containers an ask waits for. One that does not exist waits for none.
func pending(ask *fsm.Ask) uint64 {
	if ask != nil {
		return ask.Pending()
	}
	return 0
}

// app returns the newest record of an application, which the step may have pruned.
func (s step) app(id ids.App) *fsm.App { return cmp.Or(s.after.App(id), s.before.App(id)) }
