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

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Grant checks a batch of decisions against the state that they were made from, which it leaves as
// it was. No placement may break a limit, but for these allowances: a user may pass the limit by one
// container or gang, or hold one task beside masters; a leaf's first master may pass its share; and a dead
// master's successor, and a task in borrowed room, any limit on what a queue holds.
func Grant(state *fsm.State, grant *statev1.Grant) (violations []string) {
	for _, r := range grant.GetReservations() {
		for _, id := range r.GetVictims() {
			if why := unjust(state, r, state.Container(ids.Container(id))); why != "" {
				violations = append(violations, fmt.Sprintf("%s is preempted for %s, but %s", id, r.GetApp(), why))
			}
		}
	}
	state = state.Clone()
	for rest := grant.GetPlacements(); len(rest) > 0; {
		app := state.App(ids.App(rest[0].GetApp()))
		if app == nil || app.State.Ended() {
			return append(violations, fmt.Sprintf("%v is for an application that is not live", rest[0]))
		}
		w := wishOf(state, app, ids.Ask(rest[0].GetAsk()))
		together := rest[:min(uint64(len(rest)), max(w.count(), 1))]
		violations, rest = append(violations, place(state, w, together)...), rest[len(together):]
	}
	return violations
}

// place judges one placement, or those of a gang, and carries them out.
func place(state *fsm.State, w wish, placements []*statev1.Placement) (violations []string) {
	r, first := rules{State: state, label: w.label()}, state.Node(ids.Node(placements[0].GetNode()))
	why := r.forbid(w)
	if first != nil && first.Label != w.label() {
		if why = r.forbidAnywhere(w); w.ask == nil || w.gang() || w.label() != "" || !state.Label(first.Label).GetShared() {
			why = "that node is in another partition"
		}
	}
	if why != "" {
		violations = append(violations, fmt.Sprintf("%s was granted on %s, but %s", w, placements[0].GetNode(), why))
	}
	apart := disband(state, w)
	for _, p := range placements {
		if why := unfit(apart, w, ids.Node(p.GetNode())); why != "" {
			violations = append(violations, fmt.Sprintf("%s was granted on %s, against %s", w, p.GetNode(), why))
		}
		takes(apart, p)
	}
	if takes(state, placements...) != max(w.count(), 1) {
		violations = append(violations, fmt.Sprintf("%s was placed on %s, which the state does not accept", w, placements[0].GetNode()))
	}
	return violations
}

// disband returns a copy of a state in which a wish is no gang, so that its containers can be judged one by one.
func disband(state *fsm.State, w wish) *fsm.State {
	apart := state.Clone()
	if w.gang() {
		spec := proto.CloneOf(w.ask.Spec)
		spec.Gang = false
		request := &pb.CommitRequest{Revision: w.app.Revision + 1, Asks: []*pb.Ask{spec}}
		apply(apart, &statev1.Command{Operation: &statev1.Command_CommitMaster{CommitMaster: &statev1.CommitMaster{Attempt: string(w.app.Attempt().ID), Request: request}}})
	}
	return apart
}

// takes carries out placements for one application, and returns how many the state has accepted.
func takes(state *fsm.State, placements ...*statev1.Placement) uint64 {
	app := ids.App(placements[0].GetApp())
	held := state.AppLoad(app).Containers
	apply(state, &statev1.Command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Placements: placements}}})
	return uint64(state.AppLoad(app).Containers - held)
}

// apply leaves a refusal to show in what the state then lacks.
func apply(state *fsm.State, cmd *statev1.Command) {
	cmd.At = state.Now().Proto()
	_ = state.Apply(state.Index()+1, 0, cmd)
}

func unjust(state *fsm.State, r *statev1.Reserve, victim *fsm.Container) string {
	settings := state.Scheduling().GetPreemption()
	switch {
	case victim == nil || !victim.Live() || string(victim.Node) != r.GetNode():
		return "it holds no room on " + r.GetNode()
	case r.GetAsk() != "" && onlyWaits(state, victim), deadlocked(state, ids.App(r.GetApp()), victim):
		return ""
	case !settings.GetEnabled() || settings.GetObserveOnly():
		return "preemption is off"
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

// onlyWaits reports whether a container is a master that may be taken to end a standoff: it waits for
// tasks, holds none, and will have a successor.
func onlyWaits(state *fsm.State, c *fsm.Container) bool {
	return c.Master && state.AppLoad(c.App).Containers == 1 && len(slices.Collect(state.OpenAsks(c.App))) > 0 &&
		state.App(c.App).Submission.GetMaxAttempts() != 1
}

// deadlocked reports whether a container may be taken for another application because both have waited
// for a gang for the whole timeout, and it is a master or has run for as long.
func deadlocked(state *fsm.State, claimant ids.App, c *fsm.Container) bool {
	timeout := state.Scheduling().GetDeadlockTimeout()
	since := state.Now().Clock - timeout.AsDuration()
	waits := func(app ids.App) bool {
		return slices.ContainsFunc(slices.Collect(state.OpenAsks(app)), func(a *fsm.Ask) bool { return a.Spec.GetGang() && a.WaitingSince <= since })
	}
	return timeout != nil && claimant != c.App && waits(claimant) && waits(c.App) && (c.Master || c.Granted.Clock <= since)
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

func (w wish) gang() bool { return w.ask != nil && w.ask.Spec.GetGang() }

// count returns how many containers are granted at once.
func (w wish) count() uint64 {
	if w.gang() {
		return w.ask.Pending()
	}
	return 1
}

func (w wish) label() ids.Label {
	if w.ask == nil {
		return w.app.MasterLabel
	}
	return w.ask.NodeLabel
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
				if w := wishOf(state, app, ask.ID); isRunning(app) && app.EventRoom() >= w.count() {
					all = append(all, w)
				}
			}
		}
	}
	return all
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
