package metrics

import (
	"time"

	"github.com/plyard/plyard/fsm"
)

// waits knows since when each container that is asked for has been, which the state does not record.
// A master may keep raising one ask's count, so each raise is timed apart, and grants go oldest first.
type waits struct {
	began time.Duration // stands in for the time of what was asked of earlier leaders
	open  map[fsm.AskKey][]raise
}

type raise struct {
	count uint64
	at    time.Duration
}

// keptRaises bounds an ask's list. Further raises are timed as the last one that it holds.
const keptRaises = 64

func newWaits(now time.Duration) *waits { return &waits{began: now, open: map[fsm.AskKey][]raise{}} }

// follow brings an ask up to date with a step that granted some of its containers, and reports how
// long each of those waited.
func (w *waits) follow(s step, key fsm.AskKey, granted uint64, waited func(time.Duration)) {
	now, was, is := s.after.Now().Clock, pending(s.asks[key].Was), pending(s.asks[key].Is)
	raises, known := w.open[key]
	if !known && was > 0 {
		raises = []raise{{was, w.began}}
	}
	raises = resize(raises, was, is+granted, now)
	for range granted {
		waited(max(now-raises[0].at, 0))
		if raises[0].count--; raises[0].count == 0 {
			raises = raises[1:]
		}
	}
	if w.open[key] = raises; is == 0 {
		delete(w.open, key)
	}
}

// resize changes the sum of the counts at the list's newer end.
func resize(raises []raise, from, to uint64, now time.Duration) []raise {
	switch {
	case to > from && len(raises) < keptRaises:
		raises = append(raises, raise{to - from, now})
	case to > from:
		raises[len(raises)-1].count += to - from
	}
	for from > to {
		last := &raises[len(raises)-1]
		cut := min(last.count, from-to)
		if last.count, from = last.count-cut, from-cut; last.count == 0 {
			raises = raises[:len(raises)-1]
		}
	}
	return raises
}
