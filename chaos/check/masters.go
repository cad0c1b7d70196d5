package check

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/ids"
)

// masters goes by the order of commits, since a frozen master may note its last one at any later time.
func masters(h *history.History, v *Verdict) {
	all := h.NotesOf(witness.Ticked)
	attempts := groupBy(all, func(n witness.Note) ids.Attempt { return n.Attempt })
	v.Evidence = Count(len(all), "commit") + " by " + Count(len(attempts), "master")
	for app, ticks := range groupBy(all, func(n witness.Note) ids.App { return n.Attempt.App() }) {
		slices.SortStableFunc(ticks, func(a, b witness.Note) int { return cmp.Compare(a.Count, b.Count) })
		for i, tick := range ticks[1:] {
			switch before := ticks[i]; {
			case tick.Count == before.Count:
				v.violated("%s: attempts %d and %d both made commit %d", app, before.Attempt.Number(), tick.Attempt.Number(), tick.Count)
			case tick.Attempt.Number() < before.Attempt.Number():
				v.violated("%s: attempt %d committed after attempt %d had", app, tick.Attempt.Number(), before.Attempt.Number())
			}
		}
	}
	for attempt, ticks := range attempts {
		if i := slices.IndexFunc(ticks, func(n witness.Note) bool { return n.Container != ticks[0].Container }); i >= 0 {
			v.violated("%s acted in both %s and %s", attempt, ticks[0].Container, ticks[i].Container)
		}
	}
}
