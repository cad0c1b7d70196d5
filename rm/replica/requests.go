package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/rpc/wait"
)

// Raft writes whatever has reached it, at once. While a crowd's proposals come one by one, that is a transaction with
// its syncs for nearly each. So once rush of them are under way, further ones gather for a moment and go together.
const (
	rush      = 16
	gatherFor = 2 * time.Millisecond
)

// A request is something that raft is asked to do.
type request struct {
	start func() raft.Future
	// settled is set for a proposal, and is called once raft is done with it.
	settled func()

	ctx     context.Context
	tenure  *tenure
	outcome chan error
}

// submit gives raft a request and waits for its outcome, for as long as ctx and the tenure last.
// Neither starting a request nor waiting for it can be interrupted, so another goroutine does both.
func (r *Replica[R]) submit(ctx context.Context, t *tenure, start func() raft.Future, settled func()) error {
	q := &request{start, settled, ctx, t, make(chan error, 1)}
	if ctx.Err() != nil || t.ctx.Err() != nil || !r.requests.begin(q) {
		q.settle()
		return cmp.Or(context.Cause(ctx), ErrNotLeader)
	}
	select {
	case err := <-q.outcome:
		return classify(ctx, err)
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, ctx.Err())
	case <-t.ctx.Done():
	}
	// Unless it is stuck, raft is about to say which requests it never took up.
	select {
	case err := <-q.outcome:
		return classify(ctx, err)
	case <-time.After(r.cfg.ElectionTimeout / 10):
		return fmt.Errorf("%w: the leadership ended", ErrUnknownOutcome)
	}
}

func (q *request) settle() {
	if q.settled != nil {
		q.settled()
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

// requests has those that raft has yet to answer. Raft drops what it holds when it shuts down, so
// Close lets the count reach zero first.
type requests struct {
	mu       sync.Mutex
	pending  int
	gathered []*request
	closed   bool
	done     sync.WaitGroup
}

func (rs *requests) begin(q *request) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.closed {
		return false
	}
	rs.done.Add(1)
	if rs.pending++; rs.pending <= rush || q.settled == nil {
		go rs.carryOut(q)
	} else if rs.gathered = append(rs.gathered, q); len(rs.gathered) == 1 {
		time.AfterFunc(gatherFor, func() { rs.carryOut(rs.takeGathered()...) })
	}
	return true
}

func (rs *requests) takeGathered() (all []*request) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	all, rs.gathered = rs.gathered, nil
	return all
}

// carryOut starts them all before it waits for the first. Raft answers them in that order.
func (rs *requests) carryOut(all ...*request) {
	futures := make([]raft.Future, len(all))
	for i, q := range all {
		futures[i] = q.start()
	}
	for i, q := range all {
		if err := futures[i].Error(); errors.Is(err, raft.ErrLeadershipTransferInProgress) {
			go rs.repeat(q, err)
		} else {
			rs.end(q, err)
		}
	}
}

// repeat follows a refusal for a transfer. That ends soon, one way or the other. If it fails, the request is still good.
func (rs *requests) repeat(q *request, refusal error) {
	if wait.For(q.tenure.ctx, recheckInterval) && q.ctx.Err() == nil {
		rs.carryOut(q)
	} else {
		rs.end(q, refusal)
	}
}

func (rs *requests) end(q *request, outcome error) {
	q.outcome <- outcome
	q.settle()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.pending--
	rs.done.Done()
}

func (rs *requests) waiting() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.pending > 0
}

func (rs *requests) drain() {
	rs.mu.Lock()
	rs.closed = true
	rs.mu.Unlock()
	rs.done.Wait()
}
