package scheduler

import (
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// stuckAfter is how long a demand waits before its reservation may move.
const stuckAfter = time.Minute

// moveStuck moves one plain reservation from a node where lasting containers are in its way to one
// where none are.
func (p *pass) moveStuck(plain []*fsm.Reservation) {
	for _, r := range plain {
		d, from := p.demandFor(r), p.nodes.byName[r.Node]
		if d == nil || d.reservation != r || p.full() || !from.takesWork() {
			continue
		}
		if since := p.lastingSince(d); since < 0 || p.fitsBesideLasting(d, from, since) || p.firstFor(d, now) != nil {
			continue
		}
		if to := p.nearestHopeful(d); to != nil {
			p.keep(d, to)
			p.plan.Releases = append(p.plan.Releases, r.ID)
			p.plan.Reservations = append(p.plan.Reservations, &statev1.Reserve{App: string(r.App), Ask: string(r.Ask), Node: string(to.name)})
			return
		}
		p.reserving.stuck = append(p.reserving.stuck, r)
	}
}

// homeless is a kind of container that no node has room for beside those granted up to some time.
type homeless struct {
	task
	since time.Duration
}

// nearestHopeful returns the nearest node where no lasting container is in the way of a demand, or nil.
// A search may read every node, so one that has failed is not made again.
func (p *pass) nearestHopeful(d *demand) *node {
	kind, since := task{d.needs, d.rule}, p.lastingSince(d)
	if slices.ContainsFunc(p.reserving.homeless, func(h homeless) bool { return h.compare(kind) == 0 && h.since <= since }) {
		return nil
	}
	n := p.nearest(d, func(n *node) bool { return p.fitsBesideLasting(d, n, since) })
	if n == nil {
		p.reserving.homeless = append(p.reserving.homeless, homeless{kind, since})
	}
	return n
}

func (d *demand) waitingSince() time.Duration {
	if d.master() {
		return d.app.Submitted.Clock
	}
	return d.ask.WaitingSince
}

// lastingSince returns the time up to which a container must have been granted to count as lasting, for
// a demand. It is negative until the demand has waited long enough for any to.
//
// Nobody knows how long a container will run, so one counts as lasting if it has run for half as long
// as the demand has waited. A service comes to count for good. Tasks of any length cease to, so a
// reservation does not go from node to node for ever, giving up each time what it has collected.
func (p *pass) lastingSince(d *demand) time.Duration {
	waited := p.Now - d.waitingSince()
	if waited < stuckAfter {
		p.wakeAt(p.Now + stuckAfter - waited)
		return -1
	}
	return p.Now - waited/2
}

// fitsBesideLasting reports whether a node has room for a demand once the tasks have ended that were
// granted after some time.
func (p *pass) fitsBesideLasting(d *demand, n *node, since time.Duration) bool {
	room := n.forTasks
	for c := range p.State.ContainersOn(n.name) {
		if !c.Master && c.Stop == pb.Cause_CAUSE_UNSPECIFIED && c.Granted.Clock <= since {
			if room = room.Sub(c.Holds()); !d.needs.FitsIn(room) {
				return false
			}
		}
	}
	return true
}
