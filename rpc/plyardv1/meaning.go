package plyardv1

import "fmt"

// Ended reports whether an application in this state is over.
func (s ApplicationState) Ended() bool {
	return s == ApplicationState_APPLICATION_STATE_FINISHED ||
		s == ApplicationState_APPLICATION_STATE_FAILED ||
		s == ApplicationState_APPLICATION_STATE_KILLED
}

// Standing returns the application's state while it lives, and its final status after that.
func (a *Application) Standing() Standing {
	switch {
	case a.GetState() == ApplicationState_APPLICATION_STATE_ACCEPTED:
		return Standing_STANDING_ACCEPTED
	case !a.GetState().Ended():
		return Standing_STANDING_RUNNING
	case a.GetFinalStatus() == FinalStatus_FINAL_STATUS_SUCCEEDED:
		return Standing_STANDING_SUCCEEDED
	case a.GetFinalStatus() == FinalStatus_FINAL_STATUS_KILLED:
		return Standing_STANDING_KILLED
	default:
		return Standing_STANDING_FAILED
	}
}

// Ended reports whether an attempt in this state is over.
func (s AttemptState) Ended() bool {
	return s == AttemptState_ATTEMPT_STATE_FINISHED ||
		s == AttemptState_ATTEMPT_STATE_FAILED ||
		s == AttemptState_ATTEMPT_STATE_KILLED
}

// PlatformFault reports whether the cluster took the container away. Such an ending costs a task
// no retry and a master no attempt.
func (c Cause) PlatformFault() bool {
	switch c {
	case Cause_CAUSE_EXPIRED, Cause_CAUSE_NODE_LOST, Cause_CAUSE_NODE_REBOOTED, Cause_CAUSE_NODE_DRAINED,
		Cause_CAUSE_NODE_UNHEALTHY, Cause_CAUSE_NODE_FAULT, Cause_CAUSE_STATUS_LOST, Cause_CAUSE_CLUSTER_RESTORED, Cause_CAUSE_PREEMPTED:
		return true
	default:
		return false
	}
}

// Succeeded reports whether the container's process exited by itself with status 0.
func (e *Ending) Succeeded() bool {
	return e.GetCause() == Cause_CAUSE_EXITED && e.ExitCode != nil && *e.ExitCode == 0
}

// ShellStatus returns the status that a shell would give this ending: the exit code, or 128 plus
// the signal. It is 0 only for a success.
func (e *Ending) ShellStatus() int32 {
	switch {
	case e.Succeeded():
		return 0
	case e.GetSignal() != 0:
		return 128 + e.GetSignal()
	case e.GetExitCode() != 0:
		return e.GetExitCode()
	default:
		return 1
	}
}

// Describe says what happened, as the rest of a sentence that starts with the container's name.
func (e *Ending) Describe() string {
	text, known := causePhrases[e.GetCause()]
	switch {
	case known:
	case e.GetCause() != Cause_CAUSE_EXITED:
		text = "ended with cause " + EnumName(e.GetCause())
	case e.GetSignal() != 0:
		text = fmt.Sprintf("was killed by signal %d", e.GetSignal())
	case e.ExitCode == nil:
		text = "exited with an unknown status"
	default:
		text = fmt.Sprintf("exited with status %d", e.GetExitCode())
	}
	if e.GetMessage() != "" {
		text += ": " + e.GetMessage()
	}
	return text
}

var causePhrases = map[Cause]string{
	Cause_CAUSE_OUT_OF_MEMORY:     "ran out of memory",
	Cause_CAUSE_OUT_OF_DISK:       "wrote past its disk amount",
	Cause_CAUSE_START_FAILED:      "could not start",
	Cause_CAUSE_OUTPUTS_FAILED:    "left outputs that cannot be kept",
	Cause_CAUSE_RELEASED:          "was released by its master",
	Cause_CAUSE_APPLICATION_ENDED: "was stopped as its application ended",
	Cause_CAUSE_ATTEMPT_ENDED:     "was stopped as its attempt ended",
	Cause_CAUSE_MASTER_FINISHED:   "was stopped after it had finished its application",
	Cause_CAUSE_EXPIRED:           "was not started in time",
	Cause_CAUSE_NODE_LOST:         "was lost with its node",
	Cause_CAUSE_NODE_REBOOTED:     "was lost as its node rebooted",
	Cause_CAUSE_NODE_DRAINED:      "was stopped as its node was drained",
	Cause_CAUSE_NODE_UNHEALTHY:    "was stopped as its node turned unhealthy",
	Cause_CAUSE_NODE_FAULT:        "could not be run by its node",
	Cause_CAUSE_STATUS_LOST:       "ended, but its exit status was lost",
	Cause_CAUSE_CLUSTER_RESTORED:  "was written off as the cluster was restored or recovered",
	Cause_CAUSE_PREEMPTED:         "was preempted",
}
