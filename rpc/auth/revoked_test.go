package auth

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"
)

// A lingeringServer ends no call by itself, and its stream pays no heed to the context.
type lingeringServer struct {
	health.UnimplementedHealthServer
	entered chan struct{}
}

func (s lingeringServer) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	s.entered <- struct{}{}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (s lingeringServer) Watch(_ *health.HealthCheckRequest, stream health.Health_WatchServer) (err error) {
	s.entered <- struct{}{}
	for err == nil {
		err = stream.Send(&health.HealthCheckResponse{})
	}
	return err
}

func TestARevocationEndsEveryOpenCall(t *testing.T) {
	a := newAuthority(t)
	replica := issue(t, a, RoleRM, "rm-1")
	var revoked atomic.Bool
	guard := NewGuard(Methods(), replica)
	guard.Revoked = func(Identity) bool { return revoked.Load() }
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(replica.ServerTLS())),
		grpc.InTapHandle(guard.Tap), grpc.UnaryInterceptor(guard.Unary), grpc.StreamInterceptor(guard.Stream))
	s := lingeringServer{entered: make(chan struct{})}
	health.RegisterHealthServer(server, s)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(credentials.NewTLS(issue(t, a, RoleUser, "ana").ClientTLS(RoleRM, ""))))
	check(t, err)
	defer conn.Close()

	unary := make(chan error)
	go func() {
		_, err := health.NewHealthClient(conn).Check(t.Context(), &health.HealthCheckRequest{})
		unary <- err
	}()
	stream, err := health.NewHealthClient(conn).Watch(t.Context(), &health.HealthCheckRequest{})
	check(t, err)
	<-s.entered
	<-s.entered
	revoked.Store(true)
	guard.Recheck()

	for err == nil {
		_, err = stream.Recv()
	}
	wantError(t, err, codes.Unauthenticated.String(), "has been revoked")
	wantError(t, <-unary, codes.Unauthenticated.String(), "has been revoked")
}
