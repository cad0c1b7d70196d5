package scheduler

import (
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
)

// A batch is one plan in the making, by a pass over each partition.
type batch struct {
	Input
	plan   Plan
	bytes  int  // of its placements
	closed bool // it takes no more placements
	tagged tagged
	memo   *Memo
	passes map[ids.Label]*pass
}

// A pass grants one container at a time, and charges it to the memo before it chooses the next.
type pass struct {
	*batch
	*Memo

	turnsKept []*queue
	reserving reserving
	closedSet lineSet
}

func newBatch(policy policy, in Input) *batch {
	in.Now = max(in.Now, in.State.Now().Clock)
	return &batch{Input: in, tagged: tagged{}, memo: recall(in.Memo, policy, in.State), passes: map[ids.Label]*pass{}}
}

func schedule(policy policy, in Input) Plan {
	b, labels := newBatch(policy, in), busyLabels(in.State)
	// The partitions take turns at going first, since a busy one could fill every batch.
	for i := range uint64(len(labels)) {
		p := b.passIn(labels[(in.State.Index()+i)%uint64(len(labels))])
		defer p.end()
		p.run()
	}
	if len(b.plan.Placements) == 0 {
		b.lend()
	}
	if a := b.memo.apps[in.Explain]; a != nil {
		b.plan.Waits = b.explain(a, labels)
	}
	return b.plan
}

func (p *pass) run() {
	claims, plain := p.reservations()
	p.honourClaims(claims)
	for p.orphans.root != nil && !p.full() {
		p.serve(p.orphans.head().item)
	}
	p.honourPlain(plain)
	p.moveStuck(plain)

	p.reserving.least = p.leastWaiting()
	for !p.full() {
		// Until room has been reserved, a demand that must wait for it is of interest too.
		room := p.nodes.best().free
		if !p.reserving.done {
			room = p.nodes.best().forTasks
		}
		a := p.nextApp(p.root, wishes{tasks: room, masters: room})
		if a == nil {
			return
		}
		p.serve(a)
	}
}

func (p *pass) end() {
	for _, q := range p.turnsKept {
		q.nextMaster = nil
	}
}

func (b *batch) full() bool { return b.closed || !b.hasRoom(1, 0) }

func (b *batch) hasRoom(placements, bytes int) bool {
	return placements <= b.Limit-len(b.plan.Placements) && (b.LimitBytes == 0 || b.bytes+bytes <= b.LimitBytes)
}

// bytesOn returns what a placement adds to a command: its names, and what frames them.
func (d *demand) bytesOn(n *node) int { return len(d.app.ID) + len(d.askID()) + len(n.name) + 12 }

// serve grants one container of an application's first demand, or passes over that demand.
func (p *pass) serve(a *app) {
	d := &a.demands[a.next]
	if d.line != nil && d.line.closedIn == p {
		p.change(a, func() { a.next++ })
		return
	}
	if d.gang {
		p.serveGang(d)
		return
	}
	n, refused := p.decide(d)
	if n != nil {
		p.place(d, n, d.takeReservation())
		return
	}
	switch refused.reason {
	case NoRoom:
		if p.reserve(d); d.reservation == nil && len(d.claims) == 0 {
			p.closeLine(d)
		}
	case MasterShare, RoomForTasks:
		p.keepTurn(d, refused)
	default:
	}
	p.change(a, func() { a.next++ })
}

// decide returns the node for one more container of a demand, or why there is none.
func (p *pass) decide(d *demand) (*node, refusal) {
	if refused := p.limitOn(d); refused.reason != "" {
		return nil, refused
	}
	if d.master() {
		return p.nodeForMaster(d)
	}
	return p.nodeForTask(d)
}

// place adds a grant to the plan. It uses up a reservation, unless that is 0.
func (p *pass) place(d *demand, n *node, reservation uint64) {
	p.occupy(d, n, reservation)
	p.charge(d)
}

// occupy is the part of a grant that concerns the node.
func (p *pass) occupy(d *demand, n *node, reservation uint64) {
	placement := &statev1.Placement{App: string(d.app.ID), Ask: string(d.askID()), Node: string(n.name), Reservation: reservation}
	switch {
	case !d.master():
		placement.Local = p.isLocal(d, n)
		d.local = d.local || placement.GetLocal()
		n.free, n.dealt = n.free.Sub(d.size), n.dealt+1
		p.tagged.add(d.app.App, d.tags(), n, granted)
	case n.name != d.app.HeldNode: // Held room is counted already.
		n.free, n.forTasks = n.free.Sub(d.size), n.forTasks.Sub(d.size)
	}
	p.changed(n)
	p.plan.Placements, p.bytes = append(p.plan.Placements, placement), p.bytes+d.bytesOn(n)
}

func (b *batch) wakeAt(at time.Duration) {
	if b.plan.Wake == 0 || at < b.plan.Wake {
		b.plan.Wake = at
	}
}
