// Package leader finds the ResourceManager's leader and stays with it through failovers. Clients,
// masters, NodeManagers and replicas all reach the leader through a [Conn].
//
// A leader is doubted when a call to it fails with UNAVAILABLE, or when it owes an answer for longer
// than [Config.Patience]. Then every known replica is asked who leads, until the leader vouches for
// itself or somebody names a newer one. Only a newer leader interrupts a call in flight, so a slow
// call is left alone, and a Conn never goes back to an older leadership than a replica has told of.
//
// The package knows nothing of what calls mean. It repeats them, so each must be safe to repeat.
package leader

import (
	"context"
	"crypto/tls"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/ids"
)

const defaultPatience = 250 * time.Millisecond

// A Config says where to look for a leader and for how long.
//
// OnReplicas and OnSearch are called one at a time, and the search waits for them: they must
// return soon, and may neither make calls on the Conn nor close it.
type Config struct {
	// Addresses holds any of the replicas. It may be empty if Discover or [Conn.Hint] supplies one.
	Addresses []string
	// TLS verifies the replicas and, for all but masters, proves who calls.
	TLS *tls.Config
	// Token is a master's token.
	Token string
	// Patience is how long a leader may owe an answer before the other replicas are asked who
	// leads. The default is 250 ms. [Conn.Pace] lengthens it.
	Patience time.Duration
	// GiveUpAfter fails a call that has reached no leader for this long, with UNAVAILABLE and what
	// each address answered. Zero means never.
	GiveUpAfter time.Duration
	// Discover, if set, supplies more addresses while none of the known ones leads.
	Discover func(context.Context) []string
	// OnReplicas, if set, is told the replicas' addresses whenever they change.
	OnReplicas func([]string)
	// OnSearch, if set, is told when a search has outlasted Patience, and when that search ends.
	OnSearch func(searching bool)
	// OnPutOff, if set, is told of each refusal that a call waits out, and of how long the call will
	// have been put off by its next try. The calls themselves tell it, so several may at once.
	OnPutOff func(refusal error, total time.Duration)
	// DialOptions are applied after the package's own.
	DialOptions []grpc.DialOption
}

// A Conn is a connection to whichever replica leads. It is safe for concurrent use.
type Conn struct {
	config Config
	pool   *pool

	open    context.Context // ends with Close
	close   context.CancelFunc
	workers sync.WaitGroup
	nudges  chan struct{} // tells the watcher to look at the fields below again

	mu       sync.Mutex
	current  *tenure           // nil until a leader is known
	vouched  ids.Leadership    // the newest that a replica has itself told of
	replicas []string          // sorted
	answers  map[string]answer // by address, in the latest search
	calls    int               // in flight or waiting; with none, nobody is asked anything
	news     *news
	crowd    crowd
}

var _ grpc.ClientConnInterface = (*Conn)(nil)

// Dial returns a Conn, which must be closed. It does no I/O: the first call starts the search.
func Dial(config Config) *Conn {
	if config.Patience <= 0 {
		config.Patience = defaultPatience
	}
	config.Addresses = addressSet(config.Addresses)
	c := &Conn{
		config:   config,
		pool:     newPool(config),
		nudges:   make(chan struct{}, 1),
		replicas: config.Addresses,
		answers:  map[string]answer{},
		news:     newNews(),
	}
	c.open, c.close = context.WithCancel(context.Background())
	c.workers.Go(newWatcher(c).run)
	return c
}

// Hint says who leads according to gossip. A leadership newer than the one known redirects the
// calls in flight and wakes those that wait; any other is ignored. Any node can speak in gossip,
// so a leadership that no replica bears out in a search of 20 times Patience is forgotten.
func (c *Conn) Hint(address string, l ids.Leadership) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if address != "" && (c.current == nil || c.current.leadership.Before(l)) {
		c.crowd.renew(time.Now())
		c.follow(address, l, byGossip)
	}
}

// Leader returns the address of the newest leader known, and how it was found: by "gossip", by
// another replica's "redirect", or by asking "peers" until one said that it leads. Both are empty
// until a leader is known.
func (c *Conn) Leader() (address, foundBy string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		return "", ""
	}
	return c.current.address, c.current.foundBy
}

// Replicas returns the replicas' addresses, sorted, as the cluster last gave them. Until it has,
// they are those of the Config.
func (c *Conn) Replicas() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.replicas)
}

// Replica returns a connection to one replica, whether or not it leads. Its calls are not repeated.
func (c *Conn) Replica(address string) grpc.ClientConnInterface {
	return replica{c.pool, address}
}

// Close ends all calls with CANCELED and closes the connections.
func (c *Conn) Close() error {
	c.close()
	c.workers.Wait()
	return c.pool.close()
}

func (c *Conn) nudge() {
	select {
	case c.nudges <- struct{}{}:
	default:
	}
}

// setReplicas needs c.mu. A replica that keeps its list to itself sends an empty one.
func (c *Conn) setReplicas(addresses []string) {
	if set := addressSet(addresses); len(set) > 0 && !slices.Equal(set, c.replicas) {
		c.replicas = set
		c.nudge()
	}
}

func addressSet(lists ...[]string) []string {
	all := slices.DeleteFunc(slices.Concat(lists...), func(address string) bool { return address == "" })
	slices.Sort(all)
	return slices.Compact(all)
}
