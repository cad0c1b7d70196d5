package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// A gang is granted whole or not at all, so it holds no room while it waits; its application may (standoff.go).
// Lest small containers take each bit of room as it frees up, one gang at a time in each partition has
// its room kept (hold.go).

// atOnce returns how much of a demand the next grant is for.
func (d *demand) atOnce() (count uint64, size resources.Resources) {
	if d.gang {
		return d.count, d.size.Times(int64(d.count))
	}
	return 1, d.size
}

// A seating finds a node for each container of a gang. It changes nothing but the counts of tags,
// until end is called.
type seating struct {
	*pass
	d       *demand
	allowed func(*node) bool
	seats   []*node
	taken   map[*node]int64
}

func (p *pass) newSeating(d *demand) *seating {
	return &seating{pass: p, d: d, allowed: p.allowedFor(d), taken: map[*node]int64{}}
}

func (s *seating) whole() bool { return uint64(len(s.seats)) == s.d.count }

// fill deals what is still without a seat to some nodes in turn, and reports whether the gang is whole.
func (s *seating) fill(nodes []*node, room func(*node) resources.Resources) bool {
	nodes = slices.Clone(nodes)
	for before := -1; before < len(s.seats) && !s.whole(); {
		before = len(s.seats)
		nodes = slices.DeleteFunc(nodes, func(n *node) bool {
			if s.whole() || !s.d.needs.Times(s.taken[n]+1).FitsIn(room(n)) {
				return true
			}
			if s.allowed(n) {
				s.seats, s.taken[n] = append(s.seats, n), s.taken[n]+1
				s.tagged.add(s.d.app.App, s.d.tags(), n, granted)
			}
			return false
		})
	}
	return s.whole()
}

func (s *seating) end() []*node {
	for _, n := range s.seats {
		s.tagged.add(s.d.app.App, s.d.tags(), n, granted.undone())
	}
	return s.seats
}

// seat returns a node for as many containers of a gang as some room holds.
func (p *pass) seat(d *demand, nodes []*node, room func(*node) resources.Resources) []*node {
	s := p.newSeating(d)
	s.fill(nodes, room)
	return s.end()
}

func (p *pass) fitsWhole(d *demand, nodes []*node, room func(*node) resources.Resources) bool {
	return uint64(len(p.seat(d, nodes, room))) == d.count
}

// seatNow returns a node for each container of a gang, or nil. It takes the nodes that the gang
// prefers if they have room, and does not wait for them.
func (p *pass) seatNow(d *demand) []*node {
	var preferred []*node
	for _, name := range d.spec().GetPreferredNodes() {
		if n := p.nodes.byName[ids.Node(name)]; n.takesWork() {
			preferred = append(preferred, n)
		}
	}
	// As many nodes as containers are enough, unless the gang's own tags rule some of them out.
	for _, few := range []int{int(d.count), math.MaxInt} {
		nodes := p.fitting(p.nodes.indexFor(d.rule), d.needs, now, few, nil)
		s := p.newSeating(d)
		whole := s.fill(preferred, now.of) || s.fill(nodes, now.of)
		if seats := s.end(); whole {
			return seats
		}
		if len(nodes) < few {
			break
		}
	}
	return nil
}

// gangBytes is charged to a batch for each gang. The state tries it on a copy first, which takes as long as placements of this size.
const gangBytes = 1 << 10

// placeGang grants a gang if it can be. One that does not fit the rest of the batch ends it.
func (p *pass) placeGang(d *demand) (refused refusal) {
	if refused = p.limitOn(d); refused.reason != "" {
		return refused
	}
	seats, bytes := p.seatNow(d), gangBytes
	for _, n := range seats {
		bytes += d.bytesOn(n)
	}
	switch {
	case seats == nil:
		return refusal{reason: NoRoom}
	case len(p.plan.Placements) > 0 && !p.hasRoom(len(seats), bytes):
		p.closed = true
	default:
		p.bytes += gangBytes
		for _, n := range seats {
			p.place(d, n, 0) // The state drops a gang's reservations itself.
		}
	}
	return refusal{}
}

// serveGang gives a gang its turn. If it is the first that lacks room, it has its room kept from now on.
func (p *pass) serveGang(d *demand) {
	switch reason := p.placeGang(d).reason; reason {
	case "":
		return
	case NoRoom, QueueMaximum, UserLimit:
		if reason == NoRoom && p.reserving.gang != nil {
			p.closeLine(d) // While no gang is held, each must be tried: its own master may be all that is in its way.
		}
		if p.reserving.done && !d.outwaits(p.reserving.last) || p.reserving.gang != nil || !p.mayStore() {
			break
		}
		if seats := p.hold(d, nil); seats != nil {
			p.plan.Reservations = append(p.plan.Reservations, &statev1.Reserve{App: string(d.app.ID), Ask: string(d.askID()), Node: string(seats[0].name)})
			return
		}
	default:
	}
	p.change(d.app, func() { d.app.next++ })
}

// outwaits reports whether a gang goes before a demand that is ahead of it only by its leaf's ordering.
// Where the least use goes first, every new application is ahead of one that has a master.
func (d *demand) outwaits(ahead *demand) bool {
	return ahead != nil && ahead.app.user.leaf == d.app.user.leaf && ahead.app.Priority() <= d.app.Priority() && d.waitingSince() < ahead.waitingSince()
}

// honourGang grants a gang that has reservations, or goes on keeping its room. Which nodes they name
// matters only for their victims.
func (p *pass) honourGang(r *fsm.Reservation, d *demand) {
	if d.held > 0 || p.full() {
		return
	}
	if !d.letGo {
		switch p.placeGang(d).reason {
		case "":
			return
		case NoRoom, QueueMaximum, UserLimit:
			if p.reserving.gang == nil && p.hold(d, p.claimsFor(r)) != nil {
				return
			}
		default:
		}
	}
	d.letGo, p.plan.Releases = true, append(p.plan.Releases, r.ID)
}

// claimsFor returns the claims with live victims that are for the same ask as a reservation.
func (p *pass) claimsFor(first *fsm.Reservation) (claims []*fsm.Reservation) {
	for r := range p.State.Reservations() {
		if r.App == first.App && r.Ask == first.Ask && len(p.liveVictims(r)) > 0 {
			claims = append(claims, r)
		}
	}
	return claims
}

// openFor returns by name the open nodes whose attributes suit a demand, in touch or not.
func (p *pass) openFor(d *demand) []*node {
	if pool := p.nodes.poolFor(d.rule); pool != nil && !pool.wide {
		nodes := make([]*node, len(pool.seats))
		for i, s := range pool.seats {
			nodes[i] = s.node
		}
		return nodes
	}
	suits := p.nodes.suits(d.rule)
	return slices.DeleteFunc(slices.Clone(p.nodes.all()), func(n *node) bool { return !n.open || !suits(n) })
}

// besideGang tests for the nodes on which a master leaves its gang room, if that is known: a shell job's,
// or one that a preempted master asked for. If another gang's master has started, a new one must leave
// room beside all of them or wait: then the gang whose master started last can always run. It is nil
// if the master is to wait.
func (p *pass) besideGang(master *demand) func(*node) bool {
	a := master.app
	gang, there := a.gang, p
	if a.Submission.GetShell().GetGang() {
		if there = p.passIn(a.NodeLabel); len(there.apps[a.ID].shell) == 0 {
			return anyNode
		}
		gang = &there.apps[a.ID].shell[0]
	} else if gang == nil || a.orphan {
		return anyNode
	}
	mayWait := a.started == 0 && p.home.gangsStarted > 0
	if there != p {
		nodes := there.openFor(gang)
		if mayWait && !there.fitsWhole(gang, nodes, inTime.of) && there.fitsWhole(gang, nodes, whenEmpty.of) {
			return nil
		}
		return anyNode
	}
	if test := p.leaving(master, gang, inTime.of); test != nil {
		return test
	}
	switch test := p.leaving(master, gang, whenEmpty.of); {
	case test == nil:
		return anyNode // It starts, and is told.
	case mayWait:
		return nil
	default:
		return test
	}
}

// leaving tests for the nodes on which a master fits some room and leaves enough of it for all of
// some tasks. It is nil if there is none.
func (p *pass) leaving(master, tasks *demand, room func(*node) resources.Resources) func(*node) bool {
	nodes := p.openFor(tasks)
	leaves := func(host *node) bool {
		return master.needs.FitsIn(room(host)) && p.fitsWhole(tasks, nodes, func(n *node) resources.Resources {
			if n == host {
				return room(n).Sub(master.size)
			}
			return room(n)
		})
	}
	if !p.fitsWhole(tasks, nodes, room) || p.firstFitting(p.nodes.packing(), master.needs, whenEmpty, leaves) == nil {
		return nil
	}
	return leaves
}

func byShortfall(d *demand, room func(*node) resources.Resources, nodes []*node) []*node {
	lacks := make(map[*node]float64, len(nodes))
	for _, n := range nodes {
		lacks[n] = shortfall(d.needs, room(n))
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *node) int { return cmp.Compare(lacks[a], lacks[b]) })
}
