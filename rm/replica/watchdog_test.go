package replica

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plyard/plyard/rpc/wait"
)

// A distantListener delays all that a replica answers.
type distantListener struct {
	net.Listener
	delay *atomic.Int64
}

func (l distantListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return distantConn{conn, l.delay}, err
}

type distantConn struct {
	net.Conn
	delay *atomic.Int64
}

func (c distantConn) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(c.delay.Load()))
	return c.Conn.Write(p)
}

func TestALeaderWithSteadyReadsAndDistantFollowersDoesNotStepAside(t *testing.T) {
	t.Parallel()
	var delay atomic.Int64
	c := newCluster(t, 3, func(c *Config) { c.Listener = distantListener{c.Listener, &delay} })
	leader := c.leader()
	delay.Store(int64(DefaultElectionTimeout * 6 / 10)) // longer than from look to look, shorter than the lease

	var readers sync.WaitGroup
	defer readers.Wait()
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	readers.Go(func() {
		for wait.For(ctx, DefaultElectionTimeout/20) {
			readers.Go(func() { _ = leader.Confirm(ctx) })
		}
	})
	for range stallTicks + 2 {
		// A loaded machine may cost it the lease, which is not the watchdog's doing.
		if err := leader.Confirm(ctx); leader.transport.muted.Load() != 0 {
			t.Fatalf("it has stepped aside, and a read got %v", err)
		}
	}
}
