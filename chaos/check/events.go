package check

import (
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/ids"
)

// events relies on their numbering: from 1, with no gaps. So the nth that an application handles is
// event n, and a note that was lost with its master hides nothing.
func events(h *history.History, v *Verdict) {
	type event struct {
		app      ids.App
		sequence uint64
	}
	handled := h.NotesOf(witness.Handled)
	v.Evidence = Count(len(handled), "event")
	for e, notes := range groupBy(handled, func(n witness.Note) event { return event{n.Attempt.App(), n.Sequence} }) {
		if len(notes) > 1 {
			v.violated("%s handled event %d %d times", e.app, e.sequence, len(notes))
		} else if notes[0].Count != e.sequence {
			v.violated("%s had handled %s before event %d", e.app, Count(int(notes[0].Count-1), "event"), e.sequence)
		}
	}
}
