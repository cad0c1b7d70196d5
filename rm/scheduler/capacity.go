package scheduler

import (
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Capacity guarantees each queue a part of the cluster, and lends out what a queue leaves idle. The
// queue that uses the least of its guarantee goes next.
type Capacity struct{ lenient }

// Schedule implements Scheduler.
func (c Capacity) Schedule(in Input) Plan { return schedule(c, in) }

func (Capacity) divide(m *Memo, all []*queue) {
	m.guarantee(all)
	for _, q := range all {
		if q.Leaf() && q.Spec.MasterShare != nil {
			q.masterLimit = m.fraction(q.Spec.GetMasterShare(), q.maximum.amount)
		}
	}
}

// rank puts the queues without a guarantee last, and among equals the larger guarantee first.
func (Capacity) rank(m *Memo, q *queue) keys {
	used, guaranteed := m.measureIn(q, q.used), m.measureIn(q, q.guarantee)
	var priority float64
	if q.parent.Spec.GetOrdering() == pb.Ordering_ORDERING_PRIORITY_UTILIZATION {
		priority = -float64(q.Spec.GetPriority())
	}
	switch {
	case guaranteed == 0:
		return keys{2, priority, used}
	case used >= guaranteed:
		return keys{1, priority, used / guaranteed, -guaranteed}
	default:
		return keys{0, priority, used / guaranteed, -guaranteed}
	}
}

// userLimit is the greater of an equal slice among the users who contend and the least slice that
// the queue allows, but no more than the queue's factor times its guarantee.
func (Capacity) userLimit(m *Memo, u *user) (resources.Resources, bool) {
	q, active := u.leaf, u.contention()
	if q.Spec.UserLimitFactor == nil && q.Spec.GetMinUserPercent() >= 100 && u.weight >= 1 {
		return resources.Resources{}, false
	}
	guarantee := q.guarantee.Max(m.step)
	// The queue as it is shared now: a borrower's grows with it, one container ahead.
	current := guarantee
	if m.measure(q.used) >= m.measure(guarantee) {
		current = q.used.Add(m.step)
	}
	return m.each(func(k kind) int64 {
		step := k.of(m.step)
		equal := float64(k.of(active.used)+step) * 1000 / float64(max(active.weight, 1))
		slice := max(ceil(equal), ceil(float64(k.of(current))*q.Spec.GetMinUserPercent()/100))
		if q.Spec.UserLimitFactor != nil {
			slice = min(slice, floor(float64(k.of(guarantee))*q.Spec.GetUserLimitFactor()))
		}
		return u.weighted(slice, step)
	}), true
}

func (Capacity) userCap(m *Memo, u *user) (resources.Resources, bool) {
	q := u.leaf
	return m.each(func(k kind) int64 {
		return u.weighted(floor(float64(k.of(q.guarantee.Max(m.step)))*q.Spec.GetUserLimitFactor()), k.of(m.step))
	}), q.Spec.UserLimitFactor != nil
}

func (u *user) weighted(slice, step int64) int64 {
	return roundDown(floor(float64(roundUp(slice, step))*u.weight), step)
}

// contention returns the leaf's with u in it.
func (u *user) contention() contention {
	active := u.leaf.active
	if u.asking == 0 {
		active.add(&user{weight: u.weight, usage: usage{used: u.used, asking: 1}}, 1)
	}
	return active
}

func (Capacity) userMasterLimit(m *Memo, u *user) limit {
	q := u.leaf
	slice := min(1, u.weight*max(q.Spec.GetMinUserPercent()/100, 1/float64(u.contention().users)))
	switch {
	case q.Spec.MasterShare == nil || q.Spec.UserLimitFactor == nil && slice == 1:
		return limit{}
	case q.Spec.UserLimitFactor == nil:
		return m.fraction(slice, q.masterLimit.amount)
	default:
		return m.fraction(q.Spec.GetMasterShare()*slice*q.Spec.GetUserLimitFactor(), q.guarantee)
	}
}

// patience never waits for more opportunities than one from every node.
func (Capacity) patience(m *Memo, d *demand) (forNode, forRack wait) {
	l, nodes := m.settings.GetLocality(), int64(m.nodes.open)
	if l == nil || l.NodeDelay == nil {
		return wait{}, wait{}
	}
	node := int64(l.GetNodeDelay())
	rack := node + int64(l.GetRackDelay())
	if l.RackDelay == nil {
		named := int64(len(d.ask.Spec.GetPreferredNodes()) + len(m.preferredRacks(d)))
		rack = max(node, int64(d.count)*min(named, nodes)/max(nodes, 1))
	}
	return wait{opportunities: min(node, nodes) + 1}, wait{opportunities: min(rack, nodes) + 1}
}
