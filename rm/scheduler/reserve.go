package scheduler

import (
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/resources"
)

// A reservation keeps room on a node for one container, so that smaller ones do not take each bit as
// it frees up. A claim is one for which containers are being preempted; the others are plain.
//
// Each pass reserves room for the first demand that waiting will satisfy, on the node that lacks the
// least. That is written down only if something smaller waits, which might be first in a later pass.
// So a cluster that is full of containers of one size commits no reservation at all.
//
// A demand with a constraint may wait for nodes that few others want, so the first few of those have
// room reserved as well.
type reserving struct {
	done     bool
	notFirst bool    // a demand ahead holds a reservation and still waits
	last     *demand // for which room was reserved
	choosy   int     // demands with constraints that were refused
	// stored counts the reservations of the partition, and elsewhere those of the others.
	stored, elsewhere int
	least             bound // of all that waited when the pass began
	// stuck holds the plain ones that lasting containers leave nowhere to go.
	stuck    []*fsm.Reservation
	homeless []homeless

	gang          *demand // the one whose room is held
	seats         []*node // that it is to have
	beforeMasters *app    // no other's first master starts before it has its room
}

// choosyPerPass bounds the searches that demands with constraints cost.
const choosyPerPass = 8

// homelessPerPass bounds those that lasting containers cost.
const homelessPerPass = 16

// nodesPerReservation bounds the room that plain reservations leave idle.
const nodesPerReservation = 20

// reservations returns the partition's, with the claims first whose victims have gone.
func (p *pass) reservations() (claims, plain []*fsm.Reservation) {
	var waiting []*fsm.Reservation
	for r := range p.State.Reservations() {
		switch {
		case p.nodes.byName[r.Node] == nil:
			p.reserving.elsewhere++
			continue
		case len(r.Victims) == 0:
			plain = append(plain, r)
		case len(p.liveVictims(r)) == 0:
			claims = append(claims, r)
		default:
			waiting = append(waiting, r)
		}
		p.reserving.stored++
	}
	return append(claims, waiting...), plain
}

func (p *pass) liveVictims(r *fsm.Reservation) (live []*fsm.Container) {
	for _, id := range r.Victims {
		if c := p.State.Container(id); c != nil && c.Live() {
			live = append(live, c)
		}
	}
	return live
}

// honourClaims grants what it can, which spares the victims that are still to be stopped. A claim
// that must wait is charged as if it were granted, which keeps its place under each maximum too.
func (p *pass) honourClaims(claims []*fsm.Reservation) {
	var waiting []*fsm.Reservation
	for _, r := range claims {
		d, n := p.demandFor(r), p.nodes.byName[r.Node]
		switch {
		case len(p.liveVictims(r)) == 0 || d == nil || d.gang || !n.open:
			p.honourPlain([]*fsm.Reservation{r})
		case !d.master() && !p.mayUse(d, n):
			p.plan.Releases = append(p.plan.Releases, r.ID)
		case !p.redeem(r, d, n):
			p.keep(d, n)
			waiting = append(waiting, r)
		}
	}
	for _, r := range waiting {
		d := p.demandFor(r)
		if d == nil {
			p.plan.Releases = append(p.plan.Releases, r.ID)
		} else if n, _ := p.decide(d); n != nil && !p.full() {
			p.place(d, n, r.ID)
		} else {
			d.claims = append(d.claims, r)
			p.charge(d)
			p.tagged.add(d.app.App, d.tags(), p.nodes.byName[r.Node], claimed)
		}
	}
}

// honourPlain grants what has been collected, and goes on collecting where that can still succeed.
// A node that is out of touch keeps its reservations: after a failover every node is, for a moment.
func (p *pass) honourPlain(plain []*fsm.Reservation) {
	for _, r := range plain {
		d, n := p.demandFor(r), p.nodes.byName[r.Node]
		switch {
		case d != nil && d.gang:
			p.honourGang(r, d)
		case d == nil || !n.open || p.limitOn(d).reason != "":
			p.plan.Releases = append(p.plan.Releases, r.ID)
		case p.redeem(r, d, n):
		case d.master() && n.takesWork() && !p.full() && !p.mayUse(d, n):
			p.honourMaster(r, d)
		case !n.takesWork() || p.full() || d.reservation == nil && d.needs.FitsIn(n.forTasks) && p.mayUse(d, n):
			p.change(d.app, func() { d.reservation = r })
			p.keep(d, n)
		default:
			p.plan.Releases = append(p.plan.Releases, r.ID)
		}
	}
}

// honourMaster is for a master that other masters keep from its node. It goes before them anywhere.
func (p *pass) honourMaster(r *fsm.Reservation, d *demand) {
	switch n, _ := p.decide(d); {
	case n != nil:
		p.place(d, n, r.ID)
	case d.reservation == nil && p.holdMasters(d) != nil:
		p.change(d.app, func() { d.reservation = r })
	default:
		p.plan.Releases = append(p.plan.Releases, r.ID)
	}
}

func (p *pass) redeem(r *fsm.Reservation, d *demand, n *node) bool {
	ready := !p.full() && d.needs.FitsIn(n.free) && n.takesWork() && p.limitOn(d).reason == "" && p.mayUse(d, n)
	if ready {
		p.place(d, n, r.ID)
	}
	return ready
}

func (p *pass) mayUse(d *demand, n *node) bool {
	usable := p.usableBy(d)
	return usable != nil && usable(n)
}

// takeReservation returns the id of the plain reservation that a grant elsewhere makes needless, or 0.
func (d *demand) takeReservation() (id uint64) {
	if d.reservation != nil {
		id, d.reservation = d.reservation.ID, nil
	}
	return id
}

func (p *pass) keep(d *demand, n *node) {
	n.free, n.kept, n.keptFor = n.free.Sub(d.size), n.kept.Add(d.size), d.app.ID
	p.changed(n)
}

// keepAsGranted counts a container that is still to come against its node, its queues and the constraints of others.
func (p *pass) keepAsGranted(d *demand, n *node) {
	p.keep(d, n)
	p.charge(d)
	p.tagged.add(d.app.App, d.tags(), n, claimed)
}

// mayStore reports whether the state would take one more reservation.
func (p *pass) mayStore() bool {
	return p.reserving.stored+p.reserving.elsewhere+len(p.plan.Reservations) < limits.Reservations
}

// reserve sets room aside for a demand that fits nowhere, if it is the first of this pass. While a
// reservation is stuck, those who would be too are passed over, and the first who would not may replace it.
func (p *pass) reserve(d *demand) {
	if d.reservation != nil || len(d.claims) > 0 {
		p.reserving.notFirst = p.reserving.notFirst || !slices.Contains(p.reserving.stuck, d.reservation)
		return
	}
	if p.reserving.done || p.firstFor(d, inTime) == nil {
		return
	}
	var n *node
	large := !boundOf(d.needs).fitsIn(p.reserving.least)
	replaces := large && len(p.reserving.stuck) > 0 && len(p.reserving.homeless) < homelessPerPass && p.lastingSince(d) >= 0
	if replaces {
		if n = p.nearestHopeful(d); n == nil {
			return
		}
	} else {
		n = p.nearest(d, anyNode)
	}
	if d.choosy() {
		p.reserving.choosy++
	}
	p.reserving.done, p.reserving.last = !d.choosy() || p.reserving.choosy == choosyPerPass, d
	if n == nil {
		return
	}
	p.keep(d, n)
	if !large || d.app.orphan || p.reserving.notFirst {
		return
	}
	most := p.nodes.open/nodesPerReservation + 1
	if replaces && p.reserving.stored >= most {
		p.plan.Releases = append(p.plan.Releases, p.reserving.stuck[0].ID)
		p.reserving.stuck, p.reserving.stored = p.reserving.stuck[1:], p.reserving.stored-1
	}
	if p.reserving.stored < most && p.mayStore() {
		p.reserving.stored++
		p.plan.Reservations = append(p.plan.Reservations, &statev1.Reserve{App: string(d.app.ID), Ask: string(d.askID()), Node: string(n.name)})
	}
}

// nearest returns the node that lacks the least of a demand's size, among those that will have it in time
// and pass a test.
func (p *pass) nearest(d *demand, test func(*node) bool) (best *node) {
	usable, need, least := p.usableBy(d), boundOf(d.needs), 2.0
	if usable == nil {
		return nil
	}
	mayBeNearer := func(o *offer) bool {
		return need.fitsIn(o.forTasks) && max(lacks(need.memory, o.free.memory), lacks(need.vcores, o.free.vcores), lacks(need.named, o.free.named)) < least
	}
	p.nodes.indexFor(d.rule).scan(mayBeNearer, func(at *slot[*node, offer]) bool {
		n := at.item
		if lacking := shortfall(d.needs, n.free); lacking < least && n.keptFor == "" && d.needs.FitsIn(n.forTasks) && usable(n) && test(n) {
			best, least = n, lacking
		}
		return true
	})
	return best
}

func (p *pass) leastWaiting() bound {
	all := wishesOf(&p.root.waitingChildren).merge(wishesOf(&p.root.waitingUsers))
	return all.tasks.min(all.masters)
}

// shortfall returns the largest share of any one resource of size that free lacks.
func shortfall(size, free resources.Resources) float64 {
	worst := 0.0
	for _, k := range kindsOf(size) {
		worst = max(worst, lacks(k.of(size), max(k.of(free), 0)))
	}
	return worst
}

func lacks(need, have int64) float64 { return float64(max(need-have, 0)) / float64(max(need, 1)) }
