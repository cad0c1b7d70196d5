package leader

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/limits"
)

const (
	connectTimeout = 5 * time.Second
	pingAfter      = 15 * time.Second // longer than the heartbeats of a large cluster are apart
	pingTimeout    = 10 * time.Second
	idleTimeout    = 10 * time.Second // followers need not hold a connection of everyone who once asked
)

// A pool holds one gRPC connection for each address.
type pool struct {
	options []grpc.DialOption

	mu    sync.Mutex
	conns map[string]*grpc.ClientConn // nil once closed
}

func newPool(config Config) *pool {
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(config.TLS)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout, PermitWithoutStream: true}),
		grpc.WithIdleTimeout(idleTimeout),
		grpc.WithNoProxy(),
		grpc.WithReadBufferSize(0), // TLS has one.
		grpc.WithStaticStreamWindowSize(limits.WindowBytes),
		grpc.WithStaticConnWindowSize(limits.WindowBytes),
	}
	if config.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(auth.TokenCredentials(config.Token)))
	}
	return &pool{options: slices.Concat(options, config.DialOptions), conns: map[string]*grpc.ClientConn{}}
}

// get replaces a connection that has failed. gRPC would refuse calls on it until its own back-off
// had passed, though the replica may be back and leading by now.
func (p *pool) get(address string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil {
		return nil, errClosed
	}
	if cc := p.conns[address]; cc != nil {
		if cc.GetState() != connectivity.TransientFailure {
			return cc, nil
		}
		delete(p.conns, address)
		_ = cc.Close() // fails only if closed before
	}
	// With passthrough a host name is looked up at each dial, and no stale result is kept.
	cc, err := grpc.NewClient("passthrough:///"+address, p.options...)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "cannot dial %q: %v", address, err)
	}
	p.conns[address] = cc
	return cc, nil
}

// explain turns the error of a call whose connection get has replaced into one that is repeated.
func (p *pool) explain(ctx context.Context, cc *grpc.ClientConn, address string, err error) error {
	if status.Code(err) != codes.Canceled || ctx.Err() != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conns == nil || p.conns[address] == cc {
		return err
	}
	return status.Error(codes.Unavailable, "the connection failed")
}

func (p *pool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var errs []error
	for _, cc := range p.conns {
		errs = append(errs, cc.Close())
	}
	p.conns = nil
	return errors.Join(errs...)
}

// A replica makes calls to one address.
type replica struct {
	pool    *pool
	address string
}

func (r replica) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	cc, err := r.pool.get(r.address)
	if err != nil {
		return err
	}
	return r.pool.explain(ctx, cc, r.address, cc.Invoke(ctx, method, request, reply, opts...))
}

func (r replica) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	cc, err := r.pool.get(r.address)
	if err != nil {
		return nil, err
	}
	explain := func(err error) error { return r.pool.explain(ctx, cc, r.address, err) }
	stream, err := cc.NewStream(ctx, desc, method, opts...)
	if err != nil {
		return nil, explain(err)
	}
	return replicaStream{stream, explain}, nil
}

type replicaStream struct {
	grpc.ClientStream
	explain func(error) error
}

func (s replicaStream) RecvMsg(message any) error { return s.explain(s.ClientStream.RecvMsg(message)) }
