package fleet

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// An absence is the time for which a node stays away once it has lost its leader, as a NodeManager would.
//
// A machine clears up its dead connection at once. Here the first to return would wait until all had
// done so, a second for 10,000. So each does it at the end of its absence, which no replica can tell.
type absence struct {
	mu     sync.Mutex
	within time.Duration
	until  time.Time // zero while it has a leader
}

func (a *absence) setPace(pace time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.within = pb.ReturnWithin(pace)
}

// left begins an absence if there is none, and returns how much of it is left.
func (a *absence) left() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.until.IsZero() {
		a.until = time.Now().Add(rand.N(a.within + rumourEvery))
	}
	return time.Until(a.until)
}

// rest is left, for a node that then returns.
func (a *absence) rest() time.Duration {
	left := a.left()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.until = time.Time{}
	return left
}

func (a *absence) dialer(life context.Context) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return lingeringConn{conn, func() { wait.For(life, a.left()) }}, nil
	}
}

// A lingeringConn is slow to tell that the other end has closed it.
type lingeringConn struct {
	net.Conn
	linger func()
}

func (c lingeringConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		c.linger()
	}
	return n, err
}
