package scheduler

import (
	"time"

	"github.com/plyard/plyard/fsm/statev1"
)

// A pass grants one container at a time, and charges it to the memo before it chooses the next.
type pass struct {
	Input
	*Memo
	plan Plan

	turnsKept []*queue
	reserving reserving
}

func newPass(policy policy, in Input) *pass {
	in.Now = max(in.Now, in.State.Now().Clock)
	return &pass{Input: in, Memo: recall(in.Memo, policy, in.State)}
}

func schedule(policy policy, in Input) Plan {
	p := newPass(policy, in)
	defer p.end()
	p.run()
	if a := p.apps[in.Explain]; a != nil {
		p.plan.Waits = p.explain(a)
	}
	return p.plan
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
		a := p.nextApp(p.root, wishes{room, room})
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

func (p *pass) full() bool { return len(p.plan.Placements) >= p.Limit }

// serve grants one container of an application's first demand, or passes over that demand.
func (p *pass) serve(a *app) {
	d := &a.demands[a.next]
	n, refused := p.decide(d)
	if n != nil {
		p.place(d, n, d.takeReservation())
		return
	}
	switch refused.reason {
	case NoRoom:
		p.reserve(d)
	case MasterShare, RoomForTasks:
		p.keepTurn(d, refused.reason)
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
	placement := &statev1.Placement{App: string(d.app.ID), Ask: string(d.askID()), Node: string(n.name), Reservation: reservation}
	switch {
	case !d.master():
		placement.Local = p.isLocal(d, n)
		d.local = d.local || placement.GetLocal()
		n.free, n.dealt = n.free.Sub(d.size), n.dealt+1
	case n.name != d.app.HeldNode: // Held room is counted already.
		n.free, n.forTasks = n.free.Sub(d.size), n.forTasks.Sub(d.size)
	}
	p.changed(n)
	p.charge(d)
	p.plan.Placements = append(p.plan.Placements, placement)
}

func (p *pass) wakeAt(at time.Duration) {
	if p.plan.Wake == 0 || at < p.plan.Wake {
		p.plan.Wake = at
	}
}
