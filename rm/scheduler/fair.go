package scheduler

import (
	"math"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Fair shares the cluster among the queues that have applications, by weight. A queue below its
// minimum goes next, and else the one that uses the least for its weight.
type Fair struct{ lenient }

// Schedule implements Scheduler.
func (f Fair) Schedule(in Input) Plan { return schedule(f, in) }

func minimumOf(q *queue) resources.Resources { return resources.FromProto(q.Spec.GetMinimum()) }

func byDominantShare(q *queue) bool { return q.Spec.GetOrdering() == pb.Ordering_ORDERING_DRF }

func (Fair) rank(m *Memo, q *queue) keys {
	minimum := minimumOf(q)
	top, first, second := memory, m.part(memory, q.used), 0.0
	least := min(minimum.MemoryMiB, q.demand().MemoryMiB)
	if byDominantShare(q.parent) {
		if top, first, second = m.dominant(q.used); first == 0 {
			top, _, _ = m.dominant(minimum)
		}
		least = top.of(minimum)
	}
	if least == 0 && byDominantShare(q.parent) {
		top, least = m.nearestMinimum(q, minimum)
	}
	switch weight := q.Spec.GetWeight(); {
	case top.of(q.used) < least:
		return keys{0, float64(top.of(q.used)) / float64(least)}
	case weight > 0:
		return keys{1, first / weight, second / weight}
	default:
		return keys{2, first, second}
	}
}

// nearestMinimum returns the resource in which a queue has the most of its minimum, and that minimum.
// It counts only what the queue wants, or one whose jobs use no GPU would be short of them for ever.
func (m *Memo) nearestMinimum(q *queue, minimum resources.Resources) (top kind, least int64) {
	top = memory
	if minimum.IsZero() {
		return top, 0
	}
	demand, most := q.demand(), -1.0
	for _, k := range m.kinds {
		wanted := min(k.of(minimum), k.of(demand))
		if met := float64(k.of(q.used)) / float64(max(wanted, 1)); wanted > 0 && met > most {
			top, least, most = k, wanted, met
		}
	}
	return top, least
}

// sharedKinds returns the resources that a queue's ordering shares out.
func (m *Memo) sharedKinds(q *queue) []kind {
	if byDominantShare(q) {
		return m.kinds
	}
	return m.kinds[:1]
}

// split shares an amount among those of a queue's children that count.
func (m *Memo) split(parent *queue, amount resources.Resources, counts func(*queue) bool) []resources.Resources {
	shares, bids := make([]resources.Resources, len(parent.children)), make([]bid, len(parent.children))
	for _, k := range m.sharedKinds(parent) {
		for i, q := range parent.children {
			if bids[i] = (bid{}); counts(q) {
				bids[i] = bid{q.Spec.GetWeight(), k.of(minimumOf(q)), k.of(q.maximum.amount)}
			}
		}
		for i, part := range fill(k.of(amount), bids) {
			k.set(&shares[i], part)
		}
	}
	return shares
}

// fairShare returns what a queue is due while only those count that have applications. No grant of
// a task needs it, so it is worked out on demand.
func (m *Memo) fairShare(q *queue) resources.Resources {
	parent := q.parent
	if parent == nil {
		return q.maximum.amount
	}
	if parent.sharedAt != m.activity {
		parent.sharedAt = m.activity
		for i, share := range m.split(parent, m.fairShare(parent), func(q *queue) bool { return q.live > 0 }) {
			parent.children[i].fairShare = share
		}
	}
	return q.fairShare
}

// masterLimit is a part of the fair share. In a resource of which the queue has none, Hadoop lets the
// cluster's free room stand in, so that no second master starts while vcores are scarce. Here that is
// at least the part of the cluster which the queue has of memory.
func (Fair) masterLimit(m *Memo, q *queue) limit {
	if q.Spec.MasterShare == nil {
		return limit{}
	}
	share := m.fairShare(q)
	return limit{m.each(func(k kind) int64 {
		of := k.of(share)
		if of == 0 {
			free, likeMemory := k.of(m.total)-k.of(m.root.used), floor(m.part(memory, share)*float64(k.of(m.total)))
			of = min(max(free, likeMemory), k.of(q.maximum.amount))
		}
		return ceil(float64(of) * q.Spec.GetMasterShare())
	}), m.kinds}
}

// patience lets each threshold work alone. The wait for the rack follows that for the node.
func (Fair) patience(m *Memo, d *demand) (forNode, forRack wait) {
	l := m.settings.GetLocality()
	if l == nil {
		return wait{}, wait{}
	}
	past := func(threshold float64) int64 { return floor(math.Max(threshold, 0)*float64(m.nodes.open)) + 1 }
	switch {
	case len(d.ask.Spec.GetPreferredNodes()) == 0:
	case l.GetNodeWait() != nil:
		forNode.time = l.GetNodeWait().AsDuration()
	case l.NodeThreshold != nil:
		forNode.opportunities = past(l.GetNodeThreshold())
	}
	if forRack = forNode; l.GetRackWait() != nil {
		forRack.time += l.GetRackWait().AsDuration()
	} else if l.RackThreshold != nil {
		forRack.opportunities += past(l.GetRackThreshold())
	}
	return forNode, forRack
}
