package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A standoff is some applications of which each waits for room that the others hold. Passes keep
// built-in jobs out of one (masters.go), but cannot know what a user's master will ask. One of masters
// that hold no task is ended at once, and any other after a timeout (deadlock.go).
//
// It is ended by a claim for one of the asks, whose victims are the fewest containers that are in its way.
// That is no matter of shares, so it is made whether or not preemption is on. The claim stands until the
// ask is granted, and the victims' successors stay out of its room meanwhile (hold.go). So each such
// claim lets one ask run, and it does not come round again.
type standoff struct {
	*batch
	// stuck says of each container that may only be waiting, whether it is in the standoff.
	stuck map[ids.Container]bool
	held  []*fsm.Container // those that are, the one to spare first
	waits map[ids.App][]placed
	// Any other container counts as staying from the age of lasting, for a demand that has waited for patience.
	lasting, patience time.Duration
}

func newStandoff(b *batch, lasting, patience time.Duration) *standoff {
	return &standoff{batch: b, stuck: map[ids.Container]bool{}, waits: map[ids.App][]placed{}, lasting: lasting, patience: patience}
}

// A placed demand is one with the pass over its partition.
type placed struct {
	*pass
	d *demand
}

const (
	standoffInterval = 2 * time.Second
	// triesPerLook bounds the time that asks can take for which no room can be made.
	triesPerLook = 16
)

// A lookout looks for standoffs now and then, so that no grant pays for that.
type lookout struct {
	next           time.Duration
	idle, deadlock sweep
}

func (l *lookout) step(in Input) Plan {
	now := max(in.Now, in.State.Now().Clock)
	if now < l.next && l.next <= now+standoffInterval {
		return Plan{Wake: l.next}
	}
	l.next = now + standoffInterval
	b := newBatch(policyOf(in.State), in)
	idle, deadlock := b.forIdleMasters(), b.forDeadlock()
	if len(deadlock) != l.deadlock.among {
		l.deadlock = sweep{among: len(deadlock)} // A newcomer may have a remedy that fails nobody.
	}
	if len(idle)+len(deadlock) == 0 {
		return Plan{Wake: b.plan.Wake}
	}
	claims := l.idle.try(idle)
	if len(claims) == 0 {
		claims = l.deadlock.try(deadlock)
	}
	return Plan{Reservations: claims, Wake: l.next}
}

// A sweep tries remedies in their order, a few at each look, or those that cannot work would keep the
// rest from being tried.
type sweep struct {
	tried, among int
	// partial says that one could not be tried, which might have spared an application.
	partial bool
}

func (s *sweep) try(remedies []remedy) (claims []*statev1.Reserve) {
	for end := min(s.tried+triesPerLook, len(remedies)); s.tried < end && len(claims) == 0; s.tried++ {
		if r := remedies[s.tried]; !r.placed.mayClaim() {
			s.partial = true
		} else if !r.dire || !s.partial {
			claims = r.claims()
		}
	}
	if len(claims) > 0 || s.tried >= len(remedies) {
		s.tried, s.partial = 0, false
	}
	return claims
}

// demands ranges over all that running masters ask for, and the gangs that their successors will find asked.
func (b *batch) demands(yield func(placed) bool) {
	for _, label := range busyLabels(b.State) {
		p := b.passIn(label)
		for _, a := range p.apps {
			if !p.asking[a] && a.gang != nil && !yield(placed{p, a.gang}) {
				return
			}
			for i := range a.demands {
				if p.asking[a] && !yield(placed{p, &a.demands[i]}) {
					return
				}
			}
		}
	}
}

func (w placed) attended() bool { return w.asking[w.d.app] }

// forIdleMasters returns a remedy for each demand that masters which only wait may be keeping out.
func (b *batch) forIdleMasters() []remedy {
	s := newStandoff(b, stuckAfter/2, stuckAfter)
	var claimants []placed
	for w := range b.demands {
		if !w.attended() {
			continue
		}
		a := w.d.app
		master := b.State.Container(a.Attempt().Container)
		idle := master != nil && master.Live() && master.Stop == pb.Cause_CAUSE_UNSPECIFIED && b.State.AppLoad(a.ID).Containers == 1
		if idle && !s.stuck[master.ID] {
			s.stuck[master.ID], s.held = true, append(s.held, master)
		}
		s.waits[a.ID] = append(s.waits[a.ID], w)
		if !w.d.unmet && (w.d.gang || idle && !w.fitsBesideMasters(w.d)) {
			claimants = append(claimants, w)
		}
	}
	if len(s.held) == 0 || len(claimants) == 0 {
		return nil
	}
	s.narrow()
	return s.remedies(claimants, false)
}

// remedies puts first the claimant with the best right.
func (s *standoff) remedies(claimants []placed, dire bool) (remedies []remedy) {
	slices.SortStableFunc(claimants, func(x, y placed) int { return senior(x.d.app.App, y.d.app.App) })
	for _, w := range claimants {
		if w.attended() {
			remedies = append(remedies, remedy{s, w, dire})
		}
	}
	return remedies
}

func senior(a, b *fsm.App) int {
	return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), a.ID.Compare(b.ID))
}

func (p *pass) fitsBesideMasters(d *demand) bool {
	return p.firstFitting(p.nodes.indexFor(d.rule), d.needs, inTime, p.nodes.suits(d.rule)) != nil &&
		outlook{pass: p, d: d, since: -1, masters: true}.withinLimits()
}

// narrow drops the applications that waiting will serve. Those end in time, which may serve others.
func (s *standoff) narrow() {
	for before := -1; before != len(s.held); {
		hopeful, served := s.prospects(maps.Clone(s.stuck)), map[ids.App]bool{}
		before = len(s.held)
		s.held = slices.DeleteFunc(s.held, func(c *fsm.Container) bool {
			if _, known := served[c.App]; !known {
				served[c.App] = slices.ContainsFunc(s.waits[c.App], hopeful)
			}
			s.stuck[c.ID] = !served[c.App]
			return served[c.App]
		})
	}
	spared := func(c *fsm.Container) int { return oneIf(!s.vital(c)) }
	slices.SortFunc(s.held, func(x, y *fsm.Container) int {
		return cmp.Or(spared(x)-spared(y), senior(s.State.App(x.App), s.State.App(y.App)), oneIf(!x.Master)-oneIf(!y.Master), cmp.Compare(x.Index, y.Index), cmp.Compare(x.ID, y.ID))
	})
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// prospects returns the test of the demands that will find room, if some containers have these fates.
// It reads each container once, however many wait.
func (s *standoff) prospects(fates map[ids.Container]bool) func(placed) bool {
	type shape struct {
		user       *user
		size, rule string
		count      uint64
		since      time.Duration
	}
	served, rooms := map[shape]bool{}, map[time.Duration]roomCache{-1: {}, s.Now - s.lasting: {}}
	return func(w placed) bool {
		o := s.outlook(w, fates)
		if len(w.d.tags())+len(w.d.spec().GetAvoidNodes()) > 0 || w.d.countsTags() {
			return o.fits(rooms[o.since]) // No other has quite its shape.
		}
		count, _ := w.d.atOnce()
		key := shape{w.d.app.user, w.d.size.String(), w.d.key, count, o.since}
		if _, known := served[key]; !known {
			served[key] = o.fits(rooms[o.since])
		}
		return served[key]
	}
}

func (s *standoff) outlook(w placed, fates map[ids.Container]bool) outlook {
	o := outlook{pass: w.pass, d: w.d, since: -1, fates: fates}
	if s.Now-w.d.waitingSince() >= s.patience {
		o.since = s.Now - s.lasting
	}
	return o
}

// A roomCache keeps an outlook's room on the nodes.
type roomCache map[*node]resources.Resources

// fits reports whether there will be room for the next grant of the outlook's demand.
func (o outlook) fits(rooms roomCache) bool {
	defer o.withoutPassingTags()()
	next := *o.d
	next.count, _ = o.d.atOnce()
	return o.withinLimits() && o.fitsWhole(&next, o.openFor(o.d), func(n *node) resources.Resources {
		if _, known := rooms[n]; !known {
			rooms[n] = o.room(n)
		}
		return rooms[n]
	})
}
