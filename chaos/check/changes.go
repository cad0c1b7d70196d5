package check

import (
	"maps"

	"github.com/plyard/plyard/chaos/history"
)

// changes holds each reading of a setting to the changes of it, which one operator made one after
// another. A reading is linearizable, so it shows the last change that was answered before it began, or
// one that began before it ended. And it shows that one on every node, since a change names them all.
func changes(h *history.History, v *Verdict) {
	v.Evidence = Count(len(h.Changes), "change") + ", " + Count(len(h.Readings), "reading")
	for _, change := range h.Changes {
		if change.Failure != "" {
			v.violated("a change of the %s failed: %s", change.Subject, change.Failure)
		}
	}
	made := groupBy(h.Changes, func(c history.Change) string { return c.Subject })
	for _, reading := range h.Readings {
		explained, last := false, history.Change{}
		for _, change := range made[reading.Subject] {
			if change.Answered && change.To < reading.From {
				explained, last = false, change
			}
			explained = explained || change.From <= reading.To && maps.Equal(change.Values, reading.Values)
		}
		if !explained {
			v.violated("at %.3f s the %s were %v, after a change to %v was answered at %.3f s",
				reading.To.Seconds(), reading.Subject, reading.Values, last.Values, last.To.Seconds())
		}
	}
}
