package runner

import (
	"fmt"
	"os"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/shim"
)

// startPatience bounds Start's wait for a shim that is stopped, or stuck on its disk.
const startPatience = 30 * time.Second

// Start runs a container unless its id is known already, from this process or an earlier one. It
// returns when the task runs or the container has ended.
//
// An error means that this call changed nothing. Otherwise the container is listed and comes to an
// Exit, which is also how a failure to start is told: CouldNotStart if the command is at fault, and
// NeverRan if the node is.
func (r *Runner) Start(spec Spec) error {
	if err := spec.check(); err != nil {
		return err
	}
	c, err := r.admit(spec)
	if err != nil {
		return err
	}
	select {
	case <-c.started:
	case <-c.ended:
	case <-r.ctx.Done():
	case <-time.After(startPatience):
		r.log.Warn("a container is slow to start", "container", spec.ID, "waited", startPatience)
	}
	return nil
}

func (r *Runner) admit(spec Spec) (*container, error) {
	command := shim.Digest(spec.Argv)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return nil, ErrClosed
	}
	if c, ok := r.containers[spec.ID]; ok {
		if c.command != "" && c.command != command {
			return nil, fmt.Errorf("%s: %w", spec.ID, ErrOtherCommand)
		}
		return c, nil
	}
	c := r.newContainer(spec.ID)
	c.command = command
	r.containers[c.id] = c
	r.workers.Go(func() {
		var err error
		if c.child, err = r.launch(c, spec); err != nil {
			_ = os.Mkdir(string(c.folder), 0o700) // If that fails too, so does the record, which is logged.
			r.finish(c, r.record(c, shim.Failure(NeverRan, "the node could not start its shim: "+err.Error())))
			return
		}
		if r.watch(c); isClosed(c.ended) {
			r.retire(c.child)
		} else {
			c.child.Leave()
		}
	})
	return c, nil
}

func (r *Runner) launch(c *container, spec Spec) (*shim.Process, error) {
	plan := shim.Plan{
		Folder:  c.folder,
		Argv:    spec.Argv,
		Env:     spec.environment(),
		WorkDir: spec.WorkDir,
		Stdout:  spec.Stdout,
		Stderr:  spec.Stderr,
		RunAs:   spec.RunAs,
	}
	if r.unenforced == "" {
		plan.Cgroup = r.tree.Child(string(c.id))
		if _, err := plan.Cgroup.Create(r.cgroupLimits(spec.Limits)); err != nil {
			return nil, err
		}
	}
	crashpoint.Reach("nm.start.prepared")
	spare, err := r.takeSpare()
	if err != nil {
		return nil, err
	}
	child, err := spare.Launch(plan)
	crashpoint.Reach("nm.start.launched")
	return child, err
}
