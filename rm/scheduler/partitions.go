package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

// Each partition is shared out by itself: it has its own nodes, its own tree of queues with their parts
// of those, and so its own Memo and its own pass. Only what counts whole applications is left to the
// memo of the default partition, which is the home of all.

// partition brings the memo of a label in step with its home's state.
func (m *Memo) partition(label ids.Label) *Memo {
	home := m.home
	if label == "" {
		return home
	}
	if home.labelled[label] == nil {
		maps.DeleteFunc(home.labelled, func(l ids.Label, _ *Memo) bool { return home.state.Label(l) == nil })
		home.labelled[label] = &Memo{label: label, home: home}
	}
	home.labelled[label].catchUp(home.policy, home.state)
	return home.labelled[label]
}

// inPartition returns a queue with the settings that it has among the nodes with a label.
func inPartition(q *fsm.Queue, label ids.Label) *fsm.Queue {
	if label == "" {
		return q
	}
	there, share := *q, q.Spec.GetLabelShares()[string(label)]
	there.Spec = proto.CloneOf(q.Spec)
	there.Spec.Guarantee, there.Spec.Maximum, there.Spec.Minimum = share.GetGuarantee(), share.GetMaximum(), nil
	if share != nil && share.MasterShare != nil {
		there.Spec.MasterShare = share.MasterShare
	}
	return &there
}

// whole returns an application as its home has it.
func (m *Memo) whole(a *app) *app {
	if m == m.home {
		return a
	}
	return m.home.apps[a.ID]
}

// busyLabels returns the partitions in which a pass has something to do, the default one first.
func busyLabels(state *fsm.State) []ids.Label {
	labels := slices.AppendSeq([]ids.Label{""}, state.Wanted())
	for r := range state.Reservations() {
		labels = append(labels, state.Node(r.Node).Label)
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// passIn returns the batch's pass over a partition.
func (b *batch) passIn(label ids.Label) *pass {
	if b.passes[label] == nil {
		b.passes[label] = &pass{batch: b, Memo: b.memo.partition(label)}
		b.passes[label].hear(b.Ready, b.ReadyLog)
	}
	return b.passes[label]
}

// lend gives the idle room of shared labels to tasks that ask for no label and get nothing in their own
// partition. It counts against no queue, so applications take turns, the one that has borrowed the least first.
func (b *batch) lend() {
	home := b.passIn("")
	for label := range b.State.Labels() {
		if !label.GetShared() || len(home.asking) == 0 {
			continue
		}
		p := b.passIn(ids.Label(label.GetName()))
		if p.nodes.best().free.memory <= 0 {
			continue
		}
		borrowers := slices.SortedFunc(maps.Keys(home.asking), func(x, y *app) int { return cmp.Or(cmp.Compare(x.borrowedMiB, y.borrowedMiB), x.ID.Compare(y.ID)) })
		for len(borrowers) > 0 {
			borrowers = slices.DeleteFunc(borrowers, func(a *app) bool { return b.full() || !p.lendOne(home, a) })
		}
	}
}

func (p *pass) lendOne(home *pass, a *app) bool {
	for i := range a.demands {
		d := &a.demands[i]
		if d.count == 0 || d.gang {
			continue
		}
		n := p.firstFor(d, now)
		if n == nil {
			continue
		}
		if _, refused := home.decide(d); refused.reason == NoRoom || refused.reason == QueueMaximum || refused.reason == UserLimit {
			p.occupy(d, n, d.takeReservation())
			home.change(a, func() { home.serveOne(d) })
			return true
		}
	}
	return false
}
