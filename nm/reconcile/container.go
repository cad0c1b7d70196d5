package reconcile

import (
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A phase is where a container's process is on its way.
type phase int

const (
	idle phase = iota
	preparing
	prepared
	launching // From here on the command may have run.
	running
	exited
)

// A progress is that of an action that is done once.
type progress int

const (
	notBegun progress = iota
	underWay
	done
)

type container struct {
	id       ids.Container
	grant    *plyardv1.Grant // As last heard. Nil after a restart, and once it is gone.
	gone     bool
	released bool // Its master asked this node to stop it.

	record Record
	dirty  bool // The record has changed since the last Save began.
	saving bool
	onDisk bool // It may have left something to remove.

	phase     phase
	started   bool
	signalled bool // Its processes may have been told to stop.
	exit      *plyardv1.Ending
	kept      Kept
	// Nobody syncs a task's files, so after a reboot its exit may be on disk and its outputs torn.
	earlierBoot bool

	resizing, cancelled         bool
	linger, stop, store, remove progress
	hurriedBy                   plyardv1.Cause

	told report // On the current stream.
}

func (c *container) alive() bool { return c.phase == launching || c.phase == running }

// outputs returns the patterns of the files that the container owes.
func (c *container) outputs() []string {
	if c.record.Start == nil {
		return nil
	}
	return c.record.Start.Command.GetOutputs()
}

// rule decides a container's ending, unless that is decided already.
func (c *container) rule(verdict *plyardv1.Ending) {
	if c.record.Verdict == nil {
		c.record.Verdict, c.dirty = verdict, true
	}
}

// stopWanted returns why the container should not go on, if it should not.
func (c *container) stopWanted() plyardv1.Cause {
	cause := c.grant.GetStopCause()
	switch {
	case c.record.Stop != noCause:
		return c.record.Stop
	case c.released:
		return plyardv1.Cause_CAUSE_RELEASED
	case cause == plyardv1.Cause_CAUSE_EXPIRED && c.record.Start != nil:
		return noCause
	}
	return cause
}

// settle begins whatever a container's state calls for. It can be called at any time.
func (n *Node) settle(c *container) {
	if c.gone {
		n.retire(c)
		return
	}
	switch {
	case c.phase < launching:
		c.decideBeforeLaunch()
		n.equip(c)
	case c.phase < exited:
		n.decideWhileAlive(c)
	case c.record.Stop != noCause && !c.signalled && c.stop != underWay:
		c.record.Stop, c.dirty = noCause, true // It was quicker than the stop, and keeps its own ending.
	}
	switch {
	case c.saving:
	case c.dirty:
		c.dirty, c.saving, c.onDisk = false, true, true
		n.do(Save{c.id, c.record})
	default:
		n.advance(c)
		n.unreported[c.id] = true
	}
}

func (c *container) decideBeforeLaunch() {
	switch cause := c.stopWanted(); {
	case c.grant.GetStarted():
		c.rule(statusLost())
	case cause != noCause:
		c.rule(NeverRan(cause, ""))
	case c.record.Purged:
		c.rule(NeverRan(plyardv1.Cause_CAUSE_NODE_REBOOTED, purgedMessage))
	case c.grant.GetMaster() != nil && c.record.Start == nil && c.record.Verdict == nil:
		c.record.Start, c.dirty = newStart(c.grant.GetCommand(), c.grant), true
	}
	if version := c.grant.GetResizeVersion(); version > c.record.ResizeVersion {
		c.record.Size, c.record.ResizeVersion = sizeOf(c.grant), version // There is no cgroup yet.
		c.dirty = c.dirty || c.record.Start != nil
	}
}

func (n *Node) decideWhileAlive(c *container) {
	switch cause := c.stopWanted(); {
	case cause == c.record.Stop:
	case cause != plyardv1.Cause_CAUSE_MASTER_FINISHED || c.linger == done:
		c.record.Stop, c.dirty = cause, true
	case c.linger == notBegun:
		c.linger = underWay
		n.do(Linger{c.id})
	}
}

// advance acts on a record that is saved.
func (n *Node) advance(c *container) {
	wanted := c.record.Start != nil && c.record.Verdict == nil && c.grant != nil
	switch c.phase {
	case idle:
		if wanted {
			c.phase = preparing
			n.do(Prepare{c.id, ids.User(c.grant.GetUser()), c.record.Start.Files, c.record.Start.Command.GetHandovers(), c.record.Start.Command.GetHadoopLaunch()})
		}
	case preparing:
		if !wanted {
			n.cancel(c)
		}
	case prepared:
		if wanted {
			c.phase = launching
			n.do(Launch{c.id, c.record.Start, c.record.Size, c.record.Devices, c.grant})
		}
	case launching:
	case running:
		if c.record.Stop != noCause || c.record.Verdict != nil {
			n.terminate(c)
		}
		if version := c.grant.GetResizeVersion(); version > c.record.ResizeVersion && !c.resizing {
			c.resizing = true
			n.do(Resize{c.id, c.record.Size, sizeOf(c.grant), version})
		}
	case exited:
		n.collect(c)
	}
}

func (n *Node) collect(c *container) {
	if c.store == notBegun && !c.exit.GetNeverRan() && !n.unlisted[c.id] {
		c.store, c.hurriedBy = underWay, noCause
		store := Store{ID: c.id}
		if !c.earlierBoot {
			store.Outputs = c.outputs()
		}
		n.do(store)
	}
	if cause := c.stopWanted(); c.store == underWay && cause != noCause && c.hurriedBy == noCause {
		c.hurriedBy = cause
		n.do(Hurry{c.id})
	}
}

// retire winds up a container whose grant is gone.
func (n *Node) retire(c *container) {
	switch {
	case c.phase == running:
		n.terminate(c)
	case c.phase == preparing || c.store == underWay:
		n.cancel(c)
	case c.phase == launching || c.saving || c.resizing || c.stop == underWay:
	case !c.onDisk:
		n.forget(c)
	case c.remove == notBegun:
		c.remove = underWay
		n.do(Remove{c.id})
	}
}

func (n *Node) forget(c *container) {
	delete(n.containers, c.id)
	n.gone.Add(c.id)
	if c.grant != nil {
		// A cluster that was taken back in time lists it again. Whatever it did, it must not do twice.
		again := &container{id: c.id, grant: c.grant, record: Record{Granted: c.record.Granted}}
		again.rule(statusLost())
		n.containers[c.id] = again
		n.settle(again)
	}
}

func (n *Node) terminate(c *container) {
	if c.stop == notBegun {
		c.stop = underWay
		n.do(Stop{c.id})
	}
}

func (n *Node) cancel(c *container) {
	if !c.cancelled {
		c.cancelled = true
		n.do(Cancel{c.id})
	}
}
