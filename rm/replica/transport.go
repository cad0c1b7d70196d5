package replica

import (
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// maxBatchBytes keeps a follower's write short, since votes queue behind it.
const maxBatchBytes = 2 << 20

// pooledConns is how many idle connections are kept to a peer: for entries and for heartbeats.
const pooledConns = 2

var (
	errMuted      = errors.New("this leader has stepped aside")
	errUnanswered = errors.New("it has not answered the last request for its vote")
)

// A transport is raft's network transport, with this package's hand on all that goes out.
type transport struct {
	*raft.NetworkTransport
	stream    *stream
	logs      *logStore
	followers followers
	inbox     chan raft.RPC

	started chan struct{} // closed once raft is set
	raft    *raft.Raft

	muted atomic.Uint64 // a term in which nothing may be sent

	election   time.Duration
	canvassing sync.Map // a raft.ServerID to its slot
}

var _ raft.WithPreVote = (*transport)(nil)

func newTransport(cfg Config, self ID, logs *logStore, log *raftLog) *transport {
	s := newStream(cfg, self)
	return &transport{
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: s, Timeout: cfg.callTimeout(), Logger: log.forRaft(), MsgpackUseNewTimeFormat: true,
			MaxPool:         pooledConns,
			MaxRPCsInFlight: 1, // no pipelining
		}),
		stream: s, logs: logs, inbox: make(chan raft.RPC), started: make(chan struct{}), election: cfg.ElectionTimeout,
	}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.inbox }

// SetHeartbeatHandler declines the fast path: heartbeats reach raft like any other request.
func (t *transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if t.muted.Load() == req.Term {
		return errMuted
	}
	heartbeat := isHeartbeat(req)
	if heartbeat {
		req.LeaderCommitIndex = t.announceable(ID(id), req.Term)
	} else {
		// Raft reads the request afterwards to learn what was sent, so it can be cut in place.
		req.Entries = capBytes(req.Entries, maxBatchBytes)
		// Until a leader has committed in its own term, its commit index may be behind its
		// predecessor's. Withholding it lets a follower take any index it is told as current.
		if !t.logs.hasEntry(req.LeaderCommitIndex, req.Term) {
			req.LeaderCommitIndex = 0
		}
	}
	round := t.followers.currentRound()
	if err := t.NetworkTransport.AppendEntries(id, route(id, address), req, resp); err != nil {
		if !heartbeat {
			t.holdUntilBack(id, req.Term)
		}
		return err
	}
	if resp.Term > req.Term {
		t.followers.recordRefusal(ID(id), req.Term, round)
	} else if resp.Success && resp.Term == req.Term && !stoodIn(resp) {
		t.followers.record(ID(id), req.Term, round, req.PrevLogEntry+uint64(len(req.Entries)))
	}
	return nil
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}

// announceable returns the commit index if a follower is known to hold the leader's log that far, or 0.
func (t *transport) announceable(id ID, term uint64) uint64 {
	<-t.started
	if committed := t.raft.CommitIndex(); t.followers.get(id, term).match >= committed && t.logs.hasEntry(committed, term) {
		return committed
	}
	return 0
}

// capBytes returns as many entries as fit in limit, and at least one if there is one.
func capBytes(entries []*raft.Log, limit int) []*raft.Log {
	for i, entry := range entries {
		if limit -= len(entry.Data); limit < 0 && i > 0 {
			return entries[:i]
		}
	}
	return entries
}

func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, state io.Reader) error {
	if t.muted.Load() == req.Term {
		return errMuted
	}
	err := t.NetworkTransport.InstallSnapshot(id, route(id, address), req, resp, state)
	if err != nil {
		t.holdUntilBack(id, req.Term)
	}
	return err
}

// holdUntilBack delays the report of a failed call until the follower answers a heartbeat, which
// raft keeps sending, or is no longer this leader's concern. Raft then counts one failure for a
// whole absence. To raft this is just a call that took long to fail.
//
// A refusal from a later term is an answer too. Raft overlooks the term in a heartbeat's reply, so only
// the next call can bring about the election without which that follower stays out.
func (t *transport) holdUntilBack(id raft.ServerID, term uint64) {
	<-t.started
	round := t.followers.newRound()
	_ = t.followers.replied.await(t.stream.ctx, func() bool {
		_, member := findMember(latestMembers(t.raft), ID(id))
		known := t.followers.get(ID(id), term)
		return !member || leadingTerm(t.raft) != term || max(known.round, known.refused) >= round
	})
}

func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return t.canvass(id, func() error { return t.NetworkTransport.RequestVote(id, route(id, address), req, resp) })
}

func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return t.canvass(id, func() error { return t.NetworkTransport.RequestPreVote(id, route(id, address), req, resp) })
}

func (t *transport) TimeoutNow(id raft.ServerID, address raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return t.NetworkTransport.TimeoutNow(id, route(id, address), req, resp)
}

// canvass asks a peer for its vote, one request at a time. Raft asks anew in every election, and
// each request that finds no idle connection makes one. Where handshakes take longer than an election,
// they would pile up and take longer still, and nobody would ever win.
func (t *transport) canvass(peer raft.ServerID, call func() error) error {
	slot, _ := t.canvassing.LoadOrStore(peer, make(chan struct{}, 1))
	select {
	case slot.(chan struct{}) <- struct{}{}:
		defer func() { <-slot.(chan struct{}) }()
	case <-time.After(t.election):
		return errUnanswered
	}
	// A pooled connection may be to a peer that has since restarted. Raft asks only once in an
	// election, so each such connection would cost a whole one.
	err := call()
	for i := 0; err != nil && i < pooledConns; i++ {
		err = call()
	}
	return err
}
