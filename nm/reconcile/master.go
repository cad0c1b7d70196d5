package reconcile

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// Why a master's call is not obeyed.
var (
	ErrTooEarly     = errors.New("is not granted on this node") // So far: ask again after the next change.
	ErrOver         = errors.New("has ended")
	ErrForeign      = errors.New("belongs to another application")
	ErrSuperseded   = errors.New("is no longer for this attempt to direct")
	ErrOtherCommand = errors.New("was already given another command")
	ErrBadCommand   = errors.New("cannot run this command")
)

var refusalCodes = map[error]codes.Code{
	ErrTooEarly:     codes.NotFound,
	ErrOver:         codes.NotFound,
	ErrForeign:      codes.PermissionDenied,
	ErrSuperseded:   codes.Aborted,
	ErrOtherCommand: codes.AlreadyExists,
	ErrBadCommand:   codes.InvalidArgument,
}

// Coded is the one place where a decision about a container gets its gRPC code. It leaves any other
// error as it is.
func Coded(id ids.Container, err error) error {
	for reason, code := range refusalCodes {
		if errors.Is(err, reason) {
			return status.Errorf(code, "%s %v", id, err)
		}
	}
	return err
}

// A Caller is the master that a token names.
type Caller struct {
	Epoch   uint64
	Attempt ids.Attempt
}

// Admit checks, by what the node knows, that a master may direct a container.
func (n *Node) Admit(caller Caller, id ids.Container) error {
	c := n.containers[id]
	switch {
	case caller.Attempt.App() != id.App():
		return ErrForeign
	case caller.Epoch < n.leadership.Epoch:
		return ErrSuperseded
	case n.Status(id) == Gone:
		return ErrOver
	case c == nil || c.grant == nil || caller.Epoch > n.leadership.Epoch:
		return ErrTooEarly
	case caller.Attempt.Number() < ids.Attempt(c.grant.GetAttemptId()).Number():
		return ErrSuperseded
	}
	return nil
}

// Start accepts a master's command for a container. The master may be told so once the container is Durable.
func (n *Node) Start(caller Caller, id ids.Container, command *plyardv1.Command) error {
	if err := n.Admit(caller, id); err != nil {
		return err
	}
	c := n.containers[id]
	if start := c.record.Start; start != nil {
		if start.Master || !proto.Equal(start.Command, command) {
			return ErrOtherCommand
		}
		return nil
	}
	if err := validate.Command(command, c.grant.GetFiles()); err != nil {
		return fmt.Errorf("%w: %w", ErrBadCommand, err)
	}
	if c.record.Verdict != nil {
		return ErrOver
	}
	c.record.Start, c.dirty = newStart(command, c.grant), true
	n.settle(c)
	return nil
}

// Release stops a container for a master that was admitted, and that the leader has confirmed. The
// master may be told so once the container is Durable.
func (n *Node) Release(id ids.Container) {
	n.update(id, func(c *container) { c.released = true })
}

// Durable reports whether no change to a container's record waits to be saved.
func (n *Node) Durable(id ids.Container) bool {
	c := n.containers[id]
	return c == nil || !c.saving
}
