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
	// candidates are in the order in which they go: masters last, and else from the application that
	// has the most in excess, the newest application, and its newest container.
	candidates []*fsm.Container
	onNode     map[*node][]*fsm.Container
	hopeless   map[*demand]bool
	claimedOn  map[*node]bool
	victims    int
	tries      int
}

// triesPerRound bounds the time that demands can take for which no node can be cleared.
const triesPerRound = 100_000

func (r *round) newHunt(v verdict) *hunt {
	h := &hunt{round: r, onNode: map[*node][]*fsm.Container{}, hopeless: map[*demand]bool{}, claimedOn: map[*node]bool{}}
	apps := slices.Collect(maps.Values(r.apps))
	for _, a := range apps {
		for c := range r.State.LiveContainers(a.ID) {
			if stopping := c.Stop != pb.Cause_CAUSE_UNSPECIFIED && c.Stop != pb.Cause_CAUSE_EXPIRED; stopping && !r.leaving[c.ID] {
				r.vacate(c, true)
			}
		}
	}
	excess := map[*app]float64{}
	for _, a := range apps {
		if !a.user.leaf.Spec.GetPreemptionDisabled() {
			excess[a] = v.excess(a)
		}
	}
	apps = slices.DeleteFunc(apps, func(a *app) bool { return excess[a] <= 0 })
	slices.SortFunc(apps, func(a, b *app) int {
		return cmp.Or(cmp.Compare(excess[b], excess[a]), cmp.Compare(a.Priority(), b.Priority()), b.ID.Compare(a.ID))
	})
	var masters []*fsm.Container
	for _, a := range apps {
		for _, c := range slices.Backward(slices.Collect(r.State.LiveContainers(a.ID))) {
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

// vacate counts a container as gone, or as there again.
func (r *round) vacate(c *fsm.Container, gone bool) {
	held, a, n := c.Holds(), r.apps[c.App], r.nodes.byName[c.Node]
	if r.leaving[c.ID] = gone; !gone {
		held = resources.Resources{}.Sub(held)
	}
	n.free = n.free.Add(held)
	r.changed(n)
	r.change(a, func() { a.used = a.used.Sub(held) })
}

func (r *round) mark(c *fsm.Container) {
	for q := r.apps[c.App].user.leaf; q != nil; q = q.parent {
		r.marked[q] = r.marked[q].Add(c.Holds())
	}
}

// claimOne finds room for one container of the first of a claimant's demands for which that is possible.
func (h *hunt) claimOne(c claimant) bool {
	for _, a := range c.apps {
		for i := range a.demands {
			if d := &a.demands[i]; d.count > 0 && !h.hopeless[d] {
				if h.claim(c, d) {
					return true
				}
				h.hopeless[d] = true
			}
		}
	}
	return false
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
	if n := h.firstFitting(&h.nodes.spread, d.needs, now, usable); n != nil && refused.reason == "" {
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
		if h.leaving[first.ID] || tried[s] || !d.needs.FitsIn(s.node.capacity) || !c.mayTake(h.apps[first.App], first.Holds(), d) {
			continue
		}
		if tried[s] = true; h.takesWork(s.node) && usable(s.node) {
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
	enough := func() bool { return d.needs.FitsIn(n.free) && h.limitOn(d).reason == "" }
	for _, v := range h.onNode[n] {
		if enough() {
			break
		}
		from := h.apps[v.App]
		if !h.leaving[v.ID] && (!v.Master || masters && from.used.Equal(v.Holds())) && h.helps(v, d, n) && c.mayTake(from, v.Holds(), d) {
			h.vacate(v, true)
			victims = append(victims, v)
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

// helps reports whether a container holds something that a demand lacks, on a node or under a maximum.
func (h *hunt) helps(v *fsm.Container, d *demand, n *node) bool {
	for _, k := range h.kinds {
		if k.of(v.Holds()) > 0 && k.of(d.needs) > max(k.of(n.free), 0) {
			return true
		}
	}
	full := h.limitOn(d).queue
	for q := h.apps[v.App].user.leaf; q != nil; q = q.parent {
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
	h.keep(d, n)
	h.charge(d)
}
