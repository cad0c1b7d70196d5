package fleet

import (
	"context"
	"errors"
	"net"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
)

// dial returns a connection that calls linger before it tells that a replica has closed it.
func dial(as *auth.Credentials, replicas []string, linger func()) *leader.Conn {
	dialer := grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return crowdedConn{conn, linger}, nil
	})
	return leader.Dial(leader.Config{Addresses: replicas, TLS: as.ClientTLS(auth.RoleRM, ""), DialOptions: []grpc.DialOption{dialer}})
}

// A crowdedConn is one of thousands in a process, which all lose their leader at once.
type crowdedConn struct {
	net.Conn
	linger func()
}

func (c crowdedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		c.linger()
	}
	return n, err
}

// Write leaves it to Read to say that the connection has failed. From a failed write until that read, gRPC
// repeats each new call without a pause, and in a crowd those calls keep the reader from its turn for seconds.
func (c crowdedConn) Write(p []byte) (int, error) {
	_, _ = c.Conn.Write(p)
	return len(p), nil
}
