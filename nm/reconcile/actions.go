package reconcile

import (
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// An Action is one of the types below. Actions may run side by side.
type Action interface{ action() }

type (
	// Save makes a record durable. Saved answers it.
	Save struct {
		ID     ids.Container
		Record Record
	}
	// Prepare makes a container's folder afresh and puts its files there. Prepared answers it.
	Prepare struct {
		ID           ids.Container
		User         ids.User
		Files        []*plyardv1.File
		Handovers    []*plyardv1.Handover
		HadoopLaunch []byte
	}
	// Launch runs a container's command, and goes on as Watch.
	Launch struct {
		ID      ids.Container
		Start   *Start
		Size    Size
		Devices Devices
		Grant   *plyardv1.Grant
	}
	// Watch follows a launched container. Started may answer it, and then Exited does.
	Watch struct{ ID ids.Container }
	// Resize changes a cgroup, or leaves it as it was. Resized answers it.
	Resize struct {
		ID       ids.Container
		From, To Size
		Version  uint64
	}
	// Linger waits while a master exits by itself. Lingered answers it.
	Linger struct{ ID ids.Container }
	// Stop has a container's processes ended. Stopped answers it, without waiting for them.
	Stop struct{ ID ids.Container }
	// Store uploads what an ended container left. Stored answers it.
	Store struct {
		ID      ids.Container
		Outputs []string
	}
	// Hurry tells the Store under way to give up on what the file store refuses.
	Hurry struct{ ID ids.Container }
	// Cancel cuts short the Prepare or Store under way, which still answers.
	Cancel struct{ ID ids.Container }
	// Remove deletes a container's record, and then all else that it left. Removed answers it.
	Remove struct{ ID ids.Container }
)

func (Save) action()    {}
func (Prepare) action() {}
func (Launch) action()  {}
func (Watch) action()   {}
func (Resize) action()  {}
func (Linger) action()  {}
func (Stop) action()    {}
func (Store) action()   {}
func (Hurry) action()   {}
func (Cancel) action()  {}
func (Remove) action()  {}

// Saved answers Save. A container whose start cannot be saved is not run. Any other goes on without
// its record, because a full disk must keep nothing from being stopped or reported.
func (n *Node) Saved(id ids.Container, err error) {
	n.update(id, func(c *container) {
		c.saving = false
		if err != nil && c.phase == idle {
			c.rule(NeverRan(plyardv1.Cause_CAUSE_NODE_FAULT, err.Error()))
		}
	})
}

// Prepared answers Prepare, with the container's ending if it failed.
func (n *Node) Prepared(id ids.Container, failure *plyardv1.Ending) {
	n.update(id, func(c *container) {
		c.phase, c.cancelled = prepared, false
		if failure != nil {
			c.rule(failure)
		}
	})
}

// Started says that a launched container's process exists.
func (n *Node) Started(id ids.Container) {
	n.update(id, func(c *container) { c.phase, c.started = running, true })
}

// Exited says that none of a launched container's processes is left, and how they ended. Why they
// did is for the record to say.
func (n *Node) Exited(id ids.Container, exit *plyardv1.Ending) {
	n.update(id, func(c *container) { c.phase, c.exit = exited, exit })
}

// Overflowed says that a running container's files take more than its amount of disk.
func (n *Node) Overflowed(id ids.Container) {
	n.update(id, func(c *container) {
		if c.phase == running && c.stopWanted() == noCause {
			c.record.Stop, c.dirty = plyardv1.Cause_CAUSE_OUT_OF_DISK, true
		}
	})
}

// Resized answers Resize.
func (n *Node) Resized(resize Resize, err error) {
	n.update(resize.ID, func(c *container) {
		c.resizing, c.dirty = false, true
		c.record.ResizeVersion, c.record.ResizeError = resize.Version, ""
		if err != nil {
			c.record.ResizeError = limits.Diagnostics(err.Error())
		} else {
			c.record.Size = resize.To
		}
	})
}

// Lingered answers Linger.
func (n *Node) Lingered(id ids.Container) {
	n.update(id, func(c *container) { c.linger = done })
}

// Stopped answers Stop. inTime is false if the process had already ended by itself.
func (n *Node) Stopped(id ids.Container, inTime bool) {
	n.update(id, func(c *container) { c.stop, c.signalled = done, c.signalled || inTime })
}

// Kept is the outcome of a Store.
type Kept struct {
	Results *plyardv1.Results
	// BadOutputs says why the outputs cannot be kept by any store, if so.
	BadOutputs string
	// Abandoned says that the outputs were given up after Hurry.
	Abandoned bool
}

// Stored answers Store.
func (n *Node) Stored(id ids.Container, kept Kept) {
	n.update(id, func(c *container) { c.store, c.kept = done, kept })
}

// Removed answers Remove.
func (n *Node) Removed(id ids.Container) {
	if c := n.containers[id]; c != nil {
		n.forget(c)
	}
}
