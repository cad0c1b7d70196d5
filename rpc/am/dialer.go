package am

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// nodeCalls bounds the calls to nodes that are under way. One that has taken slowCall no longer
	// counts, so that nodes which never answer cannot take every place.
	nodeCalls   = 64
	slowCall    = 250 * time.Millisecond
	callTimeout = 10 * time.Second
	// keptConnections bounds the idle connections, whose memory would add up on a large cluster.
	keptConnections = 64
)

// A dialer owns the connections to NodeManagers. It is safe for concurrent use.
type dialer struct {
	config Config
	places chan struct{}

	mu    sync.Mutex
	conns map[endpoint]*connection
}

type endpoint struct {
	node    ids.Node // empty for whichever node has the address
	address string
}

type connection struct {
	*grpc.ClientConn
	users int
}

func newDialer(config Config) *dialer {
	return &dialer{config: config, places: make(chan struct{}, nodeCalls), conns: map[endpoint]*connection{}}
}

// call makes one try.
func (d *dialer) call(ctx context.Context, to endpoint, f func(context.Context, plyardv1.ContainerServiceClient) error) error {
	select {
	case d.places <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	leave := sync.OnceFunc(func() { <-d.places })
	defer leave()
	defer time.AfterFunc(slowCall, leave).Stop()

	conn, err := d.acquire(to)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err = f(ctx, plyardv1.NewContainerServiceClient(conn))
	d.release(to, conn, unreachable(err))
	return err
}

func (d *dialer) acquire(to endpoint) (*connection, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conns[to] == nil {
		tls, err := auth.AnonymousTLS(d.config.CACert, auth.RoleNM, string(to.node))
		if err != nil {
			return nil, err
		}
		conn, err := grpc.NewClient("passthrough:///"+to.address, append([]grpc.DialOption{
			grpc.WithTransportCredentials(credentials.NewTLS(tls)),
			grpc.WithPerRPCCredentials(auth.TokenCredentials(d.config.Token)),
			grpc.WithNoProxy(),
		}, d.config.DialOptions...)...)
		if err != nil {
			return nil, err
		}
		d.conns[to] = &connection{ClientConn: conn}
	}
	d.conns[to].users++
	return d.conns[to], nil
}

// release drops a broken connection, so that the next try dials at once instead of sitting out
// gRPC's backoff or writing to a peer that is gone.
func (d *dialer) release(to endpoint, conn *connection, broken bool) {
	d.mu.Lock()
	conn.users--
	if d.conns[to] == conn && (broken || conn.users == 0 && len(d.conns) > keptConnections) {
		delete(d.conns, to)
	}
	unused := conn.users == 0 && d.conns[to] != conn
	d.mu.Unlock()
	if unused {
		_ = conn.Close()
	}
}

// close follows the last call.
func (d *dialer) close() {
	for _, conn := range d.conns {
		_ = conn.Close()
	}
}

// findReplicas returns nothing if the node does not answer. The search for a leader asks again.
func (d *dialer) findReplicas(ctx context.Context) (addresses []string) {
	_ = d.call(ctx, endpoint{address: d.config.NodeManager}, func(ctx context.Context, node plyardv1.ContainerServiceClient) error {
		found, err := node.FindReplicas(ctx, &plyardv1.FindReplicasRequest{})
		addresses = found.GetAddresses()
		return err
	})
	return addresses
}
