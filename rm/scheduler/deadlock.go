package scheduler

import (
	"maps"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A deadlock is a standoff between gangs that costs work to end: their applications hold tasks, or
// have masters that cannot be replaced. Nobody knows whether a task waits for its application's gang
// or will end by itself, so one counts as waiting only if it has run, and the gang has waited, for the
// whole of a timeout.

// forDeadlock returns the remedies that fail no application, and then those that may.
func (b *batch) forDeadlock() []remedy {
	timeout := b.State.Scheduling().GetDeadlockTimeout()
	if timeout == nil {
		return nil
	}
	s := newStandoff(b, max(timeout.AsDuration(), 0), 0)
	for w := range b.demands {
		switch due := w.d.waitingSince() + s.lasting; {
		case !w.d.gang || w.d.unmet:
		case due > b.Now:
			b.wakeAt(due)
		default:
			s.waits[w.d.app.ID] = append(s.waits[w.d.app.ID], w)
		}
	}
	if len(s.waits) < 2 {
		return nil
	}
	b.wakeAt(b.Now + standoffInterval)
	for app := range s.waits {
		for c := range b.State.LiveContainers(app) {
			if c.Stop == pb.Cause_CAUSE_UNSPECIFIED && (c.Master || c.Granted.Clock <= b.Now-s.lasting) {
				s.stuck[c.ID], s.held = true, append(s.held, c)
			}
		}
	}
	s.narrow()
	claimants := s.entangled()
	return slices.Concat(s.remedies(claimants, false), s.remedies(claimants, true))
}

// entangled drops the applications that wait for something else than the others' room, and returns the
// gangs of the rest. Each of those waits for another, so some wait in a circle.
func (s *standoff) entangled() (gangs []placed) {
	for before := -1; before != len(s.held); {
		fates, held := maps.Clone(s.stuck), map[ids.App][]*fsm.Container{}
		for _, c := range s.held {
			fates[c.ID], held[c.App] = false, append(held[c.App], c)
		}
		// Most fail the quick test, which overlooks what they hold themselves.
		mayFit, rooms := s.prospects(maps.Clone(fates)), roomCache{}
		fitsAlone := func(w placed) bool {
			set := func(stays bool) {
				for _, c := range held[w.d.app.ID] {
					fates[c.ID] = stays
					delete(rooms, w.nodes.byName[c.Node])
				}
			}
			defer set(false)
			set(true)
			return s.outlook(w, fates).fits(rooms)
		}
		gangs, before = nil, len(s.held)
		circling := map[ids.App]bool{}
		for app := range held {
			for _, w := range s.waits[app] {
				if mayFit(w) && fitsAlone(w) {
					gangs, circling[app] = append(gangs, w), true
				}
			}
		}
		// What the others hold is stuck all the same, but may not be taken.
		s.held = slices.DeleteFunc(s.held, func(c *fsm.Container) bool { return !circling[c.App] })
	}
	return gangs
}
