package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

type masters struct {
	pb.UnimplementedMasterServiceServer
	Parts
	turns sync.Map // ids.Attempt to a channel that is closed when its proposal is done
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
	attempt := app.Attempt()
	term.Of(ctx).Heard.HearMaster(attempt.ID, nil)
	// After a failover every master registers again, and that need write nothing.
	if attempt.State != pb.AttemptState_ATTEMPT_STATE_RUNNING || attempt.Address != request.GetAddress() || attempt.TrackingURL != request.GetTrackingUrl() {
		register := &statev1.RegisterMaster{Attempt: string(attempt.ID), Request: &pb.RegisterRequest{Address: request.GetAddress(), TrackingUrl: request.GetTrackingUrl()}}
		if state, err = m.proposeInTurn(ctx, &statev1.Command{Operation: &statev1.Command_RegisterMaster{RegisterMaster: register}}); err != nil {
			return err
		}
		crashpoint.Reach("rm.register.committed")
		if app, err = access.Master(ctx, state); err != nil {
			return err
		}
	}
	return sendRegistration(stream, state, app)
}

func sendRegistration(stream pb.MasterService_RegisterServer, state *fsm.State, app *fsm.App) error {
	err := stream.Send(&pb.RegisterResponse{
		Registration: &pb.Registration{AttemptId: string(app.Attempt().ID), Submission: app.Submission, Revision: app.Revision, Acknowledged: app.Acknowledged},
	})
	if err != nil {
		return err
	}
	tasks := func(yield func(*fsm.Container) bool) {
		for c := range state.LiveContainers(app.ID) {
			if app.Owns(c) && !yield(c) {
				return
			}
		}
	}
	if err := sendPages(tasks, state.ContainerView, func(page []*pb.Container) error { return stream.Send(&pb.RegisterResponse{Containers: page}) }); err != nil {
		return err
	}
	if err := sendPages(state.Asks(app.ID), (*fsm.Ask).View, func(page []*pb.Ask) error { return stream.Send(&pb.RegisterResponse{Asks: page}) }); err != nil {
		return err
	}
	if err := sendPages(state.Events(app, app.Acknowledged), same, func(page []*pb.Event) error { return stream.Send(&pb.RegisterResponse{Events: page}) }); err != nil {
		return err
	}
	// The most entries that a checkpoint can have still fit one message.
	return stream.Send(&pb.RegisterResponse{Checkpoint: maps.Collect(state.Checkpoint(app.ID))})
}

func (m *masters) WatchEvents(request *pb.WatchEventsRequest, stream pb.MasterService_WatchEventsServer) error {
	ctx := stream.Context()
	app, err := callersApp(ctx)
	if err != nil {
		return err
	}
	t, after := term.Of(ctx), request.GetAfter()
	changes := t.WatchApp(app.ID)
	defer changes.Close()
	for {
		state := t.State()
		if app, err = access.Master(ctx, state); err != nil {
			return err
		}
		err := sendPages(state.Events(app, after), same, func(page []*pb.Event) error {
			after = page[len(page)-1].GetSequence()
			return stream.Send(&pb.WatchEventsResponse{Events: page})
		})
		if err != nil {
			return err
		}
		if err := changes.Wait(ctx); err != nil {
			return err
		}
	}
}

func (m *masters) Commit(ctx context.Context, request *pb.CommitRequest) (*pb.CommitResponse, error) {
	if err := validate.Commit(request); err != nil {
		return nil, access.Invalid(err)
	}
	app, err := term.Find(ctx, func(state *fsm.State) (*fsm.App, error) {
		app, err := access.Master(ctx, state)
		if err != nil {
			return nil, err
		}
		return app, access.Invalid(checkNewAsks(state, app, request))
	})
	if err != nil {
		return nil, err
	}
	if !app.Committed(request) {
		crashpoint.Reach("rm.commit.received")
		commit := &statev1.CommitMaster{Attempt: string(app.Attempt().ID), Request: request}
		if _, err := m.proposeInTurn(ctx, &statev1.Command{Operation: &statev1.Command_CommitMaster{CommitMaster: commit}}); err != nil {
			return nil, err
		}
		crashpoint.Reach("rm.commit.committed")
	}
	return &pb.CommitResponse{}, nil
}

// checkNewAsks leaves alone an ask that was admitted before: its node may only be away for now.
func checkNewAsks(state *fsm.State, app *fsm.App, commit *pb.CommitRequest) error {
	for _, ask := range commit.GetAsks() {
		size := resources.FromProto(ask.GetResources())
		if known := state.Ask(app.ID, ids.Ask(ask.GetId())); known != nil && resources.FromProto(known.Spec.GetResources()).Equal(size) {
			continue
		}
		leaf := state.Queue(app.Queue())
		if err := cmp.Or(admission.CheckSize(leaf, "a container", size), scheduler.CheckSize(state, "a container", state.Round(leaf, size))); err != nil {
			return fmt.Errorf("ask %q: %w", ask.GetId(), err)
		}
	}
	return nil
}

func (m *masters) Heartbeat(ctx context.Context, request *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
	if progress := request.GetProgress(); !(progress >= 0 && progress <= 1) { // NaN fails both.
		return nil, access.Invalid(errors.New("the progress must be from 0 to 1"))
	}
	app, err := callersApp(ctx)
	if err != nil {
		return nil, err
	}
	if app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING {
		return nil, status.Errorf(codes.FailedPrecondition, "attempt %s must register before it sends heartbeats", app.Attempt().ID)
	}
	t := term.Of(ctx)
	t.Heard.HearMaster(app.Attempt().ID, request.Progress)
	headroom := withMemo(m.memo, func(memo *scheduler.Memo) resources.Resources { return scheduler.Headroom(t.State(), memo, app.ID) })
	return &pb.HeartbeatResponse{Headroom: headroom.Proto()}, nil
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
	finish := &statev1.FinishMaster{Attempt: string(attempt), Request: proto.CloneOf(request)}
	finish.Request.Diagnostics = limits.Diagnostics(request.GetDiagnostics())
	crashpoint.Reach("rm.finish.received")
	if _, err := m.proposeInTurn(ctx, &statev1.Command{Operation: &statev1.Command_FinishMaster{FinishMaster: finish}}); err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.finish.committed")
	m.Logger.Info("an application has finished", "app", attempt.App(), "finalStatus", request.GetFinalStatus().String())
	return &pb.FinishResponse{}, nil
}
