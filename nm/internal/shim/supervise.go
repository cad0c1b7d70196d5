package shim

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/starter"
)

// oomInterval is how long a container may go on after the kernel killed one of its lesser processes.
// Only v1 needs the check, and its notice comes before the kill, or not at all if the whole machine
// is short of memory. So the counter is read instead.
const oomInterval = 250 * time.Millisecond

// Supervise waits for the task to end, kills whatever it leaves, and says how it ended. Only its
// parent learns the status. The task stays a zombie, to be reaped once the Exit is recorded.
func Supervise(ctx context.Context, task starter.Task, group cgroup.Group) (Exit, error) {
	if err := awaitEndOrOOM(ctx, task.Process, group); err != nil {
		return Exit{}, err
	}
	crashpoint.Reach("shim.finish.ended")
	if err := group.Kill(ctx); err != nil {
		return Exit{}, err
	}
	_ = task.Process.Signal(unix.SIGKILL) // A task that runs as root can leave its cgroup.
	if err := task.Process.Wait(ctx); err != nil {
		return Exit{}, err
	}
	usage := group.Usage()
	usage.MemoryBytes = nil
	status, known := task.Process.Status()
	exit := judge(status, known, group.OutOfMemory())
	exit.Started, exit.Ended, exit.Usage = task.Started, time.Now(), usage
	return exit, nil
}

func awaitEndOrOOM(ctx context.Context, task proc.ID, group cgroup.Group) error {
	ended := make(chan error, 1)
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go func() { ended <- task.Wait(waiting) }()
	tick := time.NewTicker(oomInterval)
	defer tick.Stop()
	for {
		select {
		case err := <-ended:
			return err
		case <-tick.C:
			if group.OutOfMemory() {
				stop()
				<-ended
				return nil
			}
		}
	}
}

func judge(status proc.Status, known, outOfMemory bool) Exit {
	exit := Exit{Outcome: Exited, Code: status.Code}
	switch {
	case !known:
		exit = Exit{Outcome: StatusLost, Code: starter.CodeNone,
			Message: "its exit status is lost, because its shim died and no NodeManager was there to inherit it"}
	case status.Signal != 0:
		exit = Exit{Outcome: Signalled, Code: starter.CodeNone, Signal: status.Signal,
			Message: fmt.Sprintf("ended by signal %d (%v)", status.Signal, status.Signal)}
	}
	if outOfMemory {
		exit.Outcome, exit.Message = OutOfMemory, "ran out of memory"
	}
	return exit
}
