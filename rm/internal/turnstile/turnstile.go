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
)

// perProcessor keeps the processors busy, and a round of the runtime's queue at some milliseconds.
const perProcessor = 8

// places is the process's, as the runtime's queue is.
var places = make(chan struct{}, perProcessor*runtime.GOMAXPROCS(0))

// Pass returns when it is the caller's turn, in the order of arrival. In a calm process that is at once.
func Pass() {
	places <- struct{}{}
	runtime.Gosched() // The place is held for one round of the queue.
	<-places
}

// Before makes all that a gRPC server's connections receive pass, their handshakes too.
func Before(c credentials.TransportCredentials) credentials.TransportCredentials { return entrance{c} }

type entrance struct {
	credentials.TransportCredentials
}

func (e entrance) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return e.TransportCredentials.ServerHandshake(conn{raw})
}

type conn struct{ net.Conn }

func (c conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	Pass()
	return n, err
}
