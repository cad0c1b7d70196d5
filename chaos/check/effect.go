package check

import (
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
)

// effect keeps a drill that tested nothing from passing.
func effect(h *history.History, v *Verdict) {
	faults, done := len(h.Struck()), len(h.NotesOf(witness.Ended))
	v.Evidence = Count(faults, "fault") + ", " + Count(done, "task") + " done"
	if faults == 0 {
		v.violated("no fault took effect")
	}
	if done == 0 {
		v.violated("no task ran to its end")
	}
}
