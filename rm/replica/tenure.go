package replica

import (
	"context"
	"log/slog"
	"sync"

	"github.com/hashicorp/raft"
)

// A tenure is an unbroken stretch in which this replica acts as the leader of one term.
// Its context ends with ErrNotLeader as the cause.
type tenure struct {
	term uint64
	ctx  context.Context
	end  context.CancelCauseFunc
}

// bound returns a context that also ends with the tenure.
func (t *tenure) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.ctx, func() { cancel(ErrNotLeader) })
	return ctx, func() { stop(); cancel(nil) }
}

// roles turns raft's changes of state into tenures.
type roles struct {
	raft    *raft.Raft
	log     *slog.Logger
	changed signal // the role, the known leader or the tenure; or a vote was asked for

	mu      sync.Mutex
	current *tenure
	aside   uint64 // a term in which this replica declines to lead
	closed  bool
}

// leadingTerm returns the term that raft leads, or 0. Raft stops leading before it changes the
// term, so a state read between two equal terms belongs to that term.
func leadingTerm(r *raft.Raft) uint64 {
	for {
		term, state := r.CurrentTerm(), r.State()
		if state != raft.Leader {
			return 0
		}
		if r.CurrentTerm() == term {
			return term
		}
	}
}

// observe has raft call back on its own goroutine, so that no transition is missed or seen late.
func (r *roles) observe() {
	r.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch seen := o.Data.(type) {
		case raft.RaftState:
			r.update(func() {})
		case raft.LeaderObservation:
			if seen.LeaderID != "" {
				r.log.Info("the cluster has a leader", "leader", seen.LeaderID, "address", seen.LeaderAddr, "term", r.raft.CurrentTerm())
			}
			r.changed.raise()
		}
		return false
	}))
	r.update(func() {})
}

// update makes a change, then ends and begins tenures to suit.
func (r *roles) update(change func()) {
	defer r.changed.raise()
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	term := leadingTerm(r.raft)
	if r.closed || term == r.aside {
		term = 0
	}
	if r.current != nil && r.current.term != term {
		r.current.end(ErrNotLeader)
		r.current = nil
	}
	if r.current == nil && term != 0 {
		ctx, end := context.WithCancelCause(context.Background())
		r.current = &tenure{term, ctx, end}
	}
}

// decline keeps this replica from acting as the leader of a term; 0 lifts that.
func (r *roles) decline(term uint64) { r.update(func() { r.aside = term }) }

func (r *roles) close() { r.update(func() { r.closed = true }) }

// tenure returns the present tenure, or nil.
func (r *roles) tenure() *tenure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}
