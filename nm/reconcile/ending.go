package reconcile

import (
	"cmp"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

const purgedMessage = "its node was shut down with all its containers"

// NeverRan returns the ending of a container whose command certainly never began.
func NeverRan(cause plyardv1.Cause, message string) *plyardv1.Ending {
	return &plyardv1.Ending{Cause: cause, Message: limits.Diagnostics(message), NeverRan: true}
}

// ending returns what to report as the container's ending, or nil if it is too early.
func (c *container) ending() *plyardv1.Ending {
	switch {
	case c.phase == idle || c.phase == prepared:
		return c.record.Verdict
	case c.phase != exited || c.stop == underWay || c.store != done && !c.exit.GetNeverRan():
		return nil
	case c.record.Verdict != nil:
		return c.record.Verdict
	}
	ending := proto.CloneOf(c.exit)
	killed := ending.GetSignal() == int32(syscall.SIGKILL) || ending.GetCause() == plyardv1.Cause_CAUSE_STATUS_LOST
	switch {
	case c.record.Stop == plyardv1.Cause_CAUSE_OUT_OF_DISK:
		ending.Cause, ending.Message = c.record.Stop, "its limit is "+resources.FormatMiB(c.named(resources.Disk))
	case c.record.Stop != noCause:
		ending.Cause, ending.Message = c.record.Stop, ""
	case ending.GetCause() == plyardv1.Cause_CAUSE_OUT_OF_MEMORY:
		ending.Message = "its limit is " + resources.FormatMiB(c.record.Size.MemoryMiB)
	case c.record.Purged && killed:
		ending.Cause, ending.Message = plyardv1.Cause_CAUSE_NODE_REBOOTED, purgedMessage
	case c.earlierBoot && looksShutDown(ending):
		ending.Cause, ending.Message = plyardv1.Cause_CAUSE_NODE_REBOOTED, "the shutdown ended it"
	case !ending.Succeeded():
	case c.earlierBoot && len(c.outputs()) > 0:
		ending.Cause, ending.Message = plyardv1.Cause_CAUSE_NODE_REBOOTED, "its outputs were not stored yet"
	case c.kept.BadOutputs != "":
		ending.Cause, ending.Message = plyardv1.Cause_CAUSE_OUTPUTS_FAILED, limits.Diagnostics(c.kept.BadOutputs)
	case c.kept.Abandoned:
		ending.Cause, ending.Message = c.hurriedBy, "its outputs were not stored yet"
	}
	return ending
}

// looksShutDown reports whether a task ended as tasks do when a machine shuts down in good order:
// by a signal that every process is sent, or with the code by which a shell passes that on. Its shim
// outlives it by long enough to record that as an ordinary exit.
func looksShutDown(ending *plyardv1.Ending) bool {
	signal := syscall.Signal(cmp.Or(ending.GetSignal(), ending.GetExitCode()-128))
	return ending.GetCause() == plyardv1.Cause_CAUSE_EXITED &&
		(signal == syscall.SIGTERM || signal == syscall.SIGHUP || signal == syscall.SIGKILL)
}
