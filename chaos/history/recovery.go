package history

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/plyard/plyard/chaos/witness"
)

// shortestStall is the gap between two ticks of one master that is worth telling of.
const shortestStall = 4 * witness.TickEvery

// Masters returns the stretches in which each attempt of the canaries was committing, and the stalls
// between them: from one commit of an application to its next, if that was late or a successor's.
func (h *History) Masters() (attempts, stalls []Span) {
	ticks := h.NotesOf(witness.Ticked)
	slices.SortStableFunc(ticks, func(a, b witness.Note) int { return a.At.Compare(b.At) })
	var last witness.Note
	for _, tick := range ticks {
		at, same := tick.At.Sub(h.Began), tick.Job == last.Job
		if same && tick.Count < last.Count {
			continue // A master that was frozen has noted its last commit late.
		}
		if tick.Attempt == last.Attempt && tick.At.Sub(last.At) < shortestStall {
			attempts[len(attempts)-1].To = at
		} else {
			attempts = append(attempts, Span{From: at, To: at, Subject: string(tick.Attempt), Label: string(tick.Node)})
			if same {
				stalls = append(stalls, Span{From: last.At.Sub(h.Began), To: at, Subject: string(tick.Attempt)})
			}
		}
		last = tick
	}
	return attempts, stalls
}

// Longest returns the length of the longest span, or zero.
func Longest(spans []Span) time.Duration {
	if len(spans) == 0 {
		return 0
	}
	return slices.MaxFunc(spans, func(a, b Span) int { return cmp.Compare(a.Length(), b.Length()) }).Length()
}

// Cost returns the length of the longest span that the fault may have caused, or zero.
func (f Fault) Cost(spans []Span) time.Duration {
	return Longest(slices.DeleteFunc(slices.Clone(spans), func(s Span) bool { return s.To <= f.Began || s.From >= f.Settled }))
}

// Spell rounds a time to what a person wants to read.
func Spell(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
