package auth

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// A Policy lists the roles that may call each method, by its full name, such as
// "/grpc.health.v1.Health/Check". Nobody may call a method that is not listed.
type Policy map[string][]Role

// A Guard stands before a gRPC server's handlers. It answers Unauthenticated to a caller who proves
// no identity, and PermissionDenied to one whose role may not call the method.
//
// A caller who sends a token is judged by that token alone, even if it also has a certificate.
type Guard struct {
	// Revoked, if set before the server starts, names the identities that are refused though their
	// proof holds. Call [Guard.Recheck] when its answers may have changed.
	Revoked func(Identity) bool

	policy   Policy
	tokenKey ed25519.PublicKey

	mu      sync.Mutex
	streams map[*admittedStream]context.CancelCauseFunc
}

// NewGuard returns the guard of a server that uses server.ServerTLS. The policy must not change
// afterwards. Install both of its interceptors.
func NewGuard(policy Policy, server *Credentials) *Guard {
	return &Guard{policy: policy, tokenKey: server.daemon.token, streams: map[*admittedStream]context.CancelCauseFunc{}}
}

// Unary is a [grpc.UnaryServerInterceptor].
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	ctx, err := g.admit(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	return handler(ctx, request)
}

// Stream is a [grpc.StreamServerInterceptor].
func (g *Guard) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ctx, err := g.admit(stream.Context(), info.FullMethod)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	admitted := &admittedStream{stream, ctx}
	g.mu.Lock()
	g.streams[admitted] = end
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.streams, admitted)
		end(nil)
	}()
	// A revocation between admit and the lines above would have found no stream to end.
	if err = g.checkRevoked(Caller(ctx)); err == nil {
		err = handler(server, admitted)
	}
	if cause := context.Cause(ctx); status.Code(cause) == codes.Unauthenticated {
		return cause
	}
	return err
}

// Recheck ends the open streams of callers who are now revoked.
func (g *Guard) Recheck() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for stream, end := range g.streams {
		if err := g.checkRevoked(Caller(stream.ctx)); err != nil {
			end(err)
		}
	}
}

func (g *Guard) checkRevoked(id Identity) error {
	switch {
	case g.Revoked == nil || !g.Revoked(id):
		return nil
	case id.Role == RoleJoiner:
		return status.Errorf(codes.Unauthenticated, "the join token ended when a daemon of role %s was revoked: make a new one with plyard cluster token", id.Name)
	}
	return status.Errorf(codes.Unauthenticated, "the certificate of %s has been revoked: have new credentials issued", id)
}

// Caller returns who made the call that ctx belongs to. Where no [Guard] admitted the call, it
// returns the zero Identity, which has no role.
func Caller(ctx context.Context) Identity {
	id, _ := ctx.Value(callerKey{}).(Identity)
	return id
}

type callerKey struct{}

type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *admittedStream) Context() context.Context { return s.ctx }

func (g *Guard) admit(ctx context.Context, method string) (context.Context, error) {
	id, err := g.authenticate(ctx)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	if err := g.checkRevoked(id); err != nil {
		return nil, err
	}
	if allowed := g.policy[method]; !slices.Contains(allowed, id.Role) {
		return nil, status.Errorf(codes.PermissionDenied, "role %s may not call %s, which is open to %s (the caller is %s)",
			id.Role, method, spellRoles(allowed), id)
	}
	return context.WithValue(ctx, callerKey{}, id), nil
}

func (g *Guard) authenticate(ctx context.Context) (Identity, error) {
	var link credentials.TLSInfo
	if p, ok := peer.FromContext(ctx); ok {
		link, _ = p.AuthInfo.(credentials.TLSInfo)
	}
	if !link.State.HandshakeComplete {
		return Identity{}, errors.New("the connection does not use TLS")
	}
	if headers := metadata.ValueFromIncomingContext(ctx, tokenHeader); len(headers) > 0 {
		scheme, token, _ := strings.Cut(headers[0], " ")
		if len(headers) > 1 || !strings.EqualFold(scheme, tokenScheme) {
			return Identity{}, fmt.Errorf("send one %s header, of the form %s TOKEN", tokenHeader, tokenScheme)
		}
		if token = strings.TrimSpace(token); strings.HasPrefix(token, joinTokenVersion) {
			return verifyJoinToken(g.tokenKey, token, time.Now())
		}
		return verifyToken(g.tokenKey, token)
	}
	if len(link.State.VerifiedChains) == 0 {
		return Identity{}, errors.New("the caller has no role: present a certificate of this cluster, or a token")
	}
	cert := link.State.VerifiedChains[0][0]
	// A connection can outlive the certificate that opened it.
	if err := checkDates(cert, time.Now()); err != nil {
		return Identity{}, fmt.Errorf("the certificate of %s %w", cert.Subject.CommonName, err)
	}
	return identityOf(cert)
}

func spellRoles(roles []Role) string {
	if len(roles) == 0 {
		return "no role"
	}
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return strings.Join(names, ", ")
}
