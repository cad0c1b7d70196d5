package metrics

import (
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
)

// waits knows since when each container that is asked for has been, which the state does not record.
// A master may keep raising one ask's count, so each raise is timed apart, and grants go oldest first.
type waits struct {
	began time.Duration // stands in for the time of what was asked of earlier leaders
	// open has the asks of which plain would be wrong.
	open map[fsm.AskKey][]raise
}

type raise struct {
	count uint64
	at    time.Duration
}

// keptRaises bounds an ask's list. Further raises are timed as the last one that it holds.
const keptRaises = 64

func newWaits(now time.Duration) *waits { return &waits{began: now, open: map[fsm.AskKey][]raise{}} }

// plain is the one raise of most asks, which their records tell.
func (w *waits) plain(ask *fsm.Ask) raise {
	return raise{ask.Pending(), max(ask.WaitingSince, w.began)}
}

// follow takes in one write to an ask, and reports how long each container waited that it granted.
func (w *waits) follow(change fsm.AskChange, now time.Duration, waited func(time.Duration)) {
	was, is := change.Was, change.Is
	if was == nil {
		return
	}
	key := fsm.AskKey{App: was.App, ID: was.ID}
	known := w.open[key]
	if delete(w.open, key); is == nil || was.Pending() == 0 {
		return
	}
	raises, granted := append(make([]raise, 0, 2), known...), is.Granted-was.Granted
	if known == nil {
		raises = append(raises, w.plain(was))
	}
	raises = resize(raises, was.Pending(), is.Pending()+granted, now)
	for range granted {
		waited(max(now-raises[0].at, 0))
		if raises[0].count--; raises[0].count == 0 {
			raises = raises[1:]
		}
	}
	if len(raises) > 1 || len(raises) == 1 && raises[0] != w.plain(is) {
		w.open[key] = slices.Clone(raises)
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
