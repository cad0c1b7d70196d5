package runner

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/nm/internal/starter"
	"github.com/plyard/plyard/rpc/ids"
)

// retryPause lies between tries to follow a container whose records cannot be read for now.
const retryPause = time.Second

// A container is followed by one goroutine, which fills in a group of fields and then closes the
// channel above them. From then on anybody may read them.
type container struct {
	id      ids.Container
	folder  shim.Folder
	command string // Empty if it was found before its shim had claimed it.

	earlierBoot bool
	child       *shim.Process // Its shim, if this Runner started that. Nobody else uses it.

	started chan struct{} // Stays open if no task is ever seen.
	claim   shim.Claim
	task    starter.Task
	group   cgroup.Group

	ended chan struct{}
	exit  Exit

	inUse  sync.Mutex // Keeps the cgroup from being removed.
	killAt time.Time  // Guarded by Runner.mu.
}

func (r *Runner) newContainer(id ids.Container) *container {
	return &container{
		id:      id,
		folder:  shim.Folder(filepath.Join(r.config.Dir, containersDir, string(id))),
		started: make(chan struct{}),
		ended:   make(chan struct{}),
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func (c *container) state() Container {
	switch {
	case isClosed(c.ended):
		return Container{ID: c.id, Started: c.exit.Started, Exit: new(c.exit), EarlierBoot: c.earlierBoot}
	case isClosed(c.started):
		return Container{ID: c.id, Started: c.task.Started}
	}
	return Container{ID: c.id}
}

// noteStart closes c.started if the task's record is there.
func (c *container) noteStart() error {
	if isClosed(c.started) {
		return nil
	}
	task, err := c.folder.Task()
	if task == nil {
		return err
	}
	claim, err := c.folder.Claim()
	if err != nil {
		return err
	} else if claim == nil {
		return errors.New(string(c.folder) + " has lost its claim")
	}
	if c.group, err = claim.Group(task.Process); err != nil {
		return err
	}
	c.claim, c.task = *claim, *task
	close(c.started)
	return nil
}

// watch follows a container until it ends or the Runner closes.
func (r *Runner) watch(c *container) {
	for {
		exit, err := r.follow(c)
		if err == nil {
			r.finish(c, exit)
			return
		}
		if r.ctx.Err() == nil {
			r.log.Error("cannot follow a container; trying again", "container", c.id, "error", explain(err, c.folder))
		}
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(retryPause):
		}
	}
}

// follow returns the container's Exit, taking the shim's place if that dies without leaving one.
func (r *Runner) follow(c *container) (Exit, error) {
	if err := c.awaitStart(r.ctx); err != nil {
		return Exit{}, err
	}
	if err := c.noteStart(); err != nil {
		return Exit{}, err
	}
	if isClosed(c.started) {
		if err := c.awaitShim(r.ctx); err != nil {
			return Exit{}, err
		}
		if err := proc.Until(r.ctx, func() bool { return !c.folder.Busy() }); err != nil {
			return Exit{}, err
		}
	}
	if exit, err := c.folder.Exit(); err != nil {
		return Exit{}, err
	} else if exit != nil {
		return *exit, nil
	}

	complaint := c.folder.Complaint()
	if !isClosed(c.started) {
		message := "its shim died before the command could run"
		if complaint != "" {
			message += ": " + complaint
		}
		return r.record(c, shim.Failure(NeverRan, message)), nil
	}
	r.log.Warn("a container has lost its shim; watching it directly", "container", c.id, "complaint", complaint)
	if c.child != nil {
		c.child.Dismiss() // While a zombie is left, each search for orphans reads all of /proc.
	}
	exit, err := shim.Supervise(r.ctx, c.task, c.group)
	if err != nil {
		return Exit{}, err
	}
	crashpoint.Reach("nm.finish.collected")
	return r.record(c, exit), nil
}

// awaitStart returns when the task is on record, or never will be, or the records cannot be read. It keeps waking
// the shim, which does the same for its starter: until then the container cannot even be stopped.
func (c *container) awaitStart(ctx context.Context) error {
	if c.child != nil {
		brief, cancel := context.WithTimeout(ctx, shim.WakeEvery)
		c.child.AwaitStart(brief)
		cancel()
	}
	return proc.Until(ctx, func() bool {
		if c.noteStart() != nil || isClosed(c.started) || !c.folder.Busy() {
			return true
		}
		if c.child != nil {
			c.child.Wake()
		} else if claim, _ := c.folder.Claim(); claim != nil { // One that cannot be read is reported with the task.
			_ = claim.Shim.Signal(syscall.SIGCONT) // It may have ended.
		}
		return false
	})
}

// awaitShim returns when the shim has ended, or has finished with the container. One that is frozen while its task
// is dead is woken and not killed, since it may be the only process that can learn the task's status.
func (c *container) awaitShim(ctx context.Context) error {
	wait := c.claim.Shim.Wait
	if c.child != nil {
		wait = c.child.Wait
	}
	for {
		brief, cancel := context.WithTimeout(ctx, shim.WakeEvery)
		err := wait(brief)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if c.task.Process.Ended() {
			_ = c.claim.Shim.Signal(syscall.SIGCONT) // It may have ended meanwhile.
		}
	}
}

// record writes an Exit on behalf of a shim. With a broken disk the ending is still worth telling.
func (r *Runner) record(c *container, exit Exit) Exit {
	if err := c.folder.WriteExit(exit); err != nil {
		r.log.Error("cannot record a container's exit; a restart would forget it", "container", c.id, "error", err)
	}
	return exit
}

func (r *Runner) finish(c *container, exit Exit) {
	crashpoint.Reach("nm.finish.recorded")
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if isClosed(c.started) {
		c.task.Process.Reap()
	}
	if r.tree != nil {
		if err := r.tree.Child(string(c.id)).Destroy(r.ctx); err != nil {
			r.log.Warn("cannot remove a container's cgroup; the next start of the NodeManager will", "container", c.id, "error", err)
		}
	}
	c.exit = exit
	close(c.ended)
}

// stop carries out one call of Stop.
func (r *Runner) stop(c *container, deadline time.Time, warn bool) {
	select {
	case <-c.started:
	case <-c.ended:
		return
	case <-r.ctx.Done():
		return
	}
	if warn {
		r.signalAll(c, syscall.SIGTERM)
	}
	select {
	case <-time.After(time.Until(deadline)):
		r.signalAll(c, syscall.SIGKILL)
	case <-c.ended:
	case <-r.ctx.Done():
	}
}

// signalAll begins with the main process: a script that saw its child die first would go on to its
// next step. Whoever it misses is killed by the container's supervisor when the main process ends.
func (r *Runner) signalAll(c *container, sig syscall.Signal) {
	c.inUse.Lock()
	defer c.inUse.Unlock()
	if isClosed(c.ended) {
		return
	}
	_ = c.claim.Shim.Signal(syscall.SIGCONT) // It may be frozen, or dead.
	members, _ := c.group.Members()
	if err := c.task.Process.Signal(sig); err != nil && !errors.Is(err, proc.ErrGone) {
		r.log.Error("cannot stop a container", "container", c.id, "error", err)
	}
	for _, m := range members {
		if m != c.task.Process {
			_ = m.Signal(sig)
		}
	}
}
