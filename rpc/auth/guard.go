package auth

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	policy   Policy
	tokenKey ed25519.PublicKey
}

// NewGuard returns the guard of a server that uses server.ServerTLS. The policy must not change
// afterwards. Install both of its interceptors.
func NewGuard(policy Policy, server *Credentials) *Guard {
	return &Guard{policy: policy, tokenKey: server.daemon.token}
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
	return handler(server, admittedStream{stream, ctx})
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

func (s admittedStream) Context() context.Context { return s.ctx }

func (g *Guard) admit(ctx context.Context, method string) (context.Context, error) {
	id, err := g.authenticate(ctx)
	if err != nil {
		return nil, status.Errorf(codes.Unauthenticated, "a caller with no role may not call %s: %v", method, err)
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
		return verifyToken(g.tokenKey, strings.TrimSpace(token))
	}
	if len(link.State.VerifiedChains) == 0 {
		return Identity{}, errors.New("present a certificate of this cluster, or a token")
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
