package replica

import "context"

// Confirm returns nil once the machine holds everything that was committed, by any leader, before
// the call. A read that follows is linearizable. It writes nothing and trusts no clock.
//
// A quorum of voters must acknowledge this leader's term in reply to requests sent after the call
// began; then no later leader had been elected when it began. Concurrent callers share requests.
func (r *Replica[R]) Confirm(ctx context.Context) error {
	t := r.roles.tenure()
	if t == nil {
		return ErrNotLeader
	}
	ctx, release := t.bound(ctx)
	defer release()
	followers := &r.transport.followers
	round := r.startRound()

	var index uint64
	if err := followers.replied.await(ctx, func() bool {
		index = r.raft.CommitIndex()
		return followers.answered(r.Members(), r.id, t.term, round) && r.logs.hasEntry(index, t.term)
	}); err != nil {
		return err
	}
	return r.applier.advanced.await(ctx, func() bool { return r.applier.reached(index) })
}

// Announce tells the followers what is committed now, which they would otherwise hear with the next
// entry or after some tens of milliseconds.
func (r *Replica[R]) Announce() { r.startRound() }

// startRound opens a round and has heartbeats sent without waiting for their timer.
func (r *Replica[R]) startRound() uint64 {
	round := r.transport.followers.newRound()
	select {
	case r.hurry <- struct{}{}:
	default:
	}
	return round
}

// hurryHeartbeats uses VerifyLeader only for the heartbeats it sets off, and ignores its verdict.
// The call blocks while raft is stuck, hence a goroutine of its own.
func (r *Replica[R]) hurryHeartbeats(ctx context.Context) {
	for {
		select {
		case <-r.hurry:
			r.raft.VerifyLeader()
		case <-ctx.Done():
			return
		}
	}
}

// CaughtUp reports whether the machine has applied all that a leader knew to be committed at some
// moment after Open. From then on, local state is never older than it was before a restart.
func (r *Replica[R]) CaughtUp() bool {
	committed := r.raft.CommitIndex()
	if term := leadingTerm(r.raft); term != 0 && r.logs.hasEntry(committed, term) {
		r.catchUpTo.CompareAndSwap(0, committed)
	}
	target := r.catchUpTo.Load()
	return target != 0 && target <= max(committed, r.applier.applied.Load()) && r.applier.reached(target)
}
