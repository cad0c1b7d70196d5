// Package gate stands before a replica's gRPC handlers. It lets a call to one of the leader's
// services in only under a term, ends the call with that term, and gives every error its code.
package gate

import (
	"context"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/internal/term"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// takeoverPatience is how long a call waits for a replica that has won an election to begin serving.
const takeoverPatience = 250 * time.Millisecond

var (
	errFollower  = status.Error(codes.Unavailable, "this replica is not the leader")
	errTermEnded = status.Error(codes.Unavailable, "this replica is no longer the leader")
)

// A Gate is safe for concurrent use.
type Gate struct {
	elected    func() bool
	directions func(context.Context) metadata.MD
	vet        func(ctx context.Context, method string) error

	mu      sync.Mutex
	current *opening
	opened  chan struct{}
}

type opening struct {
	term *term.Term
	ctx  context.Context
}

// New returns a closed gate. elected reports whether Raft holds this replica to be the leader, and
// directions returns the metadata that tells a caller where the replicas are. vet may refuse a call
// once a term has let it in: until then the replica may not have applied its caller's revocation.
func New(elected func() bool, directions func(context.Context) metadata.MD, vet func(ctx context.Context, method string) error) *Gate {
	return &Gate{elected: elected, directions: directions, vet: vet, opened: make(chan struct{})}
}

// Open lets calls in under a term, until ctx ends.
func (g *Gate) Open(ctx context.Context, t *term.Term) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.current = &opening{t, ctx}
	close(g.opened)
	g.opened = make(chan struct{})
}

// Term returns the term that the gate is open for, or nil.
func (g *Gate) Term() *term.Term {
	if o, _ := g.look(); o != nil {
		return o.term
	}
	return nil
}

func (g *Gate) look() (_ *opening, next <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.current != nil && g.current.ctx.Err() != nil {
		g.current = nil
	}
	return g.current, g.opened
}

// Unary is a grpc.UnaryServerInterceptor. It belongs behind the guard.
func (g *Gate) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	ctx, leave, err := g.enter(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	reply, err := handler(ctx, request)
	return reply, leave(err)
}

// EnterStream follows the guard's, and has the same terms.
func (g *Gate) EnterStream(stream grpc.ServerStream, method string) (_ grpc.ServerStream, leave func(error) error, _ error) {
	ctx, leave, err := g.enter(stream.Context(), method)
	if err != nil {
		return nil, nil, err
	}
	return admitted{stream, ctx}, leave, nil
}

type admitted struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admitted) Context() context.Context { return s.ctx }

func (g *Gate) enter(ctx context.Context, method string) (_ context.Context, leave func(error) error, _ error) {
	if err := grpc.SetHeader(ctx, g.directions(ctx)); err != nil {
		return nil, nil, err
	}
	if !leaderOnly(method) {
		return ctx, coded, nil
	}
	o := g.await()
	if o == nil {
		return nil, nil, errFollower
	}
	if err := g.vet(ctx, method); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(term.With(ctx, o.term))
	forget := context.AfterFunc(o.ctx, cancel)
	return ctx, func(err error) error {
		forget()
		cancel()
		if err != nil && o.ctx.Err() != nil {
			return errTermEnded // Whatever went wrong, the next leader is the one to ask.
		}
		return coded(err)
	}, nil
}

func (g *Gate) await() *opening {
	o, next := g.look()
	if o == nil && g.elected() {
		select {
		case <-next:
			o, _ = g.look()
		case <-time.After(takeoverPatience):
		}
	}
	return o
}

func leaderOnly(method string) bool {
	switch method {
	case pb.ClusterService_FindLeader_FullMethodName, pb.ClusterService_GetReplicaStatus_FullMethodName,
		pb.PeerService_AuditState_FullMethodName, pb.ProfileService_Profile_FullMethodName,
		pb.PeerFileService_HoldFile_FullMethodName, pb.PeerFileService_HoldAllFiles_FullMethodName, pb.PeerFileService_CopyFile_FullMethodName:
		return false
	default:
		return strings.HasPrefix(method, "/plyard.")
	}
}
