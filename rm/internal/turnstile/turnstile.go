// Package turnstile puts Raft before a crowd of callers.
//
// Go runs goroutines in the order of their waking, and knows no priority. If a burst wakes thousands, Raft's
// heartbeat waits behind all their work, and a busy leader is taken for a dead one. So the crowd waits here,
// asleep, and only a few of it stand in the runtime's queue at once.
package turnstile

import (
	"net"
	"runtime"

	"google.golang.org/grpc/credentials"

	"github.com/plyard/plyard/rpc/auth"
)

// perProcessor is a lane's places. They keep the processors busy, and a round of the runtime's queue at some milliseconds.
const perProcessor = 4

// A Lane is a queue of its own, so that a backlog in one delays nobody in another.
type Lane chan struct{}

// The lanes are the process's, as the runtime's queue is. While a large leader collects its garbage, its nodes'
// heartbeats fall behind by tenths of a second. That does them no harm, but a master's commit should not wait for them.
var (
	Nodes  = make(Lane, perProcessor*runtime.GOMAXPROCS(0)) // and every handshake
	Others = make(Lane, perProcessor*runtime.GOMAXPROCS(0))
)

// Pass returns when it is the caller's turn, in the order of arrival. In a calm process that is at once.
func (l Lane) Pass() {
	l <- struct{}{}
	runtime.Gosched() // The place is held for one round of the queue.
	<-l
}

// Before makes all that a gRPC server's connections receive pass, their handshakes too.
func Before(c credentials.TransportCredentials) credentials.TransportCredentials { return entrance{c} }

type entrance struct {
	credentials.TransportCredentials
}

func (e entrance) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	c := &conn{raw, Nodes}
	secured, info, err := e.TransportCredentials.ServerHandshake(c)
	if link, ok := info.(credentials.TLSInfo); ok {
		if peer, _ := auth.Peer(link.State); peer.Role != auth.RoleNM { // A master has no certificate.
			c.lane = Others
		}
	}
	return secured, info, err
}

type conn struct {
	net.Conn
	lane Lane
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.lane.Pass()
	return n, err
}
