package sim

import (
	"fmt"
	"syscall"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// checkEndings holds each committed ending to what really happened to the container.
func checkEndings(w *world) check {
	return check{name: "endings", applied: func(a applied) error {
		if a.cmd.GetReportNode() == nil {
			return nil // Any other ending is given without the node's word, and claims nothing.
		}
		for _, c := range a.changes.Containers {
			if lie := w.lieIn(c.Ending, w.runs[c.ID]); lie != "" {
				return fmt.Errorf("the log says that %s %s, but %s", c.ID, c.Ending.Describe(), lie)
			}
		}
		return nil
	}}
}

func (w *world) lieIn(ending *pb.Ending, run *claim) string {
	ownDoing := ending.GetCause() == pb.Cause_CAUSE_EXITED || ending.GetCause() == pb.Cause_CAUSE_OUT_OF_MEMORY
	switch {
	case ending == nil || run == nil && !ownDoing:
	case run == nil:
		return "it never ran"
	case ending.GetNeverRan():
		return "it did run"
	case run.running():
		return "it still runs"
	case !ownDoing:
	case ending.ShellStatus() != run.outcome.ShellStatus():
		return "it " + run.outcome.Describe()
	// With a full disk a node stops what it must without saving why, and a restart forgets that.
	case run.signalled && !w.diskFilled[run.machine]:
		return "its node sent that signal"
	case ending.GetSignal() == int32(syscall.SIGTERM) && !run.signalled:
		return "that was its machine's shutdown"
	}
	return ""
}
