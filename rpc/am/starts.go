package am

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	// startsPerNode bounds each node by itself, so that a dead one holds up no other.
	startsPerNode = 8
	// triesBeforeLocating is how often a start fails before its node's address is doubted.
	triesBeforeLocating = 4
	// These keep the record of refused starts to a small part of the checkpoint.
	keptRefusals = 128
	refusalBytes = 400
)

// A Start is one call of StartContainer.
type Start struct {
	Node    ids.Node
	Address string
	Request *plyardv1.StartContainerRequest
	tries   int
}

// A node is a NodeManager and the starts that it is owed.
type node struct {
	address string
	waiting []ids.Container
	busy    int  // starts that are under way, or pausing between tries
	failing bool // the log says that it cannot be reached
}

func (c *Core) node(name ids.Node) *node {
	if c.nodes[name] == nil {
		c.nodes[name] = &node{}
	}
	return c.nodes[name]
}

// Located takes the present addresses of these containers' nodes.
func (c *Core) Located(containers []*plyardv1.Container) {
	for _, container := range containers {
		c.locate(container)
	}
}

func (c *Core) locate(container *plyardv1.Container) {
	if address := container.GetNodeAddress(); address != "" {
		c.node(ids.Node(container.GetNode())).address = address
	}
}

// unstarted returns the container if it still needs a start.
func (c *Core) unstarted(id ids.Container) *held {
	if container := c.app.containers[id]; container != nil && !container.settled {
		return container
	}
	return nil
}

func (c *Core) enqueueStart(id ids.Container) {
	if container := c.unstarted(id); container != nil {
		n := c.node(container.Node)
		n.waiting = append(n.waiting, id)
		c.stirred = append(c.stirred, container.Node)
	}
}

// dispatchStarts builds a command only when it can be sent, since it may be large.
func (c *Core) dispatchStarts() {
	for len(c.stirred) > 0 && !c.over() {
		name := c.stirred[0]
		c.stirred = c.stirred[1:]
		for n := c.nodes[name]; n.busy < startsPerNode && len(n.waiting) > 0; n.waiting = n.waiting[1:] {
			if container := c.unstarted(n.waiting[0]); container != nil {
				n.busy++
				container.unsent = false
				request := &plyardv1.StartContainerRequest{ContainerId: string(container.ID), Command: c.handler.Command(container.Container)}
				c.try(Start{Node: name, Request: request})
			}
		}
	}
}

func (c *Core) try(s Start) {
	if c.unstarted(ids.Container(s.Request.GetContainerId())) == nil {
		c.vacate(s.Node)
	} else if err := validate.Command(s.Request.GetCommand(), c.app.submission.GetFiles()); err != nil {
		c.Started(s, status.Error(codes.InvalidArgument, err.Error()))
	} else {
		s.Address = c.nodes[s.Node].address
		c.out.Starts = append(c.out.Starts, s)
	}
}

func (c *Core) vacate(name ids.Node) {
	c.nodes[name].busy--
	c.stirred = append(c.stirred, name)
}

// Started takes a node's answer to one of [Decisions.Starts], or the reason why there was none.
func (c *Core) Started(s Start, err error) {
	id, n := ids.Container(s.Request.GetContainerId()), c.nodes[s.Node]
	switch {
	case status.Code(err) == codes.Aborted:
		c.out.Err = callError("start "+string(id), err)
	case err == nil:
		n.failing = false
		c.vacate(s.Node)
	case c.unstarted(id) == nil:
		c.vacate(s.Node)
	case refusedForGood(err) && c.refusals < keptRefusals:
		c.Wake(func() { c.recordRefusal(id, status.Convert(err).Message()) })
		c.vacate(s.Node)
	default:
		// This cannot go on for ever: a container that is never started expires.
		s.tries++
		c.out.Timers = append(c.out.Timers, Timer{Delay: pause(s.tries), Wake: func() { c.try(s) }})
		if s.tries >= triesBeforeLocating && unreachable(err) {
			c.out.Locate = true
			if !n.failing {
				n.failing = true
				c.out.Notes = append(c.out.Notes, fmt.Sprintf("cannot reach %s, still trying: %s", s.Node, status.Convert(err).Message()))
			}
		}
	}
}

// pause is the wait after a call to a node has failed so many times.
func pause(tries int) time.Duration {
	return wait.Doubled(25*time.Millisecond, tries, time.Second)
}

func unreachable(err error) bool {
	return status.Code(err) == codes.Unavailable || status.Code(err) == codes.DeadlineExceeded
}

func refusedForGood(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.AlreadyExists, codes.PermissionDenied, codes.Unimplemented:
		return true
	default:
		return false
	}
}

func refusalKey(id ids.Container) string { return ownKeys + "refused/" + string(id) }

// recordRefusal releases a container that cannot start, and keeps the reason for whichever attempt
// gets its ENDED event.
func (c *Core) recordRefusal(id ids.Container, why string) {
	c.refusals++
	c.app.put(refusalKey(id), []byte(limits.Cut(why, refusalBytes)))
	c.app.Release(id)
}

// recallRefusal makes the ending of a refused container tell of the refusal, not of the release.
func (c *Core) recallRefusal(ended *plyardv1.Container) {
	key := refusalKey(ids.Container(ended.GetId()))
	why, refused := c.app.checkpoint[key]
	if !refused {
		return
	}
	c.refusals--
	c.app.delete(key)
	if ending := ended.GetEnding(); ending.GetCause() == plyardv1.Cause_CAUSE_RELEASED {
		ended.Ending = &plyardv1.Ending{Cause: plyardv1.Cause_CAUSE_START_FAILED, Message: string(why), NeverRan: ending.GetNeverRan()}
	}
}
