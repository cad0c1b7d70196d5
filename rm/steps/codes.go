package steps

import (
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
)

var refusalCodes = map[fsm.Kind]codes.Code{
	fsm.Invalid:    codes.InvalidArgument,
	fsm.NotFound:   codes.NotFound,
	fsm.Exists:     codes.AlreadyExists,
	fsm.Conflict:   codes.FailedPrecondition,
	fsm.Exhausted:  codes.ResourceExhausted,
	fsm.Denied:     codes.PermissionDenied,
	fsm.Superseded: codes.Aborted,
	fsm.Stale:      codes.Unavailable,
	fsm.TooNew:     codes.Unavailable,
}

// Coded gives a refusal by the state its gRPC code, and leaves any other error as it is.
func Coded(err error) error {
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok {
		return status.Error(refusalCodes[refusal.Kind], err.Error())
	}
	return err
}
