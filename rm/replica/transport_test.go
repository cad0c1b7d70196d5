package replica

import (
	"log/slog"
	"net"
	"testing"

	"github.com/hashicorp/raft"
)

func TestElectionsDoNotPileHandshakesOnASlowPeer(t *testing.T) {
	listen := func() net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		t.Cleanup(func() { listener.Close() })
		return listener
	}
	slow := listen() // It accepts nobody, so a handshake waits.
	cfg := Config{Listener: listen(), TLS: newTLS(t), ElectionTimeout: MinElectionTimeout, Logger: slog.New(slog.DiscardHandler)}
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
