package fsm

import (
	"fmt"
	"slices"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// The pause before an attempt doubles with each failure in the window after the first.
const (
	firstBackoff   = time.Second
	longestBackoff = 30 * time.Second
)

func (s *State) registerMaster(op *statev1.RegisterMaster) error {
	live, err := s.LiveAttempt(ids.Attempt(op.GetAttempt()))
	if err != nil {
		return err
	}
	app, attempt := *live, live.Attempt()
	if err := s.registerConstraints(&app, op.GetRequest().GetConstraints()); err != nil {
		return err
	}
	if attempt.State != pb.AttemptState_ATTEMPT_STATE_RUNNING {
		s.note(&app, HistoryMasterRegistered, attempt.Container, fmt.Sprintf("the master of attempt %d registered", attempt.ID.Number()))
	}
	attempt.State = pb.AttemptState_ATTEMPT_STATE_RUNNING
	attempt.Address, attempt.TrackingURL = op.GetRequest().GetAddress(), op.GetRequest().GetTrackingUrl()
	app.setAttempt(attempt)
	app.State = pb.ApplicationState_APPLICATION_STATE_RUNNING
	s.putApp(app)
	return nil
}

func (s *State) finishMaster(op *statev1.FinishMaster) error {
	id, request := ids.Attempt(op.GetAttempt()), op.GetRequest()
	if app := s.App(id.App()); app != nil && app.Attempt().ID == id && app.Attempt().State == pb.AttemptState_ATTEMPT_STATE_FINISHED {
		return nil
	}
	live, err := s.LiveAttempt(id)
	if err != nil {
		return err
	}
	if request.GetFinalStatus() == pb.FinalStatus_FINAL_STATUS_UNSPECIFIED {
		return refuse(Invalid, "attempt %s cannot finish without a final status", id)
	}
	app := *live
	app.ExitCode, app.Counters = request.ExitCode, request.GetCounters()
	s.stop(s.Container(app.Attempt().Container), pb.Cause_CAUSE_MASTER_FINISHED)
	s.closeAttempt(&app, pb.AttemptState_ATTEMPT_STATE_FINISHED, "its master finished the application")
	s.endApp(app, pb.ApplicationState_APPLICATION_STATE_FINISHED, request.GetFinalStatus(), request.GetDiagnostics())
	return nil
}

// expireMaster does not wait for the silent master to die: its attempt is fenced from here on.
func (s *State) expireMaster(op *statev1.ExpireMaster) error {
	app, err := s.LiveAttempt(ids.Attempt(op.GetAttempt()))
	if err != nil {
		return err
	}
	// A master that the platform is stopping falls silent before its node has reported the ending.
	c := s.Container(app.Attempt().Container)
	excused := op.GetNodeSilent() || c != nil && c.Stop.PlatformFault()
	s.stop(c, pb.Cause_CAUSE_ATTEMPT_ENDED)
	s.failAttempt(*app, op.GetDiagnostics(), !excused)
	return nil
}

// masterEnded follows the ending of a master's container.
func (s *State) masterEnded(c *Container) {
	if app := s.App(c.App); !app.State.Ended() && app.Attempt().Container == c.ID {
		why := fmt.Sprintf("its master on %s %s", c.Node, c.Ending.Describe())
		if c.Ending.Succeeded() {
			why += " without finishing the application"
		}
		s.failAttempt(*app, why, !c.Ending.GetCause().PlatformFault())
	}
	// Otherwise other applications' tasks would take the room during the backoff, and the successor
	// might wait for as long as they run. A preempted master's room is what another waits for.
	app, node := *s.App(c.App), s.Node(c.Node)
	if app.Attempt().State == pb.AttemptState_ATTEMPT_STATE_SCHEDULED && app.HeldNode == "" && node.Label == app.MasterLabel &&
		c.Ending.GetCause() != pb.Cause_CAUSE_PREEMPTED && node.Open() && s.Counted(app.MasterSize()).FitsIn(s.Free(node)) {
		app.HeldNode = c.Node
		s.putApp(app)
	}
}

// failAttempt ends the newest attempt and, in the same step, begins the next or fails the application.
func (s *State) failAttempt(app App, why string, counted bool) {
	failed := app.Attempt()
	failed.Counted = counted
	app.setAttempt(failed)
	s.closeAttempt(&app, pb.AttemptState_ATTEMPT_STATE_FAILED, why)

	limit, window := int(app.Submission.GetMaxAttempts()), app.Submission.GetAttemptWindow().AsDuration()
	if app.Submission.GetUnmanaged() != nil {
		limit = 1 // The cluster has no command to start a successor with.
	}
	app.failures = slices.DeleteFunc(slices.Clone(app.failures), func(at time.Duration) bool { return s.now.Clock-at > window })
	cost := "a fault of the platform, not counted"
	if counted {
		app.failures = append(app.failures, s.now.Clock)
		cost = fmt.Sprintf("failure %d of %d within %s", len(app.failures), limit, window)
	}
	s.note(&app, HistoryAttemptFailed, failed.Container, fmt.Sprintf("attempt %d failed (%s): %s", failed.ID.Number(), cost, why))

	giveUp := func(because string) {
		s.endApp(app, pb.ApplicationState_APPLICATION_STATE_FAILED, pb.FinalStatus_FINAL_STATUS_FAILED, because+": "+why)
	}
	switch {
	case limit == 1:
		giveUp("its only attempt failed")
	case len(app.failures) >= limit:
		giveUp(fmt.Sprintf("%d attempts failed within %s; the last", limit, window))
	default:
		s.nextAttempt(app, backoff(&app, failed))
	}
}

// backoff returns the pause after a failed attempt, whose state is still the one it had reached.
func backoff(app *App, failed Attempt) time.Duration {
	switch {
	case failed.Counted && len(app.failures) > 1:
		return min(firstBackoff<<min(len(app.failures)-2, 16), longestBackoff)
	case !failed.Counted && failed.State != pb.AttemptState_ATTEMPT_STATE_RUNNING && failed.ID.Number() > 1:
		// Faults of the platform have no limit, so nodes that can start nothing would spin.
		return firstBackoff
	default:
		return 0
	}
}

func (s *State) nextAttempt(app App, pause time.Duration) {
	next := Attempt{ID: app.ID.Attempt(app.Attempt().ID.Number() + 1), State: pb.AttemptState_ATTEMPT_STATE_SCHEDULED, Started: s.now}
	kept := app.Attempts[max(len(app.Attempts)+1-limits.KeptAttempts, 0):]
	app.Attempts = append(slices.Clip(kept), next)
	if pause > 0 {
		app.BackoffUntil = later(s.now.Clock, pause)
	}
	if app.Submission.GetDiscardContainers() {
		s.discardWork(&app, pb.Cause_CAUSE_ATTEMPT_ENDED)
	}
	s.putApp(app)
	// Each grant names the newest attempt, which is how nodes fence the old one.
	for c := range s.LiveContainers(app.ID) {
		s.changes.Nodes = append(s.changes.Nodes, c.Node)
	}
}

// closeAttempt gives the newest attempt its last state. The caller stores app.
func (s *State) closeAttempt(app *App, state pb.AttemptState, why string) {
	attempt := app.Attempt()
	attempt.State, attempt.Finished, attempt.Diagnostics = state, s.now, limits.Diagnostics(why)
	app.setAttempt(attempt)
}
