package fsm

import (
	"cmp"
	"fmt"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// resize takes the room for a new size at once and asks the node for it. Room is given back only
// when the node has answered, so a failure midway leaks nothing and overcommits nothing.
func (s *State) resize(op *statev1.Resize) error {
	found, err := s.FindContainer(ids.Container(op.GetContainer()))
	if err := cmp.Or(s.checkResizer(op), err, checkAmounts("a container's size", op.GetResources())); err != nil {
		return err
	}
	c, app, node := *found, s.App(found.App), s.Node(found.Node)
	size := c.Size
	size.MemoryMiB = cmp.Or(op.GetResources().GetMemoryMib(), size.MemoryMiB)
	size.VCores = cmp.Or(op.GetResources().GetVcores(), size.VCores)
	more := size.Max(c.Size).Sub(c.Size)
	switch {
	case !keepsNamed(c.Size, op.GetResources()):
		return refuse(Invalid, "container %s has %s, of which only memory and vcores can change", c.ID, c.Size)
	case !c.Live() || c.Started.IsZero() || c.Stop != pb.Cause_CAUSE_UNSPECIFIED:
		return refuse(Conflict, "container %s is not running, so it cannot be resized", c.ID)
	case size.Equal(c.Resize().To):
		return nil
	case c.Resizing():
		return refuse(Conflict, "container %s is still being resized to %s: wait for %s to answer", c.ID, c.Resize().To, c.Node)
	case !more.IsZero() && !node.Open():
		return refuse(Conflict, "container %s cannot grow, since %s takes no new work", c.ID, c.Node)
	case !s.Counted(more).FitsIn(s.Free(node)):
		return refuse(Exhausted, "container %s cannot grow by %s: %s has %s free", c.ID, more, c.Node, s.Free(node))
	case !s.Counted(more).FitsIn(s.Free(node).Sub(s.reservedOn(node.Name))):
		return refuse(Exhausted, "container %s cannot grow by %s: the free room on %s is kept for others", c.ID, more, c.Node)
	case app.EventRoom() == 0:
		return refuse(Exhausted, "the master of %s has left %d events unacknowledged, which is the limit", app.ID, limits.Events)
	}
	if version := c.Resize().Version; size.Equal(c.Size) {
		c.setResize(Resize{Version: version})
	} else {
		c.setResize(Resize{To: size, Version: version + 1})
		if op.GetAttempt() == "" {
			s.noteOn(&c, HistoryResizeAsked, fmt.Sprintf("%s asked to resize %s to %s", s.caller, c.describe(), size))
		}
	}
	s.putContainer(c)
	return nil
}

// checkResizer holds a master, if one asks, to its live attempt and its own application.
func (s *State) checkResizer(op *statev1.Resize) error {
	if op.GetAttempt() == "" {
		return nil
	}
	app, err := s.LiveAttempt(ids.Attempt(op.GetAttempt()))
	if err == nil && ids.Container(op.GetContainer()).App() != app.ID {
		return refuse(Invalid, "%.80q is not one of the containers of %s", op.GetContainer(), app.ID)
	}
	return err
}

func keepsNamed(size resources.Resources, wanted *pb.Resources) bool {
	for name, amount := range wanted.GetNamed() {
		if size.Named(name) != amount {
			return false
		}
	}
	return true
}

// resized settles a resize as the node reports it.
func (s *State) resized(c Container, failure string) {
	app := *s.App(c.App)
	if failure == "" {
		s.charge(&app, &c)
		s.note(&app, HistoryContainerResized, c.ID, fmt.Sprintf("%s was resized from %s to %s", c.describe(), c.Size, c.Resize().To))
		c.Size = c.Resize().To
	}
	c.setResize(Resize{Version: c.Resize().Version, Error: limits.Diagnostics(failure)})
	s.tell(&app, &c, event{kind: pb.EventKind_EVENT_KIND_RESIZED})
	s.putApp(app)
	s.putContainer(c)
}
