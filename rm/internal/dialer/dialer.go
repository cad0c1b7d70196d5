// Package dialer keeps a replica's connections to other daemons: one for each, checked by name.
package dialer

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A Dialer is safe for concurrent use.
type Dialer struct {
	credentials *auth.Credentials

	mu    sync.Mutex
	conns map[daemon]*grpc.ClientConn
}

type daemon struct {
	role auth.Role
	name string
}

// New returns a Dialer that proves itself with a replica's credentials.
func New(credentials *auth.Credentials) *Dialer {
	return &Dialer{credentials: credentials, conns: map[daemon]*grpc.ClientConn{}}
}

// Replica returns the connection to another replica.
func (d *Dialer) Replica(r *pb.Replica) (grpc.ClientConnInterface, error) {
	return d.dial(daemon{auth.RoleRM, r.GetName()}, r.GetAddress())
}

// Node returns a client of a NodeManager.
func (d *Dialer) Node(n *pb.NodeInfo) (pb.ContainerServiceClient, error) {
	conn, err := d.dial(daemon{auth.RoleNM, n.GetName()}, n.GetAddress())
	return pb.NewContainerServiceClient(conn), err
}

// NodeProfiler is Node for a NodeManager's profiles.
func (d *Dialer) NodeProfiler(n *pb.NodeInfo) (pb.NodeProfileServiceClient, error) {
	conn, err := d.dial(daemon{auth.RoleNM, n.GetName()}, n.GetAddress())
	return pb.NewNodeProfileServiceClient(conn), err
}

// dial replaces a connection that has failed, which would fail calls until its back-off is over
// though the daemon may be back.
func (d *Dialer) dial(to daemon, address string) (*grpc.ClientConn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	target := "passthrough:///" + address
	if conn := d.conns[to]; conn != nil {
		if conn.Target() == target && conn.GetState() != connectivity.TransientFailure {
			return conn, nil
		}
		conn.Close()
		delete(d.conns, to)
	}
	conn, err := grpc.NewClient(target,
		grpc.WithTransportCredentials(credentials.NewTLS(d.credentials.ClientTLS(to.role, to.name))),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}),
		grpc.WithNoProxy(),
		grpc.WithUnaryInterceptor(closedIsUnavailable),
	)
	if err == nil {
		d.conns[to] = conn
	}
	return conn, err
}

// closedIsUnavailable has a caller try again whose connection dial replaced under it. gRPC says
// CANCELED, as if the caller had given up.
func closedIsUnavailable(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	if status.Code(err) == codes.Canceled && ctx.Err() == nil {
		return status.Error(codes.Unavailable, "the connection was closed")
	}
	return err
}

// Close closes every connection.
func (d *Dialer) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, conn := range d.conns {
		conn.Close()
	}
	clear(d.conns)
}
