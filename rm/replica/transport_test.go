package replica

import (
	"crypto/tls"
	"log/slog"
	"net"
	"testing"

	"github.com/hashicorp/raft"
)

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// Its peer's certificate has passed by the rules of before, so it must not stay.
func TestAReconnectEndsAConnectionThatIsStillBeingMade(t *testing.T) {
	c := newCluster(t, 1, calm)
	peer := c.nodes[0]
	cfg := Config{Listener: listen(t), TLS: c.tls.Clone()}
	s := newStream(cfg, mintID())
	defer s.Close()
	cfg.TLS.VerifyConnection = func(tls.ConnectionState) error { s.disconnect(); return nil }
	_, err := s.Dial(route(raft.ServerID(peer.ID()), raft.ServerAddress(peer.config.Advertise)), patience)
	wantError(t, err, net.ErrClosed)
}

func TestElectionsDoNotPileHandshakesOnASlowPeer(t *testing.T) {
	slow := listen(t) // It accepts nobody, so a handshake waits.
	cfg := Config{Listener: listen(t), TLS: newTLS(t), ElectionTimeout: MinElectionTimeout, Logger: slog.New(slog.DiscardHandler)}
	tr := newTransport(cfg, mintID(), nil, newRaftLog(cfg))

	const elections = 20
	peer, outcomes := raft.ServerID(mintID()), make(chan error)
	for range elections {
		go func() {
			outcomes <- tr.RequestPreVote(peer, raft.ServerAddress(slow.Addr().String()), &raft.RequestPreVoteRequest{}, &raft.RequestPreVoteResponse{})
		}()
	}
	for range elections - 1 {
		wantError(t, receive(t, outcomes), errUnanswered)
	}
	must(t, tr.Close())
	wantError(t, receive(t, outcomes), nil)
}

func TestAHeartbeatAnnouncesACommitOnlyToAFollowerThatHoldsIt(t *testing.T) {
	c := newCluster(t, 3, calm)
	leader, current, behind := c.nodes[0], c.nodes[1], c.nodes[2]
	behind.crash()
	c.write(2)
	status := leader.Status()
	if got := leader.transport.announceable(current.ID(), status.Term); got != status.CommitIndex {
		t.Errorf("a follower that made the quorum is told of %d, want %d", got, status.CommitIndex)
	}
	if got := leader.transport.announceable(behind.ID(), status.Term); got != 0 {
		t.Errorf("a follower that is behind is told of %d", got)
	}
}

func TestAFollowerThatComesBackInALaterTermRejoins(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	leader := c.leader()
	away, before := c.others(leader)[0], leader.transport.followers.currentRound()
	away.partition()
	eventually(t, "a failed call is held", func() bool { return leader.transport.followers.currentRound() > before })
	term := away.raft.CurrentTerm()
	away.standForElection(c.ctx, nil)
	eventually(t, "it has begun a new term", func() bool { return away.votes.current().Term > term })
	away.crash()
	c.write(1)
	away.heal()
	away.start()
	// No read may help: raft steps down if a heartbeat that it was asked for is refused.
	eventually(t, "it has caught up", func() bool { return len(away.journal.list()) == 1 })
	c.agree()
}
