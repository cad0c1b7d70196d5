// Package audit judges a scheduler's decisions by the rules in the manual. It is not API.
//
// It shares no code with the scheduler and keeps nothing between calls: each figure is worked out
// afresh from the state, in the plainest way. So it is slow, and meant for tests, simulations and
// drills. Each function returns the violations, which should be none.
package audit

import (
	"fmt"
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Grant checks a batch of decisions against the state that they were made from, which it leaves as
// it was. No placement may break a limit, but for these allowances: a user may pass the limit by one
// container, a leaf's first master its share, and a dead master's successor any limit of a queue.
func Grant(state *fsm.State, grant *statev1.Grant) (violations []string) {
	for _, r := range grant.GetReservations() {
		for _, id := range r.GetVictims() {
			if why := unjust(state, r, state.Container(ids.Container(id))); why != "" {
				violations = append(violations, fmt.Sprintf("%s is preempted for %s, but %s", id, r.GetApp(), why))
			}
		}
	}
	state = state.Clone()
	for _, p := range grant.GetPlacements() {
		app := state.App(ids.App(p.GetApp()))
		if app == nil || app.State.Ended() {
			return append(violations, fmt.Sprintf("%v is for an application that is not live", p))
		}
		w, held := wishOf(state, app, ids.Ask(p.GetAsk())), state.AppLoad(app.ID).Containers
		if why := (rules{State: state}).forbid(w); why != "" {
			violations = append(violations, fmt.Sprintf("%s was granted on %s, but %s", w, p.GetNode(), why))
		}
		one := &statev1.Grant{Placements: []*statev1.Placement{p}}
		err := state.Apply(state.Index()+1, 0, &statev1.Command{At: state.Now().Proto(), Operation: &statev1.Command_Grant{Grant: one}})
		if err != nil || state.AppLoad(app.ID).Containers == held {
			violations = append(violations, fmt.Sprintf("%s was placed on %s, which the state does not accept", w, p.GetNode()))
		}
	}
	return violations
}

func unjust(state *fsm.State, r *statev1.Reserve, victim *fsm.Container) string {
	settings := state.Scheduling().GetPreemption()
	switch {
	case !settings.GetEnabled() || settings.GetObserveOnly():
		return "preemption is off"
	case victim == nil || !victim.Live() || string(victim.Node) != r.GetNode():
		return "it holds no room on " + r.GetNode()
	case string(victim.App) == r.GetApp():
		return "it is that application's own"
	}
	for earlier := range state.Reservations() {
		if slices.Contains(earlier.Victims, victim.ID) {
			return "" // It was judged then, and this claim only uses room that it leaves over.
		}
	}
	if q := state.Queue(state.App(victim.App).Queue()); q != nil && q.Spec.GetPreemptionDisabled() {
		return "preemption is disabled in " + string(q.Path)
	}
	return ""
}

// Idle checks a state in which the scheduler has nothing more to grant. No node that is ready may
// have room for a container that every limit allows, but for a reservation or a wait for locality.
func Idle(state *fsm.State, ready func(ids.Node) bool, now time.Duration) (violations []string) {
	r, all := rules{State: state, cautious: true}, wishes(state)
	free := map[ids.Node]resources.Resources{}
	for n := range state.Nodes() {
		if n.Open() && ready(n.Name) {
			free[n.Name] = state.Free(n)
		}
	}
	for kept := range state.Reservations() {
		if room, ok := free[kept.Node]; ok {
			free[kept.Node] = room.Sub(wishOf(state, state.App(kept.App), kept.Ask).size)
		}
	}
	places := func(w wish) (nodes []*fsm.Node) {
		if r.forbid(w) != "" || r.holdsOut(w, now) {
			return nil
		}
		for n := range state.Nodes() {
			if room, ok := free[n.Name]; ok && state.Counted(w.size).FitsIn(room) && (w.ask != nil || harmless(state, w, n)) {
				nodes = append(nodes, n)
			}
		}
		return nodes
	}
	for _, w := range all {
		nodes := places(w)
		// A master may wait its turn behind another, and each pass may keep one node for another wish.
		inLine := func(other wish) bool {
			oneLine := other.app.Queue() == w.app.Queue() || state.Scheduling().GetPolicy() == pb.Policy_POLICY_FIFO
			return w.ask == nil && other.ask == nil && oneLine && len(places(other)) == 0
		}
		collects := func(other wish) bool {
			needs := state.Counted(other.size)
			return len(nodes) == 1 && needs.FitsIn(nodes[0].Capacity) && !needs.FitsIn(free[nodes[0].Name])
		}
		if len(nodes) > 0 && !slices.ContainsFunc(all, inLine) && !slices.ContainsFunc(all, collects) {
			violations = append(violations, fmt.Sprintf("%s waits, though no limit binds and %s has %s free", w, nodes[0].Name, free[nodes[0].Name]))
		}
	}
	return violations
}

// A wish is a container that an application waits for.
type wish struct {
	app  *fsm.App
	ask  *fsm.Ask // nil for its master
	size resources.Resources
}

func (w wish) String() string {
	if w.ask == nil {
		return fmt.Sprintf("the master of %s (%s)", w.app.ID, w.size)
	}
	return fmt.Sprintf("a container of ask %q of %s (%s)", w.ask.ID, w.app.ID, w.size)
}

func wishOf(state *fsm.State, app *fsm.App, id ids.Ask) wish {
	if ask := state.Ask(app.ID, id); ask != nil {
		return wish{app, ask, ask.Size}
	}
	return wish{app, nil, app.MasterSize()}
}

func isRunning(app *fsm.App) bool {
	return app.Attempt().State == pb.AttemptState_ATTEMPT_STATE_RUNNING
}

// wishes returns those that the state would accept a grant for.
func wishes(state *fsm.State) (all []wish) {
	for q := range state.Queues() {
		for app := range state.WaitingApps(q.Path) {
			if app.NeedsMaster() {
				all = append(all, wishOf(state, app, ""))
			}
			for ask := range state.OpenAsks(app.ID) {
				if isRunning(app) && app.EventRoom() > 0 {
					all = append(all, wishOf(state, app, ask.ID))
				}
			}
		}
	}
	return all
}

// harmless reports whether a master would certainly leave every task of the cluster room on a node.
func harmless(state *fsm.State, master wish, n *fsm.Node) bool {
	left := n.Capacity.Sub(state.NodeLoad(n.Name).Masters).Sub(master.size)
	for app := range state.LiveApps() {
		if !state.Counted(shellTask(state, app)).FitsIn(left) {
			return false
		}
		for ask := range state.OpenAsks(app.ID) {
			if !state.Counted(ask.Size).FitsIn(left) {
				return false
			}
		}
	}
	return true
}

func shellTask(state *fsm.State, app *fsm.App) resources.Resources {
	if app.Submission.TaskSize() == nil {
		return resources.Resources{}
	}
	return state.Round(state.Queue(app.Queue()), resources.FromProto(app.Submission.TaskSize()))
}

// holdsOut reports whether a wait for locality may still go on: at worst one node has room, and the
// ask waits for as many opportunities as there are nodes, first for its node and then for its rack.
func (r rules) holdsOut(w wish, now time.Duration) bool {
	l := r.Scheduling().GetLocality()
	if w.ask == nil || len(w.ask.Spec.GetPreferredNodes())+len(w.ask.Spec.GetPreferredRacks()) == 0 || l == nil {
		return false
	}
	longest := l.GetNodeWait().AsDuration() + l.GetRackWait().AsDuration()
	if l.NodeDelay != nil || l.NodeThreshold != nil || l.RackThreshold != nil {
		longest += max(l.GetInterval().AsDuration(), time.Second) * time.Duration(2*len(slices.Collect(r.Nodes()))+2)
	}
	return max(now, r.Now().Clock) < w.ask.WaitingSince+longest
}
