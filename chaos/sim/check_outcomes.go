package sim

import (
	"fmt"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// checkOutcomes holds each application's outcome to a reason for it.
func checkOutcomes(w *world) check {
	judged := map[ids.App]bool{}
	return check{name: "outcomes", applied: func(a applied) error {
		for _, id := range a.changes.Apps {
			app := w.apps[id]
			if judged[id] || !app.State.Ended() {
				continue
			}
			if judged[id] = true; !w.deserves(app, a.state) {
				return fmt.Errorf("%s has ended as %s for no reason: %s", id, app.FinalStatus, app.Diagnostics)
			}
		}
		return nil
	}}
}

// falseStartsAllowed is as in package am.
const falseStartsAllowed = 10

func (w *world) deserves(app *fsm.App, state *fsm.State) bool {
	j := w.jobOf(app.ID)
	switch app.State {
	case pb.ApplicationState_APPLICATION_STATE_KILLED:
		limit := j.submission.GetTimeout().AsDuration()
		return j.doomed || limit > 0 && w.now-j.submitted >= limit
	case pb.ApplicationState_APPLICATION_STATE_FAILED:
		return app.Attempt().ID.Number() >= uint64(app.Submission.GetMaxAttempts())
	default:
	}
	shell := j.shell()
	succeeded, failures, taken := map[string]bool{}, map[string]uint32{}, map[string]int{}
	failed := false
	for c := range state.Containers(app.ID) {
		switch {
		case c.Task == "" || c.Live():
		case c.Ending.Succeeded():
			succeeded[c.Task] = true
		case c.Ending.GetCause().PlatformFault():
			taken[c.Task]++
			failed = failed || shell.GetAtMostOnce() && !c.Ending.GetNeverRan() || taken[c.Task] >= falseStartsAllowed
		case c.Ending.GetCause() != pb.Cause_CAUSE_RELEASED:
			failures[c.Task]++
			failed = failed || failures[c.Task] > shell.GetRetries()
		}
	}
	if j.impatient && len(succeeded) > 0 {
		succeeded[fmt.Sprint(shell.GetTasks()-1)] = true
	}
	if app.FinalStatus == pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		return len(succeeded) == int(shell.GetTasks())
	}
	return failed
}
