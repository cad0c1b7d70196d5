package auth

import (
	"context"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/limits"
)

// crowdedPause is how long a caller with too many open calls is asked to wait.
const crowdedPause = time.Second

// A use is one identity's calls of one method. Methods are counted apart, so that a person who follows
// many logs can still kill the application that writes them.
type use struct{ caller, method string }

// Tap is a [tap.ServerInHandle]. gRPC reads a unary call's request before any interceptor runs, for as
// long as the caller takes to send it. Tap sees the call before that, so a stranger's costs nothing,
// and it holds each identity to [limits.OpenCalls].
func (g *Guard) Tap(ctx context.Context, info *tap.Info) (context.Context, error) {
	method := info.FullMethodName
	if g.policy[method] == nil {
		return ctx, nil // gRPC tells a newer client that it is unimplemented, or an interceptor refuses it.
	}
	ctx, err := g.admit(ctx, method)
	if err != nil || Caller(ctx).Role == RoleRM { // A replica calls on behalf of everyone.
		return ctx, err
	}
	u := use{Caller(ctx).String(), method}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open[u] >= limits.OpenCalls {
		return nil, u.refusal()
	}
	g.open[u]++
	context.AfterFunc(ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.open[u]--; g.open[u] == 0 {
			delete(g.open, u)
		}
	})
	return ctx, nil
}

func (u use) refusal() error {
	refusal, err := status.Newf(codes.ResourceExhausted, "%s is past the limit of %d open calls of %s: end some, or try again", u.caller, limits.OpenCalls, u.method).
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(crowdedPause)})
	if err != nil {
		return err
	}
	return refusal.Err()
}
