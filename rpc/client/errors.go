package client

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A callError has a gRPC code and reads as its message alone.
type callError struct {
	status *status.Status
	cause  error
}

func (e *callError) Error() string              { return e.status.Message() }
func (e *callError) GRPCStatus() *status.Status { return e.status }
func (e *callError) Unwrap() error              { return e.cause }

// plain returns the error of a gRPC call as this package's callers get it, and any other as it is.
func plain(err error) error {
	s, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	switch s.Code() {
	case codes.Canceled:
		return &callError{s, context.Canceled}
	case codes.DeadlineExceeded:
		return &callError{s, context.DeadlineExceeded}
	default:
		return &callError{status: s}
	}
}

// invalid gives a refusal made here the code that the leader would have given it.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return &callError{status.New(codes.InvalidArgument, err.Error()), err}
}
