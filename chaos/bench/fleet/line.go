package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// NodesPerSharedConnection is how many nodes share one, if they do. Their certificate names them all.
const NodesPerSharedConnection = 50

// A line is a connection to the leader, for one node or for several. Once it has lost its leader, its nodes
// stay away for a while, as NodeManagers would.
//
// A machine clears up its dead connection at once. Here the first to return would wait until all had
// done so, a second for 10,000. So each line does it at the end of its absence, which no replica can tell.
type line struct {
	conn      *leader.Conn
	following atomic.Int64 // how many of its nodes have their grants on an open stream

	mu     sync.Mutex
	within time.Duration
	until  time.Time // the end of its latest absence
}

func nodeName(number int) string { return fmt.Sprintf("simulated-%05d", number+1) }

// lineOf returns a node's line, which is its own if the node is among the first.
func (f *Fleet) lineOf(number int) (*line, error) {
	first, count := number, 1
	if beyond := number - f.config.OwnConnections; f.config.OwnConnections > 0 && beyond >= 0 {
		first, count = number-beyond%NodesPerSharedConnection, NodesPerSharedConnection
	}
	f.dialling.Lock()
	defer f.dialling.Unlock()
	if l := f.lines[first]; l != nil {
		return l, nil
	}
	id := auth.Identity{Role: auth.RoleNM, Name: nodeName(first)}
	for other := first + 1; other < first+count; other++ {
		id.Groups = append(id.Groups, nodeName(other))
	}
	credentials, err := f.config.Issue(id)
	if err != nil {
		return nil, err
	}
	l := &line{}
	l.conn, f.lines[first] = dial(credentials, nil, func() { l.linger(f.life) }), l
	return l, nil
}

// linger puts off the news that its leader is gone. A node that was still on its way there hears it at once,
// unless another on its line had arrived, or it would rest in one of the few places for those that join.
func (l *line) linger(ctx context.Context) {
	if l.following.Load() > 0 {
		wait.For(ctx, l.absence(time.Now()))
	}
}

func (l *line) setPace(pace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.within = pb.ReturnWithin(pace)
}

// absence returns what is left of one that ends after a moment, and begins one if none does.
func (l *line) absence(after time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.until.After(after) {
		l.until = time.Now().Add(rand.N(l.within + rumourEvery))
	}
	return time.Until(l.until)
}
