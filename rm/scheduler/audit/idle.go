package audit

import (
	"fmt"
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Idle checks a state in which the scheduler has nothing more to grant. No node that is ready may
// have room for a container that every limit allows, but for a reservation or a wait for locality.
func Idle(state *fsm.State, ready func(ids.Node) bool, now time.Duration) (violations []string) {
	v := idle{State: state, now: now, all: wishes(state), free: map[ids.Node]resources.Resources{}}
	for n := range state.Nodes() {
		if n.Open() && ready(n.Name) {
			v.free[n.Name] = state.Free(n)
		}
	}
	for kept := range state.Reservations() {
		w := wishOf(state, state.App(kept.App), kept.Ask)
		if room, ok := v.free[kept.Node]; ok {
			v.free[kept.Node] = room.Sub(w.size)
		}
		if w.gang() { // Its room may be anywhere in the partition.
			for n := range (rules{State: state, label: w.label()}).Nodes() {
				delete(v.free, n.Name)
			}
		}
	}
	for _, w := range v.all {
		if nodes := v.places(w); len(nodes) > 0 && !v.inLine(w) && !v.collected(nodes) {
			violations = append(violations, fmt.Sprintf("%s waits, though no limit binds and %s has %s free", w, nodes[0].Name, v.free[nodes[0].Name]))
		}
	}
	return violations
}

type idle struct {
	*fsm.State
	now  time.Duration
	all  []wish
	free map[ids.Node]resources.Resources
}

// places returns the nodes that certainly could be granted for a wish.
func (v idle) places(w wish) (nodes []*fsm.Node) {
	r := rules{State: v.State, label: w.label(), cautious: true}
	if r.holdsOut(w, v.now) {
		return nil
	}
	atHome := r.forbid(w) == ""
	borrows := w.ask != nil && w.label() == "" && !w.gang() && r.forbidAnywhere(w) == "" && v.claimsFor(w) < w.ask.Pending()
	seats := uint64(0)
	for n := range v.Nodes() {
		room, ok := v.free[n.Name]
		if !ok || !v.Counted(w.size).FitsIn(room) || unmet(v.State, w, n) != "" || w.ask == nil && !v.harmless(w, n) {
			continue
		}
		if atHome && n.Label == w.label() || borrows && v.Label(n.Label).GetShared() {
			nodes = append(nodes, n)
			for k := int64(1); uint64(k) <= w.count() && v.Counted(w.size).Times(k).FitsIn(room); k++ {
				seats++
			}
		}
	}
	// How many of a gang fit under its own tags depends on the order in which they are tried.
	if w.gang() && (seats < w.count() || w.choosy() && len(w.ask.Spec.GetTags()) > 0) {
		return nil
	}
	return nodes
}

// claimsFor counts the containers of a wish for which room is being preempted. Those wait for it, and do not borrow.
func (v idle) claimsFor(w wish) (n uint64) {
	for r := range v.Reservations() {
		if r.App == w.app.ID && r.Ask == w.ask.ID && len(r.Victims) > 0 {
			n++
		}
	}
	return n
}

// inLine reports whether a master may be waiting its turn behind another.
func (v idle) inLine(w wish) bool {
	return w.ask == nil && slices.ContainsFunc(v.all, func(other wish) bool {
		oneLine := other.app.Queue() == w.app.Queue() || v.Scheduling().GetPolicy() == pb.Policy_POLICY_FIFO
		for r := range v.Reservations() {
			oneLine = oneLine || r.App == other.app.ID && other.label() == w.label()
		}
		return other.ask == nil && oneLine && len(v.places(other)) == 0
	})
}

// collected reports whether some nodes may all be kept for other wishes. A pass keeps one in each
// partition, and one for each wish with a constraint. A gang may have needed any one of its nodes.
func (v idle) collected(nodes []*fsm.Node) bool {
	spare := map[ids.Label]int{}
	for _, other := range v.all {
		if other.choosy() {
			spare[other.label()]++
		}
	}
	kept := func(n *fsm.Node) bool {
		collects := func(other wish) bool {
			needs := v.Counted(other.size)
			return other.label() == n.Label && needs.FitsIn(n.Capacity) && (other.choosy() || !needs.FitsIn(v.free[n.Name]))
		}
		spare[n.Label]--
		return spare[n.Label] >= -1 && slices.ContainsFunc(v.all, collects)
	}
	return !slices.ContainsFunc(nodes, func(n *fsm.Node) bool { return !kept(n) })
}

// harmless reports whether a master would certainly leave every task of the cluster room on a node.
// Of its own gang that is never certain: a shell job's, or one that a preempted master has asked for.
func (v idle) harmless(master wish, n *fsm.Node) bool {
	left := n.Capacity.Sub(v.NodeLoad(n.Name).Masters).Sub(master.size)
	for app := range v.LiveApps() {
		if !v.Counted(shellTask(v.State, app)).FitsIn(left) {
			return false
		}
		for ask := range v.OpenAsks(app.ID) {
			if !v.Counted(ask.Size).FitsIn(left) {
				return false
			}
		}
	}
	job := master.app.Submission.GetShell()
	return !job.GetGang() && job.GetPlacement() == "" && !v.inheritsGang(master.app)
}

func (v idle) inheritsGang(app *fsm.App) bool {
	if len(app.Attempts) < 2 {
		return false
	}
	last := v.Container(app.Attempts[len(app.Attempts)-2].Container)
	return last != nil && last.Ending.GetCause() == pb.Cause_CAUSE_PREEMPTED &&
		slices.ContainsFunc(slices.Collect(v.OpenAsks(app.ID)), func(ask *fsm.Ask) bool { return ask.Spec.GetGang() })
}
