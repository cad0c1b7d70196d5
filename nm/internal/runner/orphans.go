package runner

import (
	"errors"
	"sync"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// reapInterval is how long an orphan may stay a zombie. No container's exit waits on it.
const reapInterval = time.Second

// openRunners is the set of this process's Runners. They share its children, so none may reap a task
// whose status another has yet to collect.
var openRunners sync.Map

// adoptOrphans makes this process inherit the task of a shim that dies, along with any other orphan.
func (r *Runner) adoptOrphans() {
	err := proc.CanTellOrphans()
	if err == nil {
		err = proc.AdoptOrphans()
	}
	if err != nil {
		if !errors.Is(err, errors.ErrUnsupported) {
			r.log.Warn("the exit status of a task whose shim dies will be lost", "error", err)
		}
		return
	}
	openRunners.Store(r, nil)
	r.workers.Go(func() {
		tick := time.NewTicker(reapInterval)
		defer tick.Stop()
		for {
			select {
			case <-r.ctx.Done():
				return
			case <-tick.C:
				if err := reapOrphans(); err != nil {
					r.log.Warn("cannot reap orphaned processes", "error", err)
				}
			}
		}
	})
}

func reapOrphans() error {
	orphans, err := proc.Orphans()
	if len(orphans) == 0 {
		return err
	}
	// A task is on record before it runs, so the folders know each one that is a zombie by now.
	tasks := map[proc.ID]bool{}
	for r := range openRunners.Range {
		for _, c := range r.(*Runner).unfinished() {
			task, err := c.folder.Task()
			if err != nil {
				return err
			} else if task != nil {
				tasks[task.Process] = true
			}
		}
	}
	for _, orphan := range orphans {
		if !tasks[orphan] {
			orphan.Reap()
		}
	}
	return nil
}
