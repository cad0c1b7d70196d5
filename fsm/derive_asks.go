package fsm

import (
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// A Backlog is the containers that asks wait for.
type Backlog struct{ Containers, MemoryMiB, VCores int64 }

// Plus returns b with another added to it so many times.
func (b Backlog) Plus(part Backlog, times int64) Backlog {
	return Backlog{b.Containers + times*part.Containers, b.MemoryMiB + times*part.MemoryMiB, b.VCores + times*part.VCores}
}

// BacklogOf returns that of one container.
func BacklogOf(size resources.Resources) Backlog { return Backlog{1, size.MemoryMiB, size.VCores} }

func (s *State) putAsks(app ids.App, asks ...*Ask) {
	s.changes.Asks = slices.Grow(s.changes.Asks, len(asks))
	var change tally
	for _, a := range asks {
		s.deriveAsk(s.asks.swap(true, pairOf(app, a.ID), a), a, &change)
	}
	if len(asks) > 0 {
		s.countAsks(app, change)
	}
}

func (s *State) deleteAsk(app ids.App, id ids.Ask) {
	if old := s.asks.swap(false, pairOf(app, id), nil); old != nil {
		var change tally
		s.deriveAsk(old, nil, &change)
		s.countAsks(app, change)
	}
}

func (s *State) countAsks(app ids.App, change tally) {
	s.changes.Apps = append(s.changes.Apps, app)
	s.touch(app, "")
	if now := s.addTally(app, change, in).pending.Containers; now == 0 || now == change.pending.Containers {
		s.fileApp(s.App(app), in)
	}
}

// deriveAsk follows one write, and adds its part of the application's tally to change.
func (s *State) deriveAsk(old, next *Ask, change *tally) {
	// Most writes only count a grant, and leave the ask in its place.
	stays := old.waits() && next.waits() && old.Spec == next.Spec && old.NodeLabel == next.NodeLabel
	derive := func(a *Ask, sign sign) {
		if a != nil {
			change.asks, change.pending = change.asks+int64(sign), change.pending.Plus(BacklogOf(a.Size), int64(sign)*int64(a.Pending()))
		}
		if a.waits() && (!stays || sign == in) {
			s.openAsks.setIf(sign == in, pairOf(a.App, rank(a.Spec.GetPriority(), a.ID)), a)
		}
		if a.waits() && !stays {
			s.wantLabel(a.NodeLabel, sign)
		}
	}
	derive(old, out)
	derive(next, in)
	s.changes.Asks = append(s.changes.Asks, AskChange{old, next})
}

func (a *Ask) waits() bool { return a != nil && a.Pending() > 0 }
