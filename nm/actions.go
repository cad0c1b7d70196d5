package nm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/runner"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
)

const (
	stopGrace   = 2 * time.Second // Between SIGTERM and SIGKILL.
	masterGrace = 5 * time.Second // For a master that has finished to exit by itself.
)

// A transfer is a container's Prepare or Store under way.
type transfer struct {
	ctx    context.Context
	cancel context.CancelFunc
	// patience ends when what the file store refuses is no longer worth another try.
	patience context.Context
	hurry    context.CancelFunc
}

// begin starts on an action. It runs under the lock, so whatever can take time gets a goroutine.
func (a *agent) begin(action reconcile.Action) {
	switch do := action.(type) {
	case reconcile.Save:
		a.workers.Go(func() { a.save(do) })
	case reconcile.Prepare:
		a.beginTransfer(do.ID, func(t *transfer) func() {
			failure := a.prepare(t.ctx, do)
			return func() { a.node.Prepared(do.ID, failure) }
		})
	case reconcile.Launch:
		a.workers.Go(func() { a.launch(do) })
	case reconcile.Watch:
		a.workers.Go(func() { a.watch(do.ID) })
	case reconcile.Resize:
		a.workers.Go(func() { a.resize(do) })
	case reconcile.Linger:
		a.workers.Go(func() { a.linger(do.ID) })
	case reconcile.Stop:
		a.workers.Go(func() { a.stop(do.ID) })
	case reconcile.Store:
		a.beginTransfer(do.ID, func(t *transfer) func() {
			kept := a.store(t, do)
			return func() { a.node.Stored(do.ID, kept) }
		})
	case reconcile.Hurry:
		a.transfers[do.ID].hurry()
	case reconcile.Cancel:
		a.transfers[do.ID].cancel()
	case reconcile.Remove:
		a.workers.Go(func() { a.remove(do.ID) })
	}
}

// beginTransfer runs work, and then the answer that it returns as a step.
func (a *agent) beginTransfer(id ids.Container, work func(*transfer) (answer func())) {
	t := &transfer{}
	t.ctx, t.cancel = context.WithCancel(a.ctx)
	t.patience, t.hurry = context.WithCancel(t.ctx)
	a.transfers[id] = t
	a.workers.Go(func() {
		defer t.cancel()
		answer := work(t)
		a.step(func() {
			delete(a.transfers, id)
			answer()
		})
	})
}

func (a *agent) save(do reconcile.Save) {
	crashpoint.Reach("nm.record.decided")
	err := a.dir.SaveRecord(do.ID, do.Record)
	if err != nil {
		a.warn(err, "cannot save a container's record", "container", do.ID)
		err = fmt.Errorf("save its record: %w", err)
	}
	crashpoint.Reach("nm.record.saved")
	a.step(func() { a.node.Saved(do.ID, err) })
}

func (a *agent) resize(do reconcile.Resize) {
	err := a.runner.Resize(do.ID, runner.Limits(do.To))
	if errors.Is(err, runner.ErrMemoryInUse) {
		err = runner.ErrMemoryInUse // Whoever reads this is told the container's id already.
		if usage, _ := a.runner.Usage(do.ID); usage.MemoryBytes != nil {
			err = fmt.Errorf("%w: it uses %dMiB", err, *usage.MemoryBytes>>20)
		}
	} else if err != nil && !errors.Is(err, runner.ErrNotRunning) {
		// Memory may have changed before the CPU refused.
		a.warn(a.runner.Resize(do.ID, runner.Limits(do.From)), "cannot undo a failed resize", "container", do.ID)
	}
	crashpoint.Reach("nm.resize.applied")
	a.step(func() { a.node.Resized(do, err) })
}

func (a *agent) linger(id ids.Container) {
	grace, cancel := context.WithTimeout(a.ctx, masterGrace)
	defer cancel()
	_, _ = a.runner.Wait(grace, id) // Either way the grace is over.
	a.step(func() { a.node.Lingered(id) })
}

func (a *agent) stop(id ids.Container) {
	crashpoint.Reach("nm.stop.intended")
	inTime := a.runner.Signal(id, 0) == nil
	a.warn(a.runner.Stop(id, stopGrace), "cannot stop a container", "container", id)
	crashpoint.Reach("nm.stop.signalled")
	a.step(func() { a.node.Stopped(id, inTime) })
}

// remove begins with the record: one that outlived its claim would look like a start to resume.
func (a *agent) remove(id ids.Container) {
	crashpoint.Reach("nm.remove.gone")
	err := a.dir.DeleteRecord(id)
	if err == nil {
		crashpoint.Reach("nm.remove.forgotten")
		err = a.runner.Remove(id)
	}
	crashpoint.Reach("nm.remove.unclaimed")
	err = errors.Join(err, a.dir.Folder(id).Remove())
	a.warn(err, "cannot remove all that a container left; the next start of the NodeManager tries again", "container", id)
	a.cache.Release(id)
	a.step(func() { a.node.Removed(id) })
}
