package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A standoff is some masters that hold no task, and of which each waits for room that the others hold.
// Passes keep built-in jobs out of one (masters.go), but cannot know what a user's master will ask.
//
// It is ended by a claim for one of the asks, whose victims are the fewest masters that are in its way.
// That is no matter of shares, so it is made whether or not preemption is on. The claim stands until the
// ask is granted, and the victims' successors stay out of its room meanwhile (hold.go). So each such
// claim lets one ask run, and it does not come round again.
type standoff struct {
	*batch
	// stuck says of the master of each application which waits and holds nothing else, whether it is in the standoff.
	stuck   map[ids.Container]bool
	masters []*fsm.Container // of those, the oldest application's first
	waits   map[ids.App][]placed
}

// A placed demand is one with the pass over its partition.
type placed struct {
	*pass
	d *demand
}

const (
	standoffInterval = 2 * time.Second
	// triesPerLook bounds the time that asks can take for which no masters can make room.
	triesPerLook = 16
)

// A lookout looks for standoffs now and then, so that no grant pays for that.
type lookout struct {
	next time.Duration
	// tried is where the last look left off, or those asks would keep the rest from being tried.
	tried int
}

func (l *lookout) step(in Input) Plan {
	now := max(in.Now, in.State.Now().Clock)
	if now < l.next && l.next <= now+standoffInterval {
		return Plan{Wake: l.next}
	}
	l.next = now + standoffInterval
	s, claimants := newStandoff(newBatch(policyOf(in.State), in))
	if len(s.masters) == 0 || len(claimants) == 0 {
		return Plan{}
	}
	s.narrow()
	for range min(len(claimants), triesPerLook) {
		if claims := s.claim(claimants[l.tried%len(claimants)]); len(claims) > 0 {
			l.tried = 0
			return Plan{Reservations: claims, Wake: l.next}
		}
		l.tried = (l.tried + 1) % len(claimants)
	}
	return Plan{Wake: l.next}
}

// newStandoff begins with every master that only waits. It also returns the demands that masters may be
// keeping out, the one with the best right first.
func newStandoff(b *batch) (s *standoff, claimants []placed) {
	s = &standoff{batch: b, stuck: map[ids.Container]bool{}, waits: map[ids.App][]placed{}}
	for _, label := range busyLabels(b.State) {
		p := b.passIn(label)
		for a := range p.asking {
			master := b.State.Container(a.Attempt().Container)
			idle := master != nil && master.Live() && master.Stop == pb.Cause_CAUSE_UNSPECIFIED && b.State.AppLoad(a.ID).Containers == 1
			if idle && !s.stuck[master.ID] {
				s.stuck[master.ID], s.masters = true, append(s.masters, master)
			}
			for i := range a.demands {
				d := &a.demands[i]
				s.waits[a.ID] = append(s.waits[a.ID], placed{p, d})
				if !d.unmet && (d.gang || idle && !p.fitsBesideMasters(d)) {
					claimants = append(claimants, placed{p, d})
				}
			}
		}
	}
	senior := func(a, b *fsm.App) int { return cmp.Or(cmp.Compare(b.Priority(), a.Priority()), a.ID.Compare(b.ID)) }
	slices.SortFunc(s.masters, func(x, y *fsm.Container) int { return senior(b.State.App(x.App), b.State.App(y.App)) })
	slices.SortStableFunc(claimants, func(x, y placed) int { return senior(x.d.app.App, y.d.app.App) })
	return s, claimants
}

func (p *pass) fitsBesideMasters(d *demand) bool {
	return p.firstFitting(p.nodes.indexFor(d.rule), d.needs, inTime, p.nodes.suits(d.rule)) != nil &&
		outlook{pass: p, d: d, since: -1, masters: true}.withinLimits()
}

// narrow drops the masters that waiting will serve. Those end in time, which may serve others.
func (s *standoff) narrow() {
	type shape struct {
		user       *user
		size, rule string
		count      uint64
		since      time.Duration
	}
	for before := -1; before != len(s.masters); {
		fates, served, rooms := maps.Clone(s.stuck), map[shape]bool{}, map[time.Duration]roomCache{-1: {}, s.Now - stuckAfter/2: {}}
		hopeful := func(w placed) bool {
			// One age for all, so that the containers are read once however many wait.
			o := outlook{pass: w.pass, d: w.d, since: -1, fates: fates}
			if w.lastingSince(w.d) >= 0 {
				o.since = s.Now - stuckAfter/2
			}
			count, _ := w.d.atOnce()
			key := shape{w.d.app.user, w.d.size.String(), w.d.key, count, o.since}
			if _, known := served[key]; !known || len(w.d.tags())+len(w.d.spec().GetAvoidNodes()) > 0 {
				served[key] = o.fits(rooms[o.since])
			}
			return served[key]
		}
		before = len(s.masters)
		s.masters = slices.DeleteFunc(s.masters, func(c *fsm.Container) bool {
			s.stuck[c.ID] = !slices.ContainsFunc(s.waits[c.App], hopeful)
			return !s.stuck[c.ID]
		})
	}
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

// claim returns the claims that would let a demand be granted, if nothing else will.
func (s *standoff) claim(w placed) (claims []*statev1.Reserve) {
	// Those without a successor are spared: to take one would fail its application.
	others := slices.DeleteFunc(slices.Clone(s.masters), func(c *fsm.Container) bool {
		return c.App == w.d.app.ID || w.nodes.byName[c.Node] == nil || s.State.App(c.App).Submission.GetMaxAttempts() == 1
	})
	if len(s.masters) == 0 || !w.mayClaim() {
		return nil
	}
	find := s.victimsOnOneNode
	if w.d.gang {
		find = s.victimsForGang
	}
	for _, c := range find(w, others) {
		i := slices.IndexFunc(claims, func(r *statev1.Reserve) bool { return r.GetNode() == string(c.Node) })
		if i < 0 {
			grace := proto.CloneOf(w.settings.GetPreemption().GetWaitBeforeKill())
			i, claims = len(claims), append(claims, &statev1.Reserve{App: string(w.d.app.ID), Ask: string(w.d.askID()), Node: string(c.Node), Grace: grace})
		}
		claims[i].Victims = append(claims[i].Victims, string(c.ID))
	}
	return claims
}

// mayClaim is false while victims are going for a demand, and for a gang while they have for another:
// passes hold the room of one at a time.
func (w placed) mayClaim() bool {
	for r := range w.State.Reservations() {
		d := w.demandFor(r)
		if d != nil && len(r.Victims) > 0 && (d == w.d && len(w.liveVictims(r)) > 0 || d != w.d && d.gang && w.d.gang) {
			return false
		}
	}
	return true
}

// fewest returns those of some masters without which there is enough, and of which none could be spared.
// It spares the first ones first, and returns none if all are too few. set notes whether one stays.
func fewest(masters []*fsm.Container, set func(c *fsm.Container, stays bool), enough func() bool) (victims []*fsm.Container) {
	for _, c := range masters {
		set(c, false)
	}
	if !enough() {
		return nil
	}
	for _, c := range masters {
		if set(c, true); !enough() {
			set(c, false)
			victims = append(victims, c)
		}
	}
	return victims
}

func (s *standoff) victimsForGang(w placed, others []*fsm.Container) []*fsm.Container {
	if (outlook{pass: w.pass, d: w.d, since: w.lastingSince(w.d), fates: s.stuck}).fits(roomCache{}) {
		return nil
	}
	// This is the outlook by which passes will hold back new masters for the gang.
	o, rooms := w.withoutMasters(w.d), roomCache{}
	o.fates = maps.Clone(s.stuck)
	maps.DeleteFunc(o.fates, func(_ ids.Container, stuck bool) bool { return !stuck })
	set := func(c *fsm.Container, stays bool) {
		o.fates[c.ID] = stays
		delete(rooms, w.nodes.byName[c.Node])
	}
	if victims := fewest(others, set, func() bool { return o.fits(rooms) }); len(victims) > 0 {
		return victims[:min(len(victims), claimsPerRound)]
	}
	if own := s.State.Container(w.d.app.Attempt().Container); own != nil && s.stuck[own.ID] && w.misplaced(own) {
		return []*fsm.Container{own}
	}
	return nil
}

// misplaced reports whether a master is in the way of its own gang, and its successor would not be. That
// one is placed with the gang in mind (besideGang), unless the asks end with the attempt.
func (w placed) misplaced(master *fsm.Container) bool {
	a, host := w.d.app, w.nodes.byName[master.Node]
	if host == nil || a.MasterLabel != w.label || a.gang.ask != w.d.ask ||
		a.Submission.GetShell() != nil || a.Submission.GetMaxAttempts() == 1 || a.Submission.GetDiscardContainers() {
		return false
	}
	leaves := w.leaving(&demand{app: a, size: master.Size, needs: w.State.Counted(master.Size)}, w.d, whenEmpty.of)
	return leaves != nil && !leaves(host)
}

// victimsOnOneNode is for a single container, whose claim keeps room on one node and under no maximum.
// So all else in its queues counts as staying.
func (s *standoff) victimsOnOneNode(w placed, others []*fsm.Container) []*fsm.Container {
	if (outlook{pass: w.pass, d: w.d, since: -1, fates: s.stuck}).fits(roomCache{}) {
		return nil
	}
	onNode, allowed := map[ids.Node][]*fsm.Container{}, w.allowedFor(w.d)
	for _, c := range others {
		onNode[c.Node] = append(onNode[c.Node], c)
	}
	for _, youngest := range slices.Backward(others) {
		n, there := w.nodes.byName[youngest.Node], onNode[youngest.Node]
		if delete(onNode, n.name); len(there) == 0 || !w.takesWork(n) || !allowed(n) {
			continue
		}
		o := outlook{pass: w.pass, d: w.d, since: s.Now, fates: map[ids.Container]bool{}}
		enough := func() bool {
			room := n.forTasks
			for _, c := range there {
				if !o.stays(c) {
					room = room.Add(c.Holds())
				}
			}
			return w.d.needs.FitsIn(room) && o.withinLimits()
		}
		if victims := fewest(there, func(c *fsm.Container, stays bool) { o.fates[c.ID] = stays }, enough); len(victims) > 0 {
			return victims
		}
	}
	return nil
}
