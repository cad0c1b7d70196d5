package sim

import (
	"fmt"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// checkPromise holds that the death of Plyard's own processes costs no running task, and no master but
// the one that died. It judges until the first harsh fault, and many seeds have none.
func checkPromise(w *world) check {
	return check{name: "promise", applied: func(a applied) error {
		if w.harsh {
			return nil
		}
		for _, c := range a.changes.Containers {
			run := w.runs[c.ID]
			switch cause := c.Ending.GetCause(); {
			case run == nil || cause == pb.Cause_CAUSE_PREEMPTED: // The operator has asked for that.
			case cause == pb.Cause_CAUSE_STATUS_LOST && run.shimDied && run.parent.process.dead:
			case cause.PlatformFault():
				return fmt.Errorf("%s ran, and %s", c.ID, c.Ending.Describe())
			case c.Master && a.cmd.GetExpireMaster() != nil && !run.master.troubled:
				return fmt.Errorf("%s was replaced while it was well: %s", run.master.attempt, a.cmd.GetExpireMaster().GetDiagnostics())
			}
		}
		return nil
	}}
}
