// Package fleet plays many NodeManagers and masters in one process, against real replicas. They speak
// the public protocol over TLS, and run nothing. It is not API.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// rumourEvery is how often the fleet looks for a new leader on its nodes' behalf.
	rumourEvery = 100 * time.Millisecond
	// AtOnce is how many calls [Each] makes at a time, so that they share the leader's writes to its disk.
	AtOnce = 64
)

// A Conduct says what becomes of the containers that a fleet is granted.
type Conduct int

// The conducts. Whichever it is, a container ends when the leader asks for that.
const (
	Wait Conduct = iota // They are never started.
	Run                 // They start at once.
	Exit                // They start at once, and succeed when their start is committed.
)

// Config describes a fleet's cluster and what it does there.
type Config struct {
	Replicas []string
	Admin    *auth.Credentials
	// Issue makes a node's credentials.
	Issue   func(auth.Identity) (*auth.Credentials, error)
	Conduct Conduct
	// OwnConnections, if it is set, is how many nodes have a connection and a certificate to themselves.
	OwnConnections int
}

// A Fleet is safe for concurrent use, and must be closed.
type Fleet struct {
	config  Config
	admin   *client.Client
	life    context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup

	held, expired atomic.Int64
	joining       chan struct{} // has a value for each node that is on its way to the leader

	dialling sync.Mutex
	lines    map[int]*line // by the number of its first node

	mu      sync.Mutex
	nodes   []*node
	trunks  []*leader.Conn
	masters int
	rumour  rumour
	leaders int
}

// A rumour says who leads.
type rumour struct {
	address    string
	leadership ids.Leadership
}

// New returns a fleet with no members, and a context that ends with it or with a failure of one of them.
func New(ctx context.Context, config Config) (*Fleet, context.Context, error) {
	admin, err := client.New(client.NewConfig(config.Replicas, config.Admin))
	if err != nil {
		return nil, nil, err
	}
	f := &Fleet{config: config, admin: admin, lines: map[int]*line{}, joining: make(chan struct{}, joinAtOnce)}
	f.life, f.fail = context.WithCancelCause(ctx)
	scout := dial(config.Admin, config.Replicas, func() {})
	f.workers.Go(func() {
		defer scout.Close()
		f.gossip(pb.NewClusterServiceClient(scout))
	})
	return f, f.life, nil
}

// Close silences every member, as if its machine had died.
func (f *Fleet) Close() {
	f.fail(nil)
	f.workers.Wait()
	for _, trunk := range f.trunks {
		trunk.Close()
	}
	for _, l := range f.lines {
		l.conn.Close()
	}
	f.admin.Close()
}

// A Census is what a fleet's members have seen.
type Census struct {
	Nodes int
	// Following counts the nodes that have their grants from the newest leader, on an open stream.
	Following int
	// Containers counts the grants that the nodes hold.
	Containers int
	// ExpiredMasters counts the masters whose attempts the cluster has ended.
	ExpiredMasters int
	Leaders        int
}

// Census returns the fleet's counts.
func (f *Fleet) Census() Census {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := Census{Nodes: len(f.nodes), Containers: int(f.held.Load()), ExpiredMasters: int(f.expired.Load()), Leaders: f.leaders}
	for _, n := range f.nodes {
		if term := n.following.Load(); term != 0 && term >= f.rumour.leadership.Term {
			c.Following++
		}
	}
	return c
}

// gossip does for the nodes what their gossip would: it hears of each new leader.
func (f *Fleet) gossip(cluster pb.ClusterServiceClient) {
	for rounds := time.Tick(rumourEvery); ; {
		if found, err := cluster.FindLeader(f.life, &pb.FindLeaderRequest{}); err == nil && found.GetLeaderAddress() != "" {
			f.spread(rumour{found.GetLeaderAddress(), ids.Leadership{Epoch: found.GetLeadership().GetEpoch(), Term: found.GetLeadership().GetTerm()}})
		}
		select {
		case <-rounds:
		case <-f.life.Done():
			return
		}
	}
}

func (f *Fleet) spread(news rumour) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rumour.leadership.Before(news.leadership) {
		f.rumour = news
		f.leaders++
	}
}

func (f *Fleet) leaderAddress() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return cmp.Or(f.rumour.address, f.config.Replicas[0])
}

// Each calls do with the numbers from 0 to n-1, until one fails.
func Each(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(AtOnce)
	for i := range n {
		calls.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return do(ctx, i)
		})
	}
	return calls.Wait()
}

// failed ends the fleet for an error that no real member should meet.
func (f *Fleet) failed(who string, err error) { f.fail(fmt.Errorf("the simulated %s: %w", who, err)) }
