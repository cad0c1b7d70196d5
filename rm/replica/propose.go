package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// MaxEntryBytes is the most that one proposal may hold.
	MaxEntryBytes = 512 << 10
	// maxBytesInFlight bounds the proposals that raft holds; further ones wait their turn.
	maxBytesInFlight = 2 << 20
	// proposalOverhead makes the same bound limit the number of tiny proposals.
	proposalOverhead = 512
)

// Propose commits data and returns the machine's result for it.
//
// After an error that is ErrUnknownOutcome the entry may yet be applied; if ctx ended, the error is
// that too. After any other error, such as ErrNotLeader or ErrTooLarge, it never will be.
func (r *Replica[R]) Propose(ctx context.Context, data []byte) (result R, err error) {
	if len(data) > MaxEntryBytes {
		return result, fmt.Errorf("%w: %d bytes, and MaxEntryBytes is %d", ErrTooLarge, len(data), MaxEntryBytes)
	}
	if len(data) == 0 {
		return result, errors.New("a log entry cannot be empty")
	}
	t := r.roles.tenure()
	if t == nil {
		return result, ErrNotLeader
	}
	began, weight := time.Now(), int64(len(data)+proposalOverhead)
	if !r.room.TryAcquire(weight) {
		waiting, release := t.bound(ctx)
		defer release()
		if r.room.Acquire(waiting, weight) != nil {
			return result, context.Cause(waiting)
		}
	}
	data = bytes.Clone(data) // raft keeps it after a caller has given up
	var future raft.ApplyFuture
	err = r.submit(ctx, t, func() raft.Future {
		future = r.raft.Apply(data, 0)
		return future
	}, func() { r.room.Release(weight) })
	if err == nil {
		r.cfg.Observer.Committed(time.Since(began))
		result, _ = future.Response().(R) // a nil interface value fails the assertion, rightly
	}
	return result, err
}
