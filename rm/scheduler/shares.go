package scheduler

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Share is what a queue's settings come to in the cluster as it is now.
type Share struct {
	// Guarantee is what it gets if every queue is busy. Under Fair that is its steady share.
	Guarantee resources.Resources
	// FairShare is what Fair owes it while idle queues are left out.
	FairShare resources.Resources
	Maximum   resources.Resources
	// MasterLimit is zero in a parent, and the maximum in a leaf that has none.
	MasterLimit resources.Resources
	// Used and Pending are what the applications in and below it hold and wait for.
	Used, Pending resources.Resources
}

// Shares returns each queue's share of the nodes without a label. Under FIFO every queue may have the whole cluster, and none is
// guaranteed any of it.
func Shares(state *fsm.State) map[ids.Queue]Share { return new(Memo).Shares(state) }

// Shares is for those who ask again and again: it reads only the applications that have changed.
func (m *Memo) Shares(state *fsm.State) map[ids.Queue]Share { return m.SharesOf(state, "") }

// SharesOf returns each queue's share of the nodes with a label.
func (m *Memo) SharesOf(state *fsm.State, label ids.Label) map[ids.Queue]Share {
	p := policyOf(state)
	if p == (FIFO{}) {
		p = lenient{}
	}
	m, shares := recall(m, p, state).partition(label), map[ids.Queue]Share{}
	var descend func(q *queue, steady resources.Resources)
	descend = func(q *queue, steady resources.Resources) {
		share := Share{Guarantee: q.guarantee, Maximum: q.maximum.amount, Used: q.used, Pending: q.pending}
		switch p.(type) {
		case Fair:
			share.Guarantee, share.FairShare = steady, m.fairShare(q)
		case lenient:
			share.Maximum = m.total
		}
		if most := p.masterLimit(m, q); len(most.kinds) > 0 && q.Leaf() {
			share.MasterLimit = most.amount
		} else if q.Leaf() {
			share.MasterLimit = share.Maximum
		}
		shares[q.Path] = share
		for i, part := range m.split(q, steady, func(*queue) bool { return true }) {
			descend(q.children[i], part)
		}
	}
	descend(m.root, m.root.maximum.amount)
	return shares
}

// Fractions returns the part of a partition's memory, from 0 to 1, that Capacity guarantees each
// queue. One without nodes is taken to be just large enough for the absolute guarantees.
func Fractions(state *fsm.State, label ids.Label) map[ids.Queue]float64 {
	var total resources.Resources
	for n := range state.Nodes() {
		if n.Open() && n.Label == label {
			total.MemoryMiB += n.Capacity.MemoryMiB
		}
	}
	if total.IsZero() {
		for q := range state.Children(fsm.RootQueue) {
			total.MemoryMiB += amountOf(inPartition(q, label).Spec.GetGuarantee(), memory).GetAbsolute()
		}
	}
	total.MemoryMiB = max(total.MemoryMiB, 1)
	m, fractions := &Memo{state: state, label: label}, map[ids.Queue]float64{}
	for q, amount := range guarantees(m.plant(lenient{}, total), memory, total.MemoryMiB, nil) {
		fractions[q.Path] = amount / float64(total.MemoryMiB)
	}
	return fractions
}

// Headroom returns how much more an application could hold now: the least that its user's limit,
// its queues' maxima and the free room leave, in the partition of its tasks. memo may be nil.
func Headroom(state *fsm.State, memo *Memo, id ids.App) resources.Resources {
	record := state.App(id)
	if record == nil || record.State.Ended() {
		return resources.Resources{}
	}
	m := recall(memo, policyOf(state), state).partition(record.NodeLabel)
	a := m.apps[id]
	forUser, limited := m.policy.userLimit(m, a.user)
	return m.each(func(k kind) int64 {
		room := k.of(m.nodes.free)
		if m.memoryOnly && k != memory {
			return max(room, 0)
		}
		within := func(most, held resources.Resources) {
			room = min(room, roundDown(max(k.of(most)-k.of(held), 0), k.of(m.step)))
		}
		if limited {
			within(forUser, a.user.used)
		}
		for q := a.user.leaf; q != nil; q = q.parent {
			if k.of(q.maximum.amount) < k.of(m.total) {
				within(q.maximum.amount, q.used)
			}
		}
		return max(room, 0)
	})
}

// CheckGrowth refuses to let a running container grow past the maximum of a queue. memo may be nil.
func CheckGrowth(state *fsm.State, memo *Memo, c *fsm.Container, to *pb.Resources) error {
	m, more := recall(memo, policyOf(state), state).partition(c.NodeLabel), c.Holds().Max(resources.FromProto(to)).Sub(c.Holds())
	if a := m.apps[c.App]; a != nil && m.atHome(c) {
		for q := a.user.leaf; q != nil; q = q.parent {
			if !q.maximum.admits(q.used, more) {
				return fmt.Errorf("container %s cannot grow by %s: queue %s holds %s, and its maximum is %s", c.ID, more, q.Path, q.maximum.of(q.used), q.maximum)
			}
		}
	}
	return nil
}

// CheckMove refuses to let an application that has started take a queue past its maximum or its limit
// on running applications. One that has not started waits for both in its new leaf.
func CheckMove(state *fsm.State, id ids.App, leaf ids.Queue) error {
	home := recall(nil, policyOf(state), state.WithLeaf(leaf))
	err := home.checkMove(id, leaf)
	for label := range state.Labels() {
		if name := ids.Label(label.GetName()); err == nil && state.LoadIn(id, name).Containers > 0 {
			err = home.partition(name).checkMove(id, leaf)
		}
	}
	return err
}

func (m *Memo) checkMove(id ids.App, leaf ids.Queue) error {
	a := m.apps[id]
	if a == nil || a.started == 0 {
		return nil
	}
	counted := slices.Collect(a.Queue().Lineage())
	for q := m.queues[leaf]; q != nil && !slices.Contains(counted, q.Path); q = q.parent {
		switch {
		case q.runsEnough():
			return fmt.Errorf("queue %s runs %d applications, and may run %d: wait for one to end, or raise %s",
				q.Path, q.started, q.Spec.GetMaxRunningApps(), runningSetting.name(m.settings, q, a.User))
		case !q.maximum.admits(q.used, a.used):
			return fmt.Errorf("%s holds %s, and queue %s holds %s of its maximum of %s: wait for containers to end, or raise %s",
				id, q.maximum.of(a.used), q.Path, q.maximum.of(q.used), q.maximum, maximumSetting.forLabel(m.label).name(m.settings, q, a.User))
		}
	}
	return nil
}
