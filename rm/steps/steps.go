// Package steps is what a leader decides about one message or at one moment: a state goes in, and a
// command to propose or an answer comes out. It has no clock, I/O or goroutine. The services and the
// duties carry these decisions out in a replica, and chaos/sim does in a simulation. It is not API.
package steps

import (
	"errors"
	"iter"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
)

// pageBytes keeps a message of a list, with one more item of any size, well within what gRPC's
// clients accept by default and within a log entry.
const pageBytes = 256 << 10

// Pages ranges over the views of records, as many at a time as fit a page. No page is empty.
func Pages[R any, V proto.Message](records iter.Seq[R], view func(R) V) iter.Seq[[]V] {
	return func(yield func([]V) bool) {
		var page []V
		size := 0
		for record := range records {
			page = append(page, view(record))
			if size += proto.Size(page[len(page)-1]); size >= pageBytes {
				if !yield(page) {
					return
				}
				page, size = nil, 0
			}
		}
		if len(page) > 0 {
			yield(page)
		}
	}
}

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
