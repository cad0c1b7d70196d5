package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// commitMaster applies an acknowledgement together with everything that the master decided from
// the acknowledged events. That is what makes it handle each event once, whenever it dies.
func (s *State) commitMaster(op *statev1.CommitMaster) error {
	live, err := s.LiveAttempt(ids.Attempt(op.GetAttempt()))
	if err != nil {
		return err
	}
	app, commit := *live, op.GetRequest()
	if app.Committed(commit) {
		return nil
	}
	if err := cmp.Or(checkTurn(&app, commit), s.checkCheckpoint(&app, commit), s.checkAsks(&app, commit), s.checkContainers(&app, commit), checkSteps(&app, commit)); err != nil {
		return err
	}

	for _, key := range commit.GetDelete() {
		s.deleteCheckpoint(app.ID, key)
	}
	for key, value := range commit.GetPut() {
		s.putCheckpoint(app.ID, key, value)
	}
	for _, id := range commit.GetWithdraw() {
		s.deleteAsk(app.ID, ids.Ask(id))
	}
	s.putAsks(app.ID, s.asksFrom(&app, commit.GetAsks())...)
	for _, id := range slices.Sorted(maps.Keys(commit.GetAssign())) {
		c := *s.Container(ids.Container(id))
		c.Task = commit.GetAssign()[id]
		s.putContainer(c)
	}
	for _, id := range commit.GetRelease() {
		s.stop(s.Container(ids.Container(id)), pb.Cause_CAUSE_RELEASED)
	}
	s.reportSteps(&app, commit.GetSteps())
	s.acknowledge(&app, commit.GetAcknowledge())
	app.Revision, app.lastCommit = commit.GetRevision(), ids.Request(commit.GetRequestId())
	s.putApp(app)
	return nil
}

// asksFrom returns the records of the asks that a master has sent. The leader has refused a commit that repeats an id.
func (s *State) asksFrom(app *App, specs []*pb.Ask) []*Ask {
	asks := make([]*Ask, len(specs))
	var asked, rounded resources.Resources // Most asks have the size of the one before.
	for i, spec := range specs {
		ask := Ask{App: app.ID, ID: ids.Ask(spec.GetId()), Spec: spec, WaitingSince: s.now.Clock}
		if old := s.Ask(app.ID, ask.ID); old != nil {
			if ask.Granted, ask.Size = old.Granted, old.Size; old.Pending() > 0 {
				ask.WaitingSince = old.WaitingSince
			}
		} else {
			if size := resources.FromProto(spec.GetResources()); rounded.IsZero() || !size.Equal(asked) {
				asked, rounded = size, s.Round(s.Queue(app.queue), size)
			}
			ask.Size = rounded
		}
		asks[i] = app.resolve(ask)
	}
	return asks
}

// Committed reports whether a commit is a repeat of the application's latest.
func (a *App) Committed(commit *pb.CommitRequest) bool {
	return a.Revision > 0 && commit.GetRevision() == a.Revision && ids.Request(commit.GetRequestId()) == a.lastCommit
}

func checkTurn(app *App, commit *pb.CommitRequest) error {
	switch {
	case app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING:
		return refuse(Conflict, "attempt %s must register before it commits", app.Attempt().ID)
	case commit.GetRevision() != app.Revision+1:
		return refuse(Conflict, "the commit would make revision %d, but the application is at %d: register again", commit.GetRevision(), app.Revision)
	case commit.GetAcknowledge() > app.LastEvent:
		return refuse(Invalid, "the commit acknowledges event %d, but the last one is %d", commit.GetAcknowledge(), app.LastEvent)
	}
	return nil
}

func (s *State) checkCheckpoint(app *App, commit *pb.CommitRequest) error {
	size := s.tallies.get(app.ID).checkpointBytes
	touched := slices.AppendSeq(slices.Clone(commit.GetDelete()), maps.Keys(commit.GetPut()))
	slices.Sort(touched)
	for _, key := range slices.Compact(touched) {
		size -= s.checkpointBytes(app.ID, key)
	}
	for key, value := range commit.GetPut() {
		size += int64(len(key) + len(value))
	}
	return exhausted(limits.Check("the bytes of a checkpoint", size, limits.CheckpointBytes))
}

func (s *State) checkAsks(app *App, commit *pb.CommitRequest) error {
	total := s.tallies.get(app.ID)
	replaced := map[ids.Ask]bool{}
	takeOut := func(id ids.Ask) *Ask {
		old := s.Ask(app.ID, id)
		if old == nil || replaced[id] {
			return nil
		}
		replaced[id] = true
		total.asks--
		total.pending.Containers -= int64(old.Pending())
		return old
	}
	for _, id := range commit.GetWithdraw() {
		takeOut(ids.Ask(id))
	}
	for _, spec := range commit.GetAsks() {
		if spec.GetId() == "" {
			return refuse(Invalid, "an ask needs an id")
		}
		if err := checkAmounts("an ask's size", spec.GetResources()); err != nil {
			return err
		}
		next := Ask{Spec: spec}
		if old := takeOut(ids.Ask(spec.GetId())); old != nil {
			if was, size := resources.FromProto(old.Spec.GetResources()), resources.FromProto(spec.GetResources()); !size.Equal(was) {
				return refuse(Invalid, "ask %q is for containers of %s and cannot change to %s: use a new id", old.ID, was, size)
			}
			next.Granted = old.Granted
		}
		if _, err := ConstraintOf(spec, nil); err != nil {
			return err
		}
		if spec.GetGang() && next.Pending() > limits.Gang {
			return exhausted(limits.Check("the containers that a gang waits for", int64(min(next.Pending(), 1<<40)), limits.Gang))
		}
		total.asks++
		total.pending.Containers += int64(min(next.Pending(), 1<<40)) // The sum cannot overflow, and is still refused.
	}
	return exhausted(cmp.Or(
		limits.Check("the asks of an application", total.asks, limits.Asks),
		limits.Check("the containers that an application waits for", total.pending.Containers, limits.PendingContainers),
	))
}

// checkContainers lets a master release a container that has been pruned: it is long gone.
func (s *State) checkContainers(app *App, commit *pb.CommitRequest) error {
	check := func(id string, mayBeGone bool) error {
		c := s.Container(ids.Container(id))
		if c == nil && mayBeGone && ids.Container(id).App() == app.ID || c != nil && app.Owns(c) {
			return nil
		}
		return refuse(Invalid, "%.80q is not one of the task containers of attempt %s", id, app.Attempt().ID)
	}
	for _, id := range slices.Sorted(maps.Keys(commit.GetAssign())) {
		if err := check(id, false); err != nil {
			return err
		}
	}
	for _, id := range commit.GetRelease() {
		if err := check(id, true); err != nil {
			return err
		}
	}
	return nil
}

// tell adds an event about c to its application's stream, if the master is to hear of it. The
// caller stores app.
func (s *State) tell(app *App, c *Container, e event) {
	if app.Owns(c) {
		app.LastEvent++
		e.container = c.ID
		s.events.set(pairOf(app.ID, app.LastEvent), e)
	}
}

// acknowledge drops events up to a sequence number, and then the oldest ended containers that are
// over the limit and that no event names. The caller stores app.
func (s *State) acknowledge(app *App, upTo uint64) {
	for ; app.Acknowledged < upTo; app.Acknowledged++ {
		s.events.delete(pairOf(app.ID, app.Acknowledged+1))
	}
	for s.tallies.get(app.ID).ended > limits.KeptContainersPerApp {
		oldest := s.oldestEnded(app.ID)
		if oldest.lastEvent > app.Acknowledged {
			return
		}
		s.replaceContainer(s.App(app.ID), oldest.ID, nil)
	}
}

func (s *State) oldestEnded(app ids.App) *Container {
	for key := range under(s.endedInApp, app) {
		return s.Container(key.item)
	}
	return nil
}

// EventRoom returns how many more containers an application may be granted before its master
// must acknowledge some events.
func (a *App) EventRoom() uint64 {
	return limits.Events - min(a.LastEvent-a.Acknowledged, limits.Events)
}
