// Package runner is a NodeManager's one handle on its containers: it starts each at most once, and
// finds them again after a restart. It owns its folder and its cgroups. It knows nothing of the
// cluster, and leaves work folders and logs to its caller. It is not API.
package runner

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/rpc/ids"
)

// A Runner runs containers. It is safe for concurrent use.
type Runner struct {
	config     Config
	log        *slog.Logger
	lock       *flock.Flock
	bootID     string
	tree       cgroup.Path // Holds the containers' cgroups. Nil if there is none.
	unenforced string      // Why new containers get no cgroup. Empty if they do.
	spares     chan *shim.Spare
	veterans   chan *shim.Process // Shims whose containers have just ended.

	ctx     context.Context // Ends with Close.
	cancel  context.CancelFunc
	workers sync.WaitGroup // Grows only under mu, and only while ctx lasts.

	mu         sync.Mutex
	containers map[ids.Container]*container
}

// Enforced reports whether new containers are held to their limits, and if not, why.
func (r *Runner) Enforced() (enforced bool, reason string) { return r.unenforced == "", r.unenforced }

// CgroupVersion returns 1 or 2 while limits are Enforced.
func (r *Runner) CgroupVersion() int { return r.tree.Version() }

// List returns every container that was started and not yet removed, oldest first.
func (r *Runner) List() []Container {
	var list []Container
	for _, c := range r.all() {
		list = append(list, c.state())
	}
	slices.SortFunc(list, func(a, b Container) int { return a.ID.Compare(b.ID) })
	return list
}

// Get returns one container's state.
func (r *Runner) Get(id ids.Container) (Container, error) {
	c, err := r.find(id)
	if err != nil {
		return Container{}, err
	}
	return c.state(), nil
}

// Wait returns when the container has ended.
func (r *Runner) Wait(ctx context.Context, id ids.Container) (Exit, error) {
	c, err := r.find(id)
	if err != nil {
		return Exit{}, err
	}
	select {
	case <-c.ended:
		return c.exit, nil
	case <-ctx.Done():
		return Exit{}, ctx.Err()
	case <-r.ctx.Done():
		return Exit{}, ErrClosed
	}
}

// Signal sends sig to the container's main process.
func (r *Runner) Signal(id ids.Container, sig syscall.Signal) error {
	return r.whileRunning(id, func(c *container) error {
		if c.task.Process.Ended() {
			return ErrNotRunning
		}
		return c.task.Process.Signal(sig)
	})
}

// Stop sends SIGTERM to all of the container's processes, and kills them after grace, or as soon as
// the main one ends. It returns at once; Wait tells when they are gone. A repeated Stop can
// only bring the deadline closer. The deadline does not survive Close.
func (r *Runner) Stop(id ids.Container, grace time.Duration) error {
	c, err := r.find(id)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return ErrClosed
	}
	deadline, first := time.Now().Add(grace), c.killAt.IsZero()
	if first || deadline.Before(c.killAt) {
		c.killAt = deadline
		r.workers.Go(func() { r.stop(c, deadline, first && grace > 0) })
	}
	return nil
}

// Resize changes a running container's limits. It can be repeated. After ErrMemoryInUse the
// container runs on as it was.
func (r *Runner) Resize(id ids.Container, limits Limits) error {
	if err := limits.check(); err != nil {
		return err
	}
	return r.whileRunning(id, func(c *container) error { return c.group.Resize(r.cgroupLimits(limits)) })
}

// Usage measures a running container. The last figures of one that has ended are in its Exit.
func (r *Runner) Usage(id ids.Container) (Usage, error) {
	var usage Usage
	err := r.whileRunning(id, func(c *container) error {
		usage = c.group.Usage()
		return nil
	})
	return usage, err
}

// Remove forgets a container that has ended, after which its id could be started again. An unknown
// id is no error.
func (r *Runner) Remove(id ids.Container) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.containers[id]
	switch {
	case r.ctx.Err() != nil:
		return ErrClosed
	case !ok:
		return nil
	case !isClosed(c.ended):
		return fmt.Errorf("%s: %w", id, ErrRunning)
	}
	if err := discard(c.folder); err != nil {
		return err
	}
	delete(r.containers, id)
	return nil
}

func (r *Runner) all() []*container {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]*container, 0, len(r.containers))
	for _, c := range r.containers {
		all = append(all, c)
	}
	return all
}

func (r *Runner) find(id ids.Container) (*container, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c, ok := r.containers[id]; ok {
		return c, nil
	}
	return nil, fmt.Errorf("%s: %w", id, ErrUnknown)
}

// whileRunning calls do with a container whose task has started, and whose cgroup stays meanwhile.
func (r *Runner) whileRunning(id ids.Container, do func(*container) error) error {
	c, err := r.find(id)
	if err != nil {
		return err
	}
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if err = ErrNotRunning; isClosed(c.started) && !isClosed(c.ended) {
		err = do(c)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", id, err)
	}
	return nil
}

func (r *Runner) cgroupLimits(l Limits) cgroup.Limits {
	return cgroup.Limits{MemoryMiB: l.MemoryMiB, VCores: l.VCores, HardCPUCap: r.config.HardCPUCap, MaxProcesses: r.config.MaxProcesses}
}
