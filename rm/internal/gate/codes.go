package gate

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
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

// The first match counts.
var errorCodes = []struct {
	is   error
	code codes.Code
}{
	{context.Canceled, codes.Canceled},
	{context.DeadlineExceeded, codes.DeadlineExceeded},
	{replica.ErrNotLeader, codes.Unavailable},
	{replica.ErrUnknownOutcome, codes.Unavailable},
	{replica.ErrTooLarge, codes.ResourceExhausted},
	{blobs.ErrNotFound, codes.NotFound},
	{blobs.ErrCutOff, codes.InvalidArgument},
	{blobs.ErrMismatch, codes.InvalidArgument},
	{blobs.ErrDiskFull, codes.ResourceExhausted},
}

// coded gives an error the code that tells its caller what to do. Above all, UNAVAILABLE means that
// the same call may succeed if it is made again.
func coded(err error) error {
	if _, has := status.FromError(err); has {
		return err
	}
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok {
		return status.Error(refusalCodes[refusal.Kind], err.Error())
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.is) {
			return status.Error(known.code, err.Error())
		}
	}
	return status.Error(codes.Internal, err.Error())
}
