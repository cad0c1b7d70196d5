package nm

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// grantPatience is how long the leader must be heard without naming a container before it is
	// certain that the container is not on its way.
	grantPatience = 3 * time.Second
	// leaderPatience is how long a call waits on the leader before its caller is told to try again.
	leaderPatience = 10 * time.Second
)

var (
	errShuttingDown = status.Error(codes.Unavailable, "the NodeManager is shutting down")
	errNoLeader     = status.Error(codes.Unavailable, "the node cannot reach the leader: try again")
)

func callerOf(ctx context.Context) reconcile.Caller {
	caller := auth.Caller(ctx)
	return reconcile.Caller{Epoch: caller.Epoch, Attempt: caller.Attempt}
}

func parseContainer(text string) (ids.Container, error) {
	id, err := ids.ParseContainer(text)
	if err != nil {
		return "", status.Error(codes.InvalidArgument, err.Error())
	}
	return id, nil
}

// admit checks, by what the node knows, that the calling master may direct a container.
func (a *agent) admit(ctx context.Context, caller reconcile.Caller, id ids.Container) error {
	return a.outwaitGrant(ctx, func() error { return a.node.Admit(caller, id) })
}

// confirm also asks the leader, because news of a master's successor may not have come yet.
func (a *agent) confirm(ctx context.Context, caller reconcile.Caller, id ids.Container) error {
	if err := a.admit(ctx, caller, id); err != nil {
		return err
	}
	attempt, err := a.liveAttempt(ctx, id.App())
	if status.Code(err) == codes.NotFound || err == nil && attempt.GetId() != string(caller.Attempt) {
		return reconcile.ErrSuperseded
	}
	return err
}

// find checks that the node holds a container.
func (a *agent) find(ctx context.Context, id ids.Container) error {
	return a.outwaitGrant(ctx, func() error {
		switch a.node.Status(id) {
		case reconcile.Unknown:
			return reconcile.ErrTooEarly
		case reconcile.Gone:
			return reconcile.ErrOver
		default:
			return nil
		}
	})
}

// outwaitGrant repeats check, under the lock, while it fails with ErrTooEarly. It returns that error
// only when no grant can be on its way.
func (a *agent) outwaitGrant(ctx context.Context, check func() error) error {
	began := time.Now()
	patience, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	// In a large cluster the leader would not be heard again for a while.
	for after := grantPatience; after < leaderPatience; after += grantPatience {
		defer time.AfterFunc(after, func() { a.step(func() { a.contact.wanted = true }) }).Stop()
	}
	var err error
	if a.await(patience, func() bool {
		err = check()
		last := a.contact.last
		return !errors.Is(err, reconcile.ErrTooEarly) || min(last.Sub(began), last.Sub(a.contact.since)) >= grantPatience
	}) != nil {
		return errNoLeader
	}
	return err
}

func (a *agent) liveAttempt(ctx context.Context, app ids.App) (*plyardv1.Attempt, error) {
	patience, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	reply, err := plyardv1.NewNodeServiceClient(a.leader).GetLiveAttempt(patience, &plyardv1.GetLiveAttemptRequest{ApplicationId: string(app)})
	if err != nil && status.Code(err) != codes.NotFound {
		return nil, errNoLeader // Any other code would be about this node, and mislead the caller.
	}
	return reply.GetAttempt(), err
}

// refuse gives any error about a container a gRPC code.
func refuse(id ids.Container, err error) error {
	err = reconcile.Coded(id, err)
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.FromContextError(err).Err()
}
