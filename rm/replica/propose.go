package replica

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/rpc/wait"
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

// submit gives raft a request and waits for its outcome, for as long as ctx and the tenure last.
// Neither starting a request nor waiting for it can be interrupted, so a goroutine does both.
// It calls settled, if not nil, once raft is done with the request.
func (r *Replica[R]) submit(ctx context.Context, t *tenure, start func() raft.Future, settled func()) error {
	if settled == nil {
		settled = func() {}
	}
	if ctx.Err() != nil {
		settled()
		return context.Cause(ctx)
	}
	if t.ctx.Err() != nil || !r.requests.begin() {
		settled()
		return ErrNotLeader
	}
	outcome := make(chan error, 1)
	go func() {
		defer r.requests.end()
		defer settled()
		err := start().Error()
		// A transfer ends soon, one way or the other. If it fails, the request is still good.
		for errors.Is(err, raft.ErrLeadershipTransferInProgress) && wait.For(t.ctx, recheckInterval) && ctx.Err() == nil {
			err = start().Error()
		}
		outcome <- err
	}()
	select {
	case err := <-outcome:
		return classify(ctx, err)
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, ctx.Err())
	case <-t.ctx.Done():
	}
	// Unless it is stuck, raft is about to say which requests it never took up.
	select {
	case err := <-outcome:
		return classify(ctx, err)
	case <-time.After(r.cfg.ElectionTimeout / 10):
		return fmt.Errorf("%w: the leadership ended", ErrUnknownOutcome)
	}
}

func classify(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, raft.ErrNotLeader):
		return ErrNotLeader
	case errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return cmp.Or(ctx.Err(), ErrNotLeader)
	case errors.Is(err, raft.ErrLeadershipLost), errors.Is(err, raft.ErrRaftShutdown), errors.Is(err, errClosed):
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
	}
	return err
}

// requests counts what raft has yet to answer. Raft drops what it holds when it shuts down, so
// Close lets the count reach zero first.
type requests struct {
	mu      sync.Mutex
	pending int
	closed  bool
	done    sync.WaitGroup
}

func (q *requests) begin() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.pending++
		q.done.Add(1)
	}
	return !q.closed
}

func (q *requests) end() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending--
	q.done.Done()
}

func (q *requests) waiting() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.pending > 0
}

func (q *requests) drain() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.done.Wait()
}
