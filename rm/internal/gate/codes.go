package gate

import (
	"context"
	"errors"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rm/steps"
)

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
	err = steps.Coded(err)
	if _, has := status.FromError(err); has {
		return err
	}
	for _, known := range errorCodes {
		if errors.Is(err, known.is) {
			return status.Error(known.code, err.Error())
		}
	}
	return status.Error(codes.Internal, err.Error())
}

// tryLater returns a refusal that clients wait out before they repeat their call.
func tryLater(why string, wait time.Duration) error {
	wait = (wait + time.Millisecond - 1).Truncate(time.Millisecond)
	refusal, err := status.Newf(codes.ResourceExhausted, "%s: try again in %s", why, wait).
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	if err != nil {
		return err
	}
	return refusal.Err()
}
