package replica

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

var errUnresponsive = errors.New("the replica is not taking requests; its disk may be stalled or full")

// relay passes other replicas' requests to raft. While raft takes none it turns them away, or
// each retry of the leader's would leave a connection and its buffers waiting here.
func (r *Replica[R]) relay(ctx context.Context) {
	patience := r.cfg.callTimeout()
	for {
		var rpc raft.RPC
		select {
		case rpc = <-r.transport.NetworkTransport.Consumer():
		case <-ctx.Done():
			return
		}
		switch req := rpc.Command.(type) {
		case *raft.AppendEntriesRequest:
			if req.Term >= r.raft.CurrentTerm() {
				r.noteLeader()
				r.catchUpTo.CompareAndSwap(0, req.LeaderCommitIndex)
			}
			fitToLog(req, r.logs.extent().first)
		case *raft.InstallSnapshotRequest:
			// A leader that missed a reply may offer less than this replica has. Raft would
			// take the machine back to a point from which the log no longer leads on.
			if req.Term == r.raft.CurrentTerm() && req.LastLogIndex <= r.raft.AppliedIndex() {
				r.answer(rpc, &raft.InstallSnapshotResponse{Term: req.Term, Success: true}, nil)
				continue
			}
		case *raft.RequestPreVoteRequest:
			r.vouchFor(&req.RPCHeader, req.LastLogTerm, req.LastLogIndex)
			if silent := r.silentLeader(); silent != "" {
				req.Addr = []byte(silent) // Raft hears its own leader out, and keeps nothing of a pre-vote.
			}
		case *raft.RequestVoteRequest:
			r.vouchFor(&req.RPCHeader, req.LastLogTerm, req.LastLogIndex)
			req.LeadershipTransfer = req.LeadershipTransfer || r.silentLeader() != ""
		}
		if r.deliver(ctx, rpc, patience) {
			patience = r.cfg.callTimeout()
		} else {
			patience = r.cfg.ElectionTimeout / 10
			r.answer(rpc, nil, errUnresponsive)
		}
	}
}

// deliver reports whether a request was taken, by raft or in its place.
func (r *Replica[R]) deliver(ctx context.Context, rpc raft.RPC, patience time.Duration) bool {
	looks := time.Tick(r.cfg.ElectionTimeout / 10)
	for began := time.Now(); time.Since(began) < patience; {
		select {
		case r.transport.inbox <- rpc:
			if req, ok := rpc.Command.(*raft.RequestVoteRequest); ok {
				r.canvassed.Store(req.Term)
				r.roles.changed.raise()
			}
			return true
		case <-looks:
			if r.standIn(rpc) {
				return true
			}
		case <-ctx.Done():
			return false
		}
	}
	return false
}

// standIn answers a heartbeat while raft is writing the same leader's entries. A busy disk would otherwise
// cost that leader its lease, on which nothing but its staying depends. If the write never ends, its watchdog acts.
func (r *Replica[R]) standIn(rpc raft.RPC) bool {
	req, ok := rpc.Command.(*raft.AppendEntriesRequest)
	if !ok || !isHeartbeat(req) || !r.logs.appending.Load() || req.Term != r.raft.CurrentTerm() {
		return false
	}
	rpc.Respond(&raft.AppendEntriesResponse{Term: req.Term, Success: true, NoRetryBackoff: true}, nil)
	return true
}

// stoodIn tells standIn's answer from raft's own, which sets that flag only with a refusal. It is no
// sign that the follower is fit to lead, or to be relied on for a quorum.
func stoodIn(resp *raft.AppendEntriesResponse) bool { return resp.Success && resp.NoRetryBackoff }

// answer replies in raft's place, once any snapshot that follows the request is off the wire.
func (r *Replica[R]) answer(rpc raft.RPC, resp *raft.InstallSnapshotResponse, err error) {
	r.workers.Go(func() {
		if rpc.Reader != nil {
			_, _ = io.Copy(io.Discard, rpc.Reader)
		}
		rpc.Respond(resp, err)
	})
}

// silentLeader returns the leader that this replica follows, if it has sent nothing for an election timeout.
// Raft would stay loyal until its own timer next rings, up to twice as long again, so that an election would
// wait for the last of a quorum. By now such a leader's lease has run out, or others uphold it.
func (r *Replica[R]) silentLeader() raft.ServerAddress {
	address, id := r.raft.LeaderWithID()
	if last := r.lastLed.Load(); ID(id) == r.id || last == nil || time.Since(*last) < r.cfg.ElectionTimeout {
		return ""
	}
	return address
}

// vouchFor lets a candidate pass for a voter if its log is ahead, and so may hold a promotion that this
// replica has missed. Raft would refuse it, though it may be the only one that can win. Raft uses the id
// for that test alone: it records a vote by the candidate's address.
func (r *Replica[R]) vouchFor(candidate *raft.RPCHeader, lastTerm, lastIndex uint64) {
	known := voters(r.Members(), "")
	if len(known) == 0 || slices.Contains(known, ID(candidate.ID)) {
		return
	}
	var own raft.Log
	if saved := r.snapshots.newest.Load(); r.logs.GetLog(r.logs.extent().last, &own) != nil && saved != nil {
		own.Term, own.Index = saved.Term, saved.Index
	}
	if lastTerm > own.Term || lastTerm == own.Term && lastIndex > own.Index {
		candidate.ID = []byte(known[0])
	}
}

// fitToLog adjusts a leader's request to a log that starts at first.
func fitToLog(req *raft.AppendEntriesRequest, first uint64) {
	// Raft commits up to the end of the follower's log, though only the part that this request
	// reaches is known to match the leader's. For a heartbeat, the leader has seen to that.
	if !isHeartbeat(req) {
		req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
	}

	// What the snapshot holds is committed, and so equal on every leader. Raft would look for it
	// in the log, refuse the request and be sent the same snapshot over and over.
	if req.PrevLogEntry < first {
		req.Entries = req.Entries[min(first-1-req.PrevLogEntry, uint64(len(req.Entries))):]
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
	}
}
