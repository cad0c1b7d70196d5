package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

const (
	unaryMethod  = health.Health_Check_FullMethodName
	streamMethod = health.Health_Watch_FullMethodName
)

// A guardedServer notes who reaches its handlers.
type guardedServer struct {
	health.UnimplementedHealthServer
	address string
	callers chan Identity
}

func (s *guardedServer) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	s.callers <- Caller(ctx)
	return &health.HealthCheckResponse{}, nil
}

func (s *guardedServer) Watch(_ *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	s.callers <- Caller(stream.Context())
	return stream.Send(&health.HealthCheckResponse{})
}

func serve(t *testing.T, c *Credentials, policy Policy) *guardedServer {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	guard := NewGuard(policy, c)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(c.ServerTLS())),
		grpc.UnaryInterceptor(guard.Unary), grpc.StreamInterceptor(guard.Stream))
	s := &guardedServer{address: listener.Addr().String(), callers: make(chan Identity, 2)}
	health.RegisterHealthServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return s
}

// call makes a unary and a streaming call, with a token unless it is empty.
func (s *guardedServer) call(ctx context.Context, t *testing.T, config *tls.Config, token string) map[string]error {
	t.Helper()
	options := []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(config))}
	if token != "" {
		options = append(options, grpc.WithPerRPCCredentials(TokenCredentials(token)))
	}
	conn, err := grpc.NewClient(s.address, options...)
	check(t, err)
	defer conn.Close()
	client := health.NewHealthClient(conn)
	_, unaryErr := client.Check(ctx, &health.HealthCheckRequest{})
	stream, streamErr := client.Watch(ctx, &health.HealthCheckRequest{})
	if streamErr == nil {
		_, streamErr = stream.Recv()
	}
	return map[string]error{unaryMethod: unaryErr, streamMethod: streamErr}
}

func (s *guardedServer) wantRefused(t *testing.T, results map[string]error, code codes.Code, reason string) {
	t.Helper()
	for method, err := range results {
		if wantError(t, err, code.String(), reason); code == codes.PermissionDenied {
			wantError(t, err, "may not call "+path.Base(method))
		}
	}
	if len(s.callers) > 0 {
		t.Errorf("%s reached a handler", <-s.callers)
	}
}

func TestGuardAdmitsOnlyTheListedRoles(t *testing.T) {
	a := newAuthority(t)
	node := issue(t, a, RoleNM, "node-1")
	callers := []Identity{
		{Role: RoleRM, Name: "rm-1"},
		{Role: RoleNM, Name: "node-2"},
		{Role: RoleAdmin, Name: "admin"},
		{Role: RoleUser, Name: "analyst", Groups: []string{"dev", "ops"}},
		{Role: RoleMaster, Epoch: 7, Attempt: firstAttempt},
		{Role: RoleTask, Epoch: 7, Attempt: firstAttempt},
	}
	call := func(s *guardedServer, id Identity) map[string]error {
		if id.Role.hasToken() {
			config, err := AnonymousTLS(node.CAPEM(), RoleNM, "node-1")
			check(t, err)
			return s.call(t.Context(), t, config, a.Token(id.Role, id.Epoch, id.Attempt)+"\n")
		}
		c, err := a.Issue(id, time.Now(), time.Hour)
		check(t, err)
		return s.call(t.Context(), t, c.ClientTLS(RoleNM, "node-1"), "")
	}

	unlisted := serve(t, node, Policy{})
	for _, listed := range callers {
		unlisted.wantRefused(t, call(unlisted, listed), codes.PermissionDenied, "needs a role that nobody has")

		s := serve(t, node, Policy{unaryMethod: {listed.Role}, streamMethod: {listed.Role}})
		for _, err := range call(s, listed) {
			check(t, err)
			if diff := cmp.Diff(listed, <-s.callers); diff != "" {
				t.Error(diff)
			}
		}
		for _, id := range callers {
			if id.Role != listed.Role {
				s.wantRefused(t, call(s, id), codes.PermissionDenied, id.String()+" may not call")
			}
		}
	}
}

func TestGuardRefusesCallersWithoutProof(t *testing.T) {
	a := newAuthority(t)
	replica := issue(t, a, RoleRM, "rm-1")
	roles := []Role{RoleAdmin, RoleMaster}
	s := serve(t, replica, Policy{unaryMethod: roles, streamMethod: roles})
	anonymous, err := AnonymousTLS(replica.CAPEM(), RoleRM, "")
	check(t, err)
	good := a.Token(RoleMaster, 1, firstAttempt)

	for token, reason := range map[string]string{
		"":                                  "present a certificate",
		good[:len(good)-1]:                  "not signed by this cluster",
		good[1:]:                            "not of the form",
		a.Token(RoleAdmin, 1, firstAttempt): "not of the form",
		newAuthority(t).Token(RoleMaster, 1, firstAttempt): "another cluster",
	} {
		results := s.call(t.Context(), t, anonymous, token)
		s.wantRefused(t, results, codes.Unauthenticated, reason)
		if signature := good[len(good)-40 : len(good)-1]; strings.Contains(results[unaryMethod].Error(), signature) {
			t.Errorf("the error quotes the token: %v", results[unaryMethod])
		}
	}

	withHeader := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Basic "+good)
	s.wantRefused(t, s.call(withHeader, t, anonymous, ""), codes.Unauthenticated, "Bearer TOKEN")
	s.wantRefused(t, s.call(withHeader, t, anonymous, good), codes.Unauthenticated, "one authorization header")

	admin := issue(t, a, RoleAdmin, "admin").ClientTLS(RoleRM, "")
	s.wantRefused(t, s.call(t.Context(), t, admin, a.Token(RoleTask, 1, firstAttempt)), codes.PermissionDenied, "needs the role admin or master")
}

func TestGuardRefusesACertificateThatExpiredAfterItsHandshake(t *testing.T) {
	a := newAuthority(t)
	user, err := a.Issue(Identity{Role: RoleUser, Name: "u"}, time.Now().Add(-time.Hour), time.Minute)
	check(t, err)
	state := tls.ConnectionState{HandshakeComplete: true, VerifiedChains: [][]*x509.Certificate{{user.leaf.Load().cert, user.ca}}}
	ctx := peer.NewContext(t.Context(), &peer.Peer{AuthInfo: credentials.TLSInfo{State: state}})

	_, err = NewGuard(Policy{unaryMethod: {RoleUser}}, issue(t, a, RoleRM, "rm-1")).admit(ctx, unaryMethod)
	wantError(t, err, codes.Unauthenticated.String(), "expired at")
}

func TestGuardRefusesATokenSentInTheClear(t *testing.T) {
	a := newAuthority(t)
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", "Bearer "+a.Token(RoleMaster, 1, firstAttempt)))

	_, err := NewGuard(Policy{unaryMethod: {RoleMaster}}, issue(t, a, RoleRM, "rm-1")).admit(ctx, unaryMethod)
	if status.Code(err) != codes.Unauthenticated {
		t.Errorf("got %v, want Unauthenticated", err)
	}
}
