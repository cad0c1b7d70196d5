package scheduler

import (
	"slices"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// judge lets a leaf that has been below its minimum for too long, and an application that has been
// too far below its fair share, take from applications that stay at or above theirs.
func (f Fair) judge(r *round) verdict {
	settings, due := r.settings.GetPreemption(), map[*app]float64{}
	mayTake := func(from *app, size resources.Resources, d *demand) bool {
		return from != d.app && r.weigh(from.user.leaf, from.used.Sub(size)) >= due[from]-hair
	}
	v := verdict{excess: func(a *app) float64 { return r.weigh(a.user.leaf, a.used) - due[a] }}
	var belowShare []claimant
	for _, q := range r.leaves() {
		f.shareAmongApps(r, q, due)
		short := func() bool {
			minimum := minimumOf(q)
			return slices.ContainsFunc(r.sharedKinds(q), func(k kind) bool { return k.of(q.used) < min(k.of(minimum), k.of(q.demand())) })
		}
		if timeout := q.Spec.GetMinimumTimeout(); timeout != nil && short() && r.starved(string(q.Path)) >= timeout.AsDuration() {
			v.claimants = append(v.claimants, claimant{
				apps: r.waiting[q], grace: settings.GetWaitBeforeKill().AsDuration(), entitled: short,
				mayTake: func(from *app, size resources.Resources, d *demand) bool {
					return from.user.leaf != q && mayTake(from, size, d)
				},
			})
		}
		for _, a := range r.waiting[q] {
			short := func() bool { return r.weigh(q, a.used) < q.Spec.GetFairShareThreshold()*due[a]-hair }
			if timeout := q.Spec.GetFairShareTimeout(); timeout != nil && short() && r.starved(string(a.ID)) >= timeout.AsDuration() {
				belowShare = append(belowShare, claimant{[]*app{a}, settings.GetWaitBeforeKill().AsDuration(), short, mayTake})
			}
		}
	}
	if used := r.total.Sub(r.nodes.free); max(r.part(memory, used), r.part(vcores, used)) <= settings.GetUtilizationThreshold() {
		return verdict{}
	}
	v.claimants = append(v.claimants, belowShare...)
	return v
}

// weigh makes amounts comparable as a leaf's ordering does.
func (m *Memo) weigh(q *queue, r resources.Resources) float64 {
	if byDominantShare(q) {
		return m.measure(r)
	}
	return m.part(memory, r)
}

// shareAmongApps splits a leaf's fair share among the applications that may run. Demand has no part in it.
func (Fair) shareAmongApps(r *round, q *queue, due map[*app]float64) {
	apps := slices.DeleteFunc(slices.Clone(r.live[q]), func(a *app) bool { return r.home.limitOnRunning(r.whole(a)).reason != "" })
	if len(apps) == 0 {
		return
	}
	share, weights := r.weigh(q, r.fairShare(q)), 0.0
	if q.Spec.GetOrdering() == pb.Ordering_ORDERING_FIFO {
		due[apps[0]] = share
		return
	}
	for _, a := range apps {
		weights += appWeight(a)
	}
	for _, a := range apps {
		due[a] = share * appWeight(a) / weights
	}
}
