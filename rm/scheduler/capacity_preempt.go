package scheduler

import (
	"time"

	"github.com/plyard/plyard/rpc/resources"
)

// judge lets a leaf below its guarantee take from those that are above their ideal use. A round
// takes only part of an excess, since some of the rest will end by itself.
func (c Capacity) judge(r *round) verdict {
	settings, ideal := r.settings.GetPreemption(), map[*queue]float64{}
	c.idealise(r, r.root, 1, ideal)

	// What earlier rounds have marked counts against these, as if each round chose it again.
	allowance := map[*queue]float64{}
	var leaves []*queue
	for _, q := range r.leaves() {
		held := r.measureIn(q, q.used.Add(r.marked[q]))
		if held > r.measureIn(q, q.guarantee)*(1+settings.GetDeadZone())+hair {
			allowance[q] = (held - ideal[q]) * settings.GetTerminationFactor()
		}
		if q.asking > 0 || !q.pending.IsZero() {
			leaves = append(leaves, q)
		}
	}
	below := func(q *queue, amount resources.Resources, most float64) bool {
		return r.measureIn(q, q.used.Add(amount)) <= most+hair
	}
	claimUpTo := func(q *queue, target func(*queue) float64, grace time.Duration) claimant {
		return claimant{
			apps: r.waiting[q], grace: grace,
			entitled: func() bool {
				return r.measureIn(q, q.used) < target(q)-hair && r.measure(r.marked[r.root]) < settings.GetMaxPerRound()-hair
			},
			mayTake: func(from *app, size resources.Resources, d *demand) bool {
				v := from.user.leaf
				// If the one ended below its target and the other above, they would take turns for ever.
				settles := r.measureIn(v, v.used.Sub(size)) >= target(v)-hair || below(q, d.size, target(q))
				// A gang has no use for a part of its room, so it is not held to the pace.
				paced := r.measureIn(v, r.marked[v]) < allowance[v]-hair || d.spec().GetGang()
				return v != q && settles && paced && r.measureIn(v, v.used) > ideal[v]+hair
			},
		}
	}

	v := verdict{excess: func(a *app) float64 {
		if q := a.user.leaf; allowance[q] > 0 {
			return r.measureIn(q, q.used) / max(r.measureIn(q, q.guarantee), hair)
		}
		return 0
	}}
	for _, q := range leaves {
		if guaranteed := func(q *queue) float64 { return r.measureIn(q, q.guarantee) }; r.measureIn(q, q.used) < guaranteed(q)-hair {
			v.claimants = append(v.claimants, claimUpTo(q, guaranteed, settings.GetWaitBeforeKill().AsDuration()))
		} else if grace := settings.GetBalanceWaitBeforeKill(); grace != nil && r.measureIn(q, q.used) < ideal[q]-hair {
			v.claimants = append(v.claimants, claimUpTo(q, func(q *queue) float64 { return ideal[q] }, grace.AsDuration()))
		}
	}
	return v
}

// hair is a part of the cluster too small to be anything but an error of rounding.
const hair = 1e-9

// idealise splits a queue's part of the cluster: each child gets what it wants of its guarantee, and
// what is spare goes to those that want more, in proportion to their guarantees.
func (c Capacity) idealise(r *round, parent *queue, part float64, ideal map[*queue]float64) {
	const units = 1e12
	ideal[parent] = part
	bids := make([]bid, len(parent.children))
	for i, q := range parent.children {
		guaranteed := r.measureIn(q, q.guarantee)
		wanted := min(r.measureIn(q, q.demand().Add(r.marked[q])), r.measureIn(q, q.maximum.amount))
		least := max(min(guaranteed, wanted), r.measureIn(q, untouchable(q)))
		bids[i] = bid{weight: max(guaranteed, 1e-6), least: floor(least * units), most: floor(max(wanted, least) * units)}
	}
	for i, amount := range fill(floor(part*units), bids) {
		c.idealise(r, parent.children[i], float64(amount)/units, ideal)
	}
}

// untouchable returns what is held in and below a queue where preemption is disabled.
func untouchable(q *queue) (held resources.Resources) {
	if q.Leaf() && q.Spec.GetPreemptionDisabled() {
		return q.used
	}
	for _, child := range q.children {
		held = held.Add(untouchable(child))
	}
	return held
}
