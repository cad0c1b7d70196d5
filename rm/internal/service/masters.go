package service

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

type masters struct {
	pb.UnimplementedMasterServiceServer
	Parts
	signer    signer
	headrooms headrooms
	turns     sync.Map // ids.Attempt to a channel that is closed when its proposal is done
}

// callersApp returns the application of the calling master, if its attempt is the live one.
func callersApp(ctx context.Context) (*fsm.App, error) {
	return term.Find(ctx, func(state *fsm.State) (*fsm.App, error) { return access.Master(ctx, state) })
}

// proposeInTurn keeps a master to one proposal at a time, so that one which floods the leader takes
// no more of the log than any other.
func (m *masters) proposeInTurn(ctx context.Context, cmd *statev1.Command) (*fsm.State, error) {
	attempt, mine := auth.Caller(ctx).Attempt, make(chan struct{})
	for {
		earlier, taken := m.turns.LoadOrStore(attempt, mine)
		if !taken {
			break
		}
		select {
		case <-earlier.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer close(mine)
	defer m.turns.Delete(attempt)
	return propose(ctx, "", cmd)
}

func (m *masters) Register(request *pb.RegisterRequest, stream pb.MasterService_RegisterServer) error {
	ctx := stream.Context()
	if err := validate.Registration(request); err != nil {
		return access.Invalid(err)
	}
	state, app, err := read(ctx, func(state *fsm.State) (*fsm.App, error) { return access.Master(ctx, state) })
	if err != nil {
		return err
	}
	term.Of(ctx).Heard.HearMaster(app.Attempt().ID, nil)
	if register := steps.RegisterMaster(app, request); register != nil {
		if state, err = m.proposeInTurn(ctx, register); err != nil {
			return err
		}
		crashpoint.Reach("rm.register.committed")
		if app, err = access.Master(ctx, state); err != nil {
			return err
		}
	}
	for part := range steps.Registration(state, app) {
		if err := stream.Send(part); err != nil {
			return err
		}
	}
	m.signer.token(auth.RoleTask, state.Epoch(), app.Attempt().ID) // Its first grant need not wait for that.
	return nil
}

func (m *masters) Commit(ctx context.Context, request *pb.CommitRequest) (*pb.CommitResponse, error) {
	if err := validate.Commit(request); err != nil {
		return nil, access.Invalid(err)
	}
	commit, err := term.Find(ctx, func(state *fsm.State) (*statev1.Command, error) {
		app, err := access.Master(ctx, state)
		if err != nil {
			return nil, err
		}
		return steps.Commit(state, app, request)
	})
	if err != nil {
		return nil, err
	}
	if commit != nil {
		crashpoint.Reach("rm.commit.received")
		if _, err := m.proposeInTurn(ctx, commit); err != nil {
			return nil, err
		}
		crashpoint.Reach("rm.commit.committed")
	}
	return &pb.CommitResponse{}, nil
}

func (m *masters) Heartbeat(ctx context.Context, request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
	if progress := request.GetProgress(); !(progress >= 0 && progress <= 1) { // NaN fails both.
		return nil, access.Invalid(errors.New("the progress must be from 0 to 1"))
	}
	app, err := callersApp(ctx)
	if err != nil {
		return nil, err
	}
	if err := steps.CheckHeartbeat(app); err != nil {
		return nil, err
	}
	t := term.Of(ctx)
	t.Heard.HearMaster(app.Attempt().ID, request.Progress)
	pace := t.Heard.Pace()
	headroom := m.headrooms.of(t.State(), app.ID, pace/10)
	return &pb.HeartbeatResponse{Headroom: headroom.Proto(), LastEvent: app.LastEvent, HeartbeatInterval: durationpb.New(pace)}, nil
}

// Finish leaves the check of the attempt to the state, which knows a repeat when it sees one.
func (m *masters) Finish(ctx context.Context, request *pb.FinishRequest) (*pb.FinishResponse, error) {
	if err := validate.Finish(request); err != nil {
		return nil, access.Invalid(err)
	}
	attempt, err := access.Attempt(ctx, term.Of(ctx).State())
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.finish.received")
	if _, err := m.proposeInTurn(ctx, steps.Finish(attempt, request)); err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.finish.committed")
	m.Logger.Info("an application has finished", "app", attempt.App(), "finalStatus", request.GetFinalStatus().String())
	return &pb.FinishResponse{}, nil
}
