// Package client is how a Go program uses a Plyard cluster: it stages files, submits applications,
// follows them, fetches what they leave, and operates the cluster. The plyard command is built on it.
//
// Every call finds the leader and carries on through failovers, and a mutation takes effect once
// however often it has to be sent. An error reads as a plain message and keeps its gRPC code for
// [google.golang.org/grpc/status.Code].
//
// A master uses package am instead.
package client

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const defaultGiveUpAfter = 30 * time.Second

// A Client talks to one cluster as one user. It is safe for concurrent use.
type Client struct {
	creds      *auth.Credentials
	configured []string
	conn       *leader.Conn
	apps       plyardv1.ClientServiceClient
	admin      plyardv1.AdminServiceClient
	identities plyardv1.IdentityServiceClient
}

// An Option changes how a [Client] reaches its cluster.
type Option func(*options)

type options struct{ leader leader.Config }

// WithGiveUpAfter sets how long a call looks for a leader before it fails with UNAVAILABLE. The
// default is 30 seconds, and zero means never.
func WithGiveUpAfter(d time.Duration) Option {
	return func(o *options) { o.leader.GiveUpAfter = d }
}

// WithOnSearch has report told when calls have begun to wait noticeably for a leader, and when
// that is over. It must return soon, and may not use the Client.
func WithOnSearch(report func(searching bool)) Option {
	return func(o *options) { o.leader.OnSearch = report }
}

// WithOnPutOff has report told of each refusal that a call waits out, such as an overloaded
// leader's, and of how long the call will have been put off by its next try. It must return soon,
// and be safe for concurrent use.
func WithOnPutOff(report func(refusal error, total time.Duration)) Option {
	return func(o *options) { o.leader.OnPutOff = report }
}

// New returns a Client, which must be closed. It checks the configuration and does no I/O.
func New(config *Config, opts ...Option) (*Client, error) {
	creds, err := config.check()
	if err != nil {
		return nil, err
	}
	o := options{leader.Config{
		Addresses:   config.Replicas,
		TLS:         creds.ClientTLS(auth.RoleRM, ""),
		GiveUpAfter: defaultGiveUpAfter,
	}}
	for _, opt := range opts {
		opt(&o)
	}
	conn := leader.Dial(o.leader)
	return &Client{
		creds:      creds,
		configured: slices.Clone(o.leader.Addresses),
		conn:       conn,
		apps:       plyardv1.NewClientServiceClient(conn),
		admin:      plyardv1.NewAdminServiceClient(conn),
		identities: plyardv1.NewIdentityServiceClient(conn),
	}, nil
}

// Open returns a Client for the configuration file at path or, if path is empty, for the one that
// [FindConfig] finds. It notes the replicas' addresses in the user's cache folder, so that the file
// goes on working as the replicas that it names are replaced.
func Open(path string, opts ...Option) (*Client, error) {
	path, err := FindConfig(path)
	if err != nil {
		return nil, err
	}
	config, err := LoadConfig(path)
	if err != nil {
		return nil, err
	}
	return New(config, append([]Option{rememberingReplicas(config)}, opts...)...)
}

// Identity returns who the client is to the cluster.
func (c *Client) Identity() auth.Identity { return c.creds.Identity() }

// Close ends all calls and closes the connections.
func (c *Client) Close() error { return c.conn.Close() }

func newRequestID() string { return rand.Text() }

// An opener starts a call whose replies are streamed. It runs again after each failover.
type opener[Reply any] func(context.Context, grpc.ClientConnInterface) (grpc.ServerStreamingClient[Reply], error)

// errEnough ends a stream early and without an error.
var errEnough = errors.New("enough")

// receive hands each reply to take. An error of take ends the call and is returned as it is: it is
// never mistaken for a failover, whatever its code.
func receive[Reply any](ctx context.Context, c *Client, open opener[Reply], take func(*Reply) error) error {
	var refused error
	err := c.conn.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		stream, err := open(ctx, cc)
		for err == nil && refused == nil {
			var reply *Reply
			if reply, err = stream.Recv(); err == nil {
				refused = take(reply)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if refused != nil && !errors.Is(refused, errEnough) {
		return refused
	}
	return plain(err)
}

// collect returns the items of all replies. A list that a failover cuts short is begun afresh.
func collect[Reply, Item any](ctx context.Context, c *Client, items func(*Reply) []Item, open opener[Reply]) ([]Item, error) {
	var all []Item
	afresh := func(ctx context.Context, cc grpc.ClientConnInterface) (grpc.ServerStreamingClient[Reply], error) {
		all = nil
		return open(ctx, cc)
	}
	err := receive(ctx, c, afresh, func(reply *Reply) error {
		all = append(all, items(reply)...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// gaveUp reports whether err is that of a call which no leader served in time. It is false for an
// error of the caller's own that happens to have the same code.
func gaveUp(err error) bool {
	var failed *callError
	return errors.As(err, &failed) && status.Code(failed) == codes.Unavailable
}
