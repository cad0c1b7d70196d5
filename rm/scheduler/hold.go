package scheduler

import (
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// hold keeps for a gang the room that it has so far and the room that is nearest to coming, on the nodes
// and under its queues' limits. Each pass chooses anew, and so never keeps less. If only other
// applications' masters are in its way, it holds back new masters instead. It returns the gang's seats,
// or nil if waiting cannot help it, and then it holds up nobody.
func (p *pass) hold(d *demand, claims []*fsm.Reservation) []*node {
	if d.letGo {
		return nil
	}
	victims := map[ids.Container]bool{}
	for _, claim := range claims {
		for _, c := range p.liveVictims(claim) {
			victims[c.ID] = false
		}
	}
	nodes, o := p.openFor(d), outlook{pass: p, d: d, since: p.lastingSince(d), masters: true, fates: victims}
	if o.withinLimits() {
		if seats := o.nearestSeats(nodes, claims); seats != nil {
			if d.app.ID == p.Explain {
				d.wait = p.describeGang(d, claims, true)
			}
			for _, n := range seats {
				p.keepAsGranted(d, n)
			}
			p.reserving.gang, p.reserving.seats, d.held = d, seats, uint64(len(seats))
			return seats
		}
	}
	o = p.withoutMasters(d)
	o.fates = victims
	if !o.withinLimits() {
		return nil
	}
	seats := o.seats(nodes)
	if uint64(len(seats)) < d.count {
		return nil
	}
	p.reserving.gang, p.reserving.beforeMasters, d.held = d, d.app, d.count
	d.wait = because(Gang, "its gang of %d fits only once other applications' masters have ended, so no new one starts meanwhile", d.count)
	if len(claims) > 0 {
		d.wait = p.describeClaims(claims)
	}
	p.change(d.app, func() { d.count = 0 })
	return seats
}

// holdMasters holds back the new masters of all queues for a shell job's, if its tasks will have room
// once other masters have ended. It returns the node for that master, or nil.
func (p *pass) holdMasters(master *demand) *node {
	a := master.app
	if len(a.shell) == 0 || master.choosy() || a.orphan || p.reserving.beforeMasters != nil {
		return nil
	}
	tasks, o, rooms := a.shell[0], p.withoutMasters(master), map[*node]resources.Resources{}
	tasks.count, _ = tasks.atOnce()
	if p.leaving(master, &tasks, inTime.of) != nil {
		return nil // It waits for the sake of others' tasks.
	}
	for _, n := range p.nodes.all() {
		rooms[n] = o.room(n)
	}
	leaves := p.leaving(master, &tasks, func(n *node) resources.Resources { return rooms[n] })
	if leaves == nil {
		return nil
	}
	p.reserving.beforeMasters = a
	return p.firstFitting(p.nodes.packing(), master.needs, whenEmpty, leaves)
}

// withoutMasters counts containers as lasting from the start, since holding back masters stops everyone.
func (p *pass) withoutMasters(d *demand) outlook {
	since := p.lastingSince(d)
	if since < 0 {
		since = p.Now - stuckAfter/2
	}
	p.wakeAt(p.Now + stuckAfter/2)
	return outlook{pass: p, d: d, since: since}
}

// An outlook is the cluster as a gang may hope to find it: without the containers that end by themselves.
type outlook struct {
	*pass
	d *demand
	// since is the time up to which a container must have been granted to count as lasting.
	since time.Duration
	// masters says that those of other applications stay too.
	masters bool
	// fates says of some containers whether they stay, whatever their age.
	fates map[ids.Container]bool
}

func (o outlook) stays(c *fsm.Container) bool {
	if stays, known := o.fates[c.ID]; known {
		return stays
	}
	return c.Stop == pb.Cause_CAUSE_UNSPECIFIED && (c.Granted.Clock <= o.since || c.Master && (o.masters || c.App == o.d.app.ID))
}

// onlyMasters reports whether all masters stay and nothing else does, which needs no reading of containers.
func (o outlook) onlyMasters() bool { return o.masters && o.since < 0 && len(o.fates) == 0 }

func (o outlook) room(n *node) resources.Resources {
	room := n.capacity
	if o.masters {
		if room = n.forTasks.Sub(n.kept); o.onlyMasters() {
			return room
		}
	}
	for c := range o.State.ContainersOn(n.name) {
		switch stays, known := o.fates[c.ID]; {
		case c.Master && o.masters && known && !stays:
			room = room.Add(c.Holds())
		case o.stays(c) && (!c.Master || !o.masters):
			room = room.Sub(c.Holds())
		}
	}
	return room
}

// seats returns a node for as many of the gang's containers as there will be room for.
func (o outlook) seats(nodes []*node) []*node {
	defer o.withoutPassingTags()()
	return o.seat(o.d, nodes, o.room)
}

// withoutPassingTags lets the gang's constraint overlook the containers that do not stay, until the
// function that it returns is called.
func (o outlook) withoutPassingTags() (restore func()) {
	passing := map[*fsm.Container]*node{}
	for target := range constraint.Targets(o.d.where) {
		for place := range o.State.Places(fsm.Census{Tag: target.Tag, Scope: constraint.Node}) {
			for c := range o.State.ContainersOn(ids.Node(place)) {
				if n := o.nodes.byName[c.Node]; n != nil && len(c.Tags) > 0 && !o.stays(c) {
					passing[c] = n
				}
			}
		}
	}
	count := func(by span) {
		for c, n := range passing {
			o.tagged.add(o.State.App(c.App), c.Tags, n, by)
		}
	}
	count(claimed.undone())
	return func() { count(claimed) }
}

// shunned returns the test of the nodes on which a demand's tags would stand in the way of the gang whose
// room is held, or nil if there are none.
func (p *pass) shunned(d *demand) func(*node) bool {
	gang := p.reserving.gang
	if gang == nil || gang.app.ID == d.app.ID || len(d.tags()) == 0 {
		return nil
	}
	var scopes []constraint.Scope // in which the gang limits containers with those tags
	for c := range constraint.Counts(gang.where) {
		limits := func(t constraint.Target) bool {
			return t.Namespace != constraint.Self && slices.Contains(d.tags(), t.Tag)
		}
		if c.Max < constraint.Unbounded && slices.ContainsFunc(c.Targets, limits) {
			scopes = append(scopes, c.Scope)
		}
	}
	if len(scopes) == 0 {
		return nil
	}
	return func(n *node) bool {
		return slices.ContainsFunc(p.reserving.seats, func(seat *node) bool {
			return seat == n || seat.rack == n.rack && slices.Contains(scopes, constraint.Rack)
		})
	}
}

// staying returns what stays of some applications in the partition.
func (o outlook) staying(now *usage, counts func(*app) bool) (held resources.Resources) {
	if o.onlyMasters() {
		return now.masters
	}
	for _, a := range o.apps {
		if !counts(a) {
			continue
		}
		for c := range o.State.LiveContainers(a.ID) {
			if o.stays(c) && o.atHome(c) {
				held = held.Add(c.Holds())
			}
		}
	}
	return held
}

func (o outlook) withinLimits() bool {
	_, total := o.d.atOnce()
	u := o.d.app.user
	for q := u.leaf; q != nil; q = q.parent {
		below := func(a *app) bool { return slices.Contains(slices.Collect(a.user.leaf.Path.Lineage()), q.Path) }
		if len(q.maximum.kinds) > 0 && !q.maximum.admits(o.staying(&q.usage, below), total) {
			return false
		}
	}
	_, capped := o.policy.userCap(o.Memo, u)
	return !capped || !o.pastCap(o.d, o.staying(&u.usage, func(a *app) bool { return a.user == u }))
}

// nearestSeats takes first the room that is free or is being preempted for the gang, and then that of
// the nodes which lack the least.
func (o outlook) nearestSeats(nodes []*node, claims []*fsm.Reservation) []*node {
	coming, counted := map[ids.Node]resources.Resources{}, map[ids.Container]bool{}
	for _, claim := range claims {
		for _, c := range o.liveVictims(claim) {
			if !counted[c.ID] {
				coming[c.Node], counted[c.ID] = coming[c.Node].Add(c.Holds()), true
			}
		}
	}
	defer o.withoutPassingTags()()
	s := o.newSeating(o.d)
	soon := func(n *node) resources.Resources { return n.free.Add(coming[n.name]) }
	left := func(n *node) resources.Resources { return soon(n).Sub(o.d.size.Times(s.taken[n])) }
	whole := s.fill(nodes, soon) || s.fill(byShortfall(o.d, left, nodes), o.room)
	if seats := s.end(); whole {
		return seats
	}
	return nil
}
