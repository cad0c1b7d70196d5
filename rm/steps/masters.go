package steps

import (
	"fmt"
	"iter"
	"maps"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Each function here that takes an application is for the master of its live attempt.

// RegisterMaster returns the command that a registration calls for. After a failover every master
// registers again, and for that it is nil.
func RegisterMaster(app *fsm.App, request *pb.RegisterRequest) *statev1.Command {
	attempt := app.Attempt()
	if attempt.State == pb.AttemptState_ATTEMPT_STATE_RUNNING && attempt.Address == request.GetAddress() && attempt.TrackingURL == request.GetTrackingUrl() &&
		maps.Equal(app.Constraints, request.GetConstraints()) {
		return nil
	}
	register := &statev1.RegisterMaster{Attempt: string(attempt.ID), Request: &pb.RegisterRequest{
		Address: request.GetAddress(), TrackingUrl: request.GetTrackingUrl(), Constraints: request.GetConstraints(),
	}}
	return &statev1.Command{Operation: &statev1.Command_RegisterMaster{RegisterMaster: register}}
}

// Registration ranges over the messages that tell a master all that its application has.
func Registration(state *fsm.State, app *fsm.App) iter.Seq[*pb.RegisterResponse] {
	tasks := func(yield func(*fsm.Container) bool) {
		for c := range state.LiveContainers(app.ID) {
			if app.Owns(c) && !yield(c) {
				return
			}
		}
	}
	return func(yield func(*pb.RegisterResponse) bool) {
		first := &pb.Registration{AttemptId: string(app.Attempt().ID), Submission: app.Submission, Revision: app.Revision, Acknowledged: app.Acknowledged}
		if !yield(&pb.RegisterResponse{Registration: first}) {
			return
		}
		for page := range Pages(tasks, state.ContainerView) {
			if !yield(&pb.RegisterResponse{Containers: page}) {
				return
			}
		}
		for page := range Pages(state.Asks(app.ID), (*fsm.Ask).View) {
			if !yield(&pb.RegisterResponse{Asks: page}) {
				return
			}
		}
		for page := range Events(state, app, app.Acknowledged) {
			if !yield(&pb.RegisterResponse{Events: page}) {
				return
			}
		}
		// The most entries that a checkpoint can have still fit one message.
		yield(&pb.RegisterResponse{Checkpoint: maps.Collect(state.Checkpoint(app.ID))})
	}
}

// Events ranges over pages of the unacknowledged events after a sequence number.
func Events(state *fsm.State, app *fsm.App, after uint64) iter.Seq[[]*pb.Event] {
	return Pages(state.Events(app, after), func(e *pb.Event) *pb.Event { return e })
}

// Commit returns the command for a master's commit, or nil if that repeats the latest.
func Commit(state *fsm.State, app *fsm.App, request *pb.CommitRequest) (*statev1.Command, error) {
	if err := checkAsks(state, app, request); err != nil || app.Committed(request) {
		return nil, access.Invalid(err)
	}
	commit := &statev1.CommitMaster{Attempt: string(app.Attempt().ID), Request: request}
	return &statev1.Command{Operation: &statev1.Command_CommitMaster{CommitMaster: commit}}, nil
}

func checkAsks(state *fsm.State, app *fsm.App, commit *pb.CommitRequest) error {
	for _, ask := range commit.GetAsks() {
		if err := admission.CheckAsk(state, app, ask); err != nil {
			return fmt.Errorf("ask %q: %w", ask.GetId(), err)
		}
	}
	return nil
}

// CheckHeartbeat refuses a heartbeat that is no sign of life yet.
func CheckHeartbeat(app *fsm.App) error {
	if app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING {
		return status.Errorf(codes.FailedPrecondition, "attempt %s must register before it sends heartbeats", app.Attempt().ID)
	}
	return nil
}

// Finish returns the command by which a master ends its application.
func Finish(attempt ids.Attempt, request *pb.FinishRequest) *statev1.Command {
	finish := &statev1.FinishMaster{Attempt: string(attempt), Request: proto.CloneOf(request)}
	finish.Request.Diagnostics = limits.Diagnostics(request.GetDiagnostics())
	return &statev1.Command{Operation: &statev1.Command_FinishMaster{FinishMaster: finish}}
}
