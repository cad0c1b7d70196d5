package replica

import (
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/rpc/wait"
)

// A dying process may close its connections a moment before its port.
const (
	redials        = 5
	redialInterval = 2 * time.Millisecond
)

// watchLeader starts an election as soon as the leader's process is known to be gone. A leader
// that is frozen or cut off closes no connection, and is left to the election timeout.
func (r *Replica[R]) watchLeader(ctx context.Context) {
	if slices.Equal(voters(r.Members(), ""), []ID{r.id}) {
		r.standForElection(ctx, nil) // the only voter has nobody to wait for
	}
	// The leader is remembered here, because a survivor's request for votes makes raft forget it.
	var leader ID
	var term, acted uint64
	for {
		changed := r.roles.changed.next()
		if _, id := r.raft.LeaderWithID(); id != "" {
			leader, term = ID(id), r.raft.CurrentTerm()
		}
		select {
		case <-changed:
		case caller := <-r.transport.stream.hangups:
			if caller == leader && term > acted && r.isGone(ctx, leader) {
				acted = term
				r.succeed(ctx, leader, term)
			}
		case <-ctx.Done():
			return
		}
	}
}

// isGone reports whether a replica's port refuses connections or is another replica's by now.
// A false alarm would depose a healthy leader, so no other failure counts.
func (r *Replica[R]) isGone(ctx context.Context, id ID) bool {
	member, ok := findMember(r.Members(), id)
	for i := 0; ok && i < redials; i++ {
		conn, err := r.transport.stream.Dial(route(raft.ServerID(id), raft.ServerAddress(member.Address)), r.cfg.ElectionTimeout)
		if err == nil {
			conn.Close()
			return false
		}
		if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, errWrongReplica) {
			return true
		}
		ok = wait.For(ctx, redialInterval)
	}
	return false
}

// succeed stands for election when this replica's turn comes. Survivors take turns in the order
// of their ids, so that they do not split the vote. One whose log is behind is refused, and the
// next, having given its vote to nobody, stands in the following term. If the vote splits all the
// same, raft's own timer repeats it within two election timeouts.
func (r *Replica[R]) succeed(ctx context.Context, gone ID, term uint64) {
	ahead := slices.Index(voters(r.Members(), gone), r.id)
	if ahead < 0 {
		return
	}
	undecided := func() bool {
		_, leader := r.raft.LeaderWithID()
		ballot := r.votes.current()
		supportsAnother := ballot.Term > term && ballot.VoteTerm == ballot.Term
		return ctx.Err() == nil && r.raft.State() == raft.Follower && (leader == "" || ID(leader) == gone) && !supportsAnother
	}
	// Each survivor before this one has half an election timeout, since it writes to its disk before it asks.
	for last := term; ahead > 0 && undecided() && r.awaitCanvass(ctx, last, time.Duration(ahead)*r.cfg.ElectionTimeout/2); ahead-- {
		last = r.canvassed.Load()
	}
	for changed := r.roles.changed.next(); undecided(); changed = r.roles.changed.next() {
		if r.standForElection(ctx, changed) {
			r.cfg.Logger.Info("the leader is gone; standing for election", "leader", gone)
			return
		}
		// Someone is asking for this replica's vote. Let raft answer before looking again.
		wait.For(ctx, r.cfg.ElectionTimeout/10)
	}
}

// awaitCanvass reports whether raft, within some time, has decided on a request for its vote in a later term.
func (r *Replica[R]) awaitCanvass(ctx context.Context, term uint64, patience time.Duration) bool {
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if r.roles.changed.await(brief, func() bool { return r.canvassed.Load() > term }) != nil {
		return false
	}
	// Raft ignores a request without a term, and takes it only once it is done with the last.
	return r.tellRaft(ctx, &raft.AppendEntriesRequest{RPCHeader: ownHeader}, nil)
}

// standForElection hands raft the request with which a leader names its successor. Voters then
// overlook that they still have a leader, but check term and log as always, so it is safe.
func (r *Replica[R]) standForElection(ctx context.Context, overtaken <-chan struct{}) bool {
	return r.tellRaft(ctx, &raft.TimeoutNowRequest{RPCHeader: ownHeader}, overtaken)
}

var ownHeader = raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}

// tellRaft reports whether raft has taken a request of this replica's own.
func (r *Replica[R]) tellRaft(ctx context.Context, request raft.WithRPCHeader, overtaken <-chan struct{}) bool {
	select {
	case r.transport.inbox <- raft.RPC{Command: request, RespChan: make(chan raft.RPCResponse, 1)}:
		return true
	case <-overtaken:
	case <-ctx.Done():
	}
	return false
}

// voters returns the ids of the voters other than except, in order.
func voters(members []Member, except ID) []ID {
	var ids []ID
	for _, m := range members {
		if m.Voter && m.ID != except {
			ids = append(ids, m.ID)
		}
	}
	slices.Sort(ids)
	return ids
}
