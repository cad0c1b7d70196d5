package check

import (
	"time"

	"github.com/plyard/plyard/chaos/history"
)

func recovery(h *history.History, v *Verdict) {
	var healed time.Duration
	for _, fault := range h.Faults {
		healed = max(healed, fault.Healed)
	}
	v.Evidence = "judged " + history.Spell(h.Length-healed) + " after the last fault"
	v.Violations = append(v.Violations, h.Mishaps...)
	for _, left := range h.Leftovers {
		v.violated("left behind: %s", left)
	}
	for _, job := range h.Accepted() {
		if job.Lost != "" {
			continue
		}
		if !job.Final.GetState().Ended() {
			v.violated("%s has not ended", job.App)
		}
		for id, c := range job.Containers {
			if c.GetEnding() == nil {
				v.violated("%s on %s has not ended", id, c.GetNode())
			}
		}
	}
}
