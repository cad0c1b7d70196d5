package auth

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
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
	verified *lru.Cache[[sha256.Size]byte, Identity] // by the token's digest

	mu       sync.Mutex
	handling map[context.Context]context.CancelCauseFunc
	open     map[use]int
}

// NewGuard returns the guard of a server that uses server.ServerTLS. The policy must not change
// afterwards. Install both of its interceptors, and [Guard.Tap].
func NewGuard(policy Policy, server *Credentials) *Guard {
	verified, _ := lru.New[[sha256.Size]byte, Identity](verifiedTokens) // The size is positive.
	return &Guard{
		policy: policy, tokenKey: server.daemon.token, verified: verified,
		handling: map[context.Context]context.CancelCauseFunc{}, open: map[use]int{},
	}
}

// Unary is a [grpc.UnaryServerInterceptor].
func (g *Guard) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	ctx, leave, err := g.enter(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	reply, err := handler(ctx, request)
	return reply, leave(err)
}

// Stream is a [grpc.StreamServerInterceptor].
func (g *Guard) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	stream, leave, err := g.EnterStream(stream, info.FullMethod)
	if err != nil {
		return err
	}
	return leave(handler(server, stream))
}

// EnterStream is [Guard.Stream] in two halves, which leave no frames under the handler. If it admits the stream,
// call leave once, with the handler's error, for the error that the caller is to get.
func (g *Guard) EnterStream(stream grpc.ServerStream, method string) (_ grpc.ServerStream, leave func(error) error, _ error) {
	ctx, leave, err := g.enter(stream.Context(), method)
	if err != nil {
		return nil, nil, err
	}
	return admittedStream{stream, ctx}, leave, nil
}

// enter admits a call, and keeps it where Recheck finds it until it leaves.
func (g *Guard) enter(outer context.Context, method string) (_ context.Context, leave func(error) error, _ error) {
	admitted, err := g.admit(outer, method)
	if err != nil {
		return nil, nil, err
	}
	ctx, end := context.WithCancelCause(admitted)
	g.mu.Lock()
	g.handling[ctx] = end
	g.mu.Unlock()
	leave = func(err error) error {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.handling, ctx)
		end(nil)
		return cmp.Or(revocation(ctx), err)
	}
	// A revocation between admit and the lines above would have found no call to end.
	if err := g.CheckRevoked(ctx); err != nil {
		return nil, nil, leave(err)
	}
	return ctx, leave, nil
}

// revocation returns the error with which Recheck has ended a call, if it has.
func revocation(ctx context.Context) error {
	if cause := context.Cause(ctx); status.Code(cause) == codes.Unauthenticated {
		return cause
	}
	return nil
}

// Recheck ends the open calls of callers who are now revoked.
func (g *Guard) Recheck() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for ctx, end := range g.handling {
		if err := g.CheckRevoked(ctx); err != nil {
			end(err)
		}
	}
}

// CheckRevoked refuses an admitted call whose caller is now revoked. It is for a server that has
// caught up with its cluster since the call came in.
func (g *Guard) CheckRevoked(ctx context.Context) error { return g.checkRevoked(Caller(ctx)) }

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

// An admittedStream carries no message once its caller is revoked, whether or not its handler minds
// the context.
type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admittedStream) Context() context.Context { return s.ctx }

func (s admittedStream) SendMsg(message any) error {
	if err := revocation(s.ctx); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

func (s admittedStream) RecvMsg(message any) error {
	err := s.ServerStream.RecvMsg(message)
	return cmp.Or(revocation(s.ctx), err)
}

func (g *Guard) admit(ctx context.Context, method string) (context.Context, error) {
	id, err := g.authenticate(ctx)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	if err := g.checkRevoked(id); err != nil {
		return nil, err
	}
	if allowed := g.policy[method]; !slices.Contains(allowed, id.Role) {
		return nil, status.Errorf(codes.PermissionDenied, "%s may not call %s, which needs %s", id, path.Base(method), spellRoles(allowed))
	}
	if Caller(ctx).Role != "" { // Tap has been here.
		return ctx, nil
	}
	return context.WithValue(ctx, callerKey{}, id), nil
}

func (g *Guard) authenticate(ctx context.Context) (Identity, error) {
	// Tap has been here. An attempt's token has no expiry, so it need not be verified twice.
	if id := Caller(ctx); id.Role.hasToken() {
		return id, nil
	}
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
		return g.bearerOf(token)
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
		return "a role that nobody has"
	}
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return "the role " + strings.Join(names, " or ")
}
