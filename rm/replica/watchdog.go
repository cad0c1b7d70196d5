package replica

import (
	"context"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/rpc/wait"
)

// stallTicks is how many looks in a row must find no progress. Counting looks rather than time
// keeps a process that was itself frozen from blaming its disk.
const stallTicks = 16

// watchCommits has a leader step aside when requests or reads wait and nothing commits.
//
// Raft's main goroutine may be stuck in a write while other goroutines send heartbeats, which keep
// the followers loyal. Muting them lets the followers elect another leader, and makes raft step
// down for want of a quorum as soon as it can. The only voter of a cluster just resumes.
func (r *Replica[R]) watchCommits(ctx context.Context) {
	var watch stallWatch
	followers := &r.transport.followers
	for round := followers.currentRound(); wait.For(ctx, r.cfg.stallLimit()/stallTicks); {
		term := leadingTerm(r.raft)
		// A slow machine would be as slow on the next leader.
		waiting := r.requests.waiting() && !r.applier.busy.Load()
		// Followers that are stuck in a write uphold the lease, but confirm no read.
		// A round is watched until it is answered: under steady reads the newest is always still open.
		if term == 0 || followers.answered(r.Members(), r.id, term, round) {
			round = followers.currentRound()
		} else {
			waiting = true
		}
		var aside uint64
		if watch.look(term, r.raft.CommitIndex(), waiting) {
			aside = term
		}
		if r.transport.muted.Swap(aside) == aside {
			continue
		}
		r.roles.decline(aside)
		if aside != 0 {
			r.cfg.Logger.Error("nothing commits; stepping aside", "term", term, "after", r.cfg.stallLimit(), "disk", r.disk.trouble())
		}
	}
}

// Probe commits an entry that the machine never sees. A leader that cannot do so steps aside.
func (r *Replica[R]) Probe(ctx context.Context) error {
	t := r.roles.tenure()
	if t == nil {
		return ErrNotLeader
	}
	return r.submit(ctx, t, func() raft.Future { return r.raft.Barrier(0) }, nil)
}

type stallWatch struct {
	term, committed uint64
	idle            int
}

// look takes one observation, with term 0 on a replica that does not lead, and reports a stall.
func (w *stallWatch) look(term, committed uint64, waiting bool) bool {
	if term == 0 || !waiting || term != w.term || committed != w.committed {
		*w = stallWatch{term: term, committed: committed}
		return false
	}
	w.idle++
	return w.idle >= stallTicks
}
