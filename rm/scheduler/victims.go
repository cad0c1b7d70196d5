package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A hunt finds the victims for a round's claims.
type hunt struct {
	*round
	// candidates are in the order in which they go: guests first, masters last, and else from the application that
	// has the most in excess, the newest application, and its newest container.
	candidates []*fsm.Container
	onNode     map[*node][]*fsm.Container
	hopeless   map[*demand]bool
	claimedOn  map[*node]bool
	tries      int
}

// triesPerRound bounds the time that demands can take for which no node can be cleared.
const triesPerRound = 100_000

func (r *round) newHunt(v verdict, guests []*fsm.Container) *hunt {
	h := &hunt{round: r, candidates: guests, onNode: map[*node][]*fsm.Container{}, hopeless: map[*demand]bool{}, claimedOn: map[*node]bool{}}
	apps := slices.Collect(maps.Values(r.apps))
	here := slices.Collect(r.State.Guests(r.label))
	for _, a := range apps {
		here = append(here, r.containersOf(a)...)
	}
	for _, c := range here {
		if stopping := c.Stop != pb.Cause_CAUSE_UNSPECIFIED && c.Stop != pb.Cause_CAUSE_EXPIRED; stopping && !r.leaving[c.ID] {
			r.vacate(c, true)
		}
	}
	excess := map[*app]float64{}
	for _, a := range apps {
		if v.excess != nil && !a.user.leaf.Spec.GetPreemptionDisabled() {
			excess[a] = v.excess(a)
		}
	}
	apps = slices.DeleteFunc(apps, func(a *app) bool { return excess[a] <= 0 })
	slices.SortFunc(apps, func(a, b *app) int {
		return cmp.Or(cmp.Compare(excess[b], excess[a]), cmp.Compare(a.Priority(), b.Priority()), b.ID.Compare(a.ID))
	})
	var masters []*fsm.Container
	for _, a := range apps {
		for _, c := range slices.Backward(r.containersOf(a)) {
			if c.Master {
				masters = append(masters, c)
			} else {
				h.candidates = append(h.candidates, c)
			}
		}
	}
	h.candidates = append(h.candidates, masters...)
	for _, c := range h.candidates {
		n := r.nodes.byName[c.Node]
		h.onNode[n] = append(h.onNode[n], c)
	}
	return h
}

func (r *round) containersOf(a *app) []*fsm.Container {
	return slices.DeleteFunc(slices.Collect(r.State.LiveContainers(a.ID)), func(c *fsm.Container) bool { return !r.atHome(c) })
}

// vacate counts a container as gone, or as there again.
func (r *round) vacate(c *fsm.Container, gone bool) {
	held, tags, n := c.Holds(), leaving, r.nodes.byName[c.Node]
	if r.leaving[c.ID] = gone; !gone {
		held, tags = resources.Resources{}.Sub(held), tags.undone()
	}
	n.free = n.free.Add(held)
	r.changed(n)
	r.tagged.add(r.State.App(c.App), c.Tags, n, tags)
	if a := r.apps[c.App]; r.atHome(c) {
		r.change(a, func() { a.used = a.used.Sub(held) })
	}
}

// leafOf returns the queue against which a container counts, or nil for a guest.
func (r *round) leafOf(c *fsm.Container) *queue {
	if !r.atHome(c) {
		return nil
	}
	return r.apps[c.App].user.leaf
}

func (r *round) mark(c *fsm.Container) {
	for q := r.leafOf(c); q != nil; q = q.parent {
		r.marked[q] = r.marked[q].Add(c.Holds())
	}
}

func (h *hunt) claimInTurn(claimants []claimant) {
	for len(claimants) > 0 {
		claimants = slices.DeleteFunc(claimants, func(c claimant) bool { return h.spent() || !c.entitled() || !h.claimOne(c) })
	}
}

func (h *hunt) spent() bool {
	return len(h.plan.Reservations) >= claimsPerRound || !h.mayStore() || h.victims >= victimsPerRound/2
}

// claimOne finds room for one container, or one gang, of the first of a claimant's demands for which that is possible.
func (h *hunt) claimOne(c claimant) bool {
	for _, a := range c.apps {
		for i := range a.demands {
			if d := &a.demands[i]; d.count > 0 && !d.unmet && !h.hopeless[d] {
				if d.gang && h.claimGang(c, d) || !d.gang && h.claim(c, d) {
					return true
				}
				h.hopeless[d] = true
			}
		}
	}
	return false
}

// claimGang claims for a gang's containers one by one. Passes hold the room of one gang at a time.
func (h *hunt) claimGang(c claimant, d *demand) bool {
	key, count := fsm.AskKey{App: d.app.ID, ID: d.askID()}, d.count
	if h.skipped[key] || len(h.skipped) >= gangsPerRound || h.reserving.gang != nil && h.reserving.gang != d {
		return false
	}
	claims := len(h.plan.Reservations)
	for d.gang = false; d.count > 0 && !h.spent() && h.claim(c, d); {
		continue
	}
	if d.gang = true; d.count > 0 && d.count < count {
		h.skipped[key] = true
	}
	if len(h.plan.Reservations) > claims {
		h.reserving.gang = d
	}
	return d.count == 0
}

// mayLose reports whether a container may be preempted for a claimant's demand.
func (h *hunt) mayLose(v *fsm.Container, c claimant, d *demand) bool {
	if !h.atHome(v) {
		return v.App != d.app.ID
	}
	return c.mayTake(h.apps[v.App], v.Holds(), d)
}

func (h *hunt) claim(c claimant, d *demand) bool {
	refused := h.limitOn(d)
	if refused.reason != "" && refused.reason != QueueMaximum || d.app.HeldNode != "" {
		return false
	}
	usable := h.usableBy(d)
	if usable == nil {
		return false
	}
	if n := h.firstFitting(h.nodes.indexFor(d.rule), d.needs, now, usable); n != nil && refused.reason == "" {
		h.record(c, d, n, nil) // The room is there, or is on its way.
		return true
	}
	type site struct {
		node    *node
		masters bool
	}
	tried := map[site]bool{}
	for _, first := range h.candidates {
		s := site{h.nodes.byName[first.Node], first.Master}
		if h.tries++; h.tries > triesPerRound+len(h.candidates) {
			break
		}
		if h.leaving[first.ID] || tried[s] || !d.needs.FitsIn(s.node.capacity) || !h.mayLose(first, c, d) {
			continue
		}
		if tried[s] = true; s.node.takesWork() && usable(s.node) {
			if victims := h.clear(c, d, s.node, s.masters); len(victims) > 0 {
				h.record(c, d, s.node, victims)
				return true
			}
		}
	}
	return false
}

// clear returns containers on a node without which one of a demand could be granted there, and of
// which none could be spared; or none. A master goes only after all of its tasks.
func (h *hunt) clear(c claimant, d *demand, n *node, masters bool) (victims []*fsm.Container) {
	allowed := h.allowedFor(d)
	enough := func() bool { return d.needs.FitsIn(n.free) && h.limitOn(d).reason == "" && allowed(n) }
	for _, v := range h.onNode[n] {
		if enough() {
			break
		}
		if h.leaving[v.ID] || v.Master && (!masters || !h.alone(v)) || !h.helps(v, d, n) || !h.mayLose(v, c, d) {
			continue
		}
		if h.vacate(v, true); allowed(n) {
			victims = append(victims, v)
		} else {
			h.vacate(v, false) // The demand must run beside it.
		}
	}
	succeeded := enough()
	for i, v := range slices.Backward(victims) {
		if h.vacate(v, false); succeeded && !enough() {
			h.vacate(v, true)
		} else {
			victims[i] = nil
		}
	}
	return slices.DeleteFunc(victims, func(v *fsm.Container) bool { return v == nil })
}

// alone reports whether a master has no task left, in any partition.
func (h *hunt) alone(master *fsm.Container) bool {
	elsewhere := h.State.AppLoad(master.App).Containers - h.State.LoadIn(master.App, h.label).Containers
	return elsewhere == 0 && h.apps[master.App].used.Equal(master.Holds())
}

// helps reports whether a container holds something that a demand lacks, on a node or under a maximum.
func (h *hunt) helps(v *fsm.Container, d *demand, n *node) bool {
	for _, k := range h.kinds {
		if k.of(v.Holds()) > 0 && k.of(d.needs) > max(k.of(n.free), 0) {
			return true
		}
	}
	full := h.limitOn(d).queue
	for q := h.leafOf(v); q != nil; q = q.parent {
		if q == full {
			return true
		}
	}
	return false
}

// record charges one container of a demand, and makes a claim for it if its room depends on victims.
func (h *hunt) record(c claimant, d *demand, n *node, victims []*fsm.Container) {
	var names []string
	var freed resources.Resources
	for _, v := range victims {
		h.mark(v)
		names, freed = append(names, string(v.ID)), freed.Add(v.Holds())
	}
	// What the last claim's victims leave over is there only if they go, even should that claim be met elsewhere.
	all := names
	if !d.needs.FitsIn(freed) {
		all = slices.Concat(names, h.lastVictims[n])
	}
	if len(names) > 0 {
		h.lastVictims[n] = names
	}
	if len(all) > 0 && len(all) <= victimsPerRound/2 {
		h.plan.Reservations = append(h.plan.Reservations, &statev1.Reserve{
			App: string(d.app.ID), Ask: string(d.askID()), Node: string(n.name), Victims: all, Grace: durationpb.New(c.grace),
		})
		h.victims += len(all)
	}
	h.claimedOn[n] = true
	h.keepAsGranted(d, n)
}
