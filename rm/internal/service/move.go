package service

import (
	"context"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

func (c *clients) MoveApplication(ctx context.Context, request *pb.MoveApplicationRequest) (*pb.MoveApplicationResponse, error) {
	if err := validate.Name("the queue", request.GetQueue()); err != nil {
		return nil, access.Invalid(err)
	}
	c.moving.Lock()
	defer c.moving.Unlock()
	view, err := changeApp(ctx, request, func(state *fsm.State, app *fsm.App) (*statev1.Command, error) {
		move, err := admission.Move(state, access.Person(ctx), app, request.GetQueue())
		return &statev1.Command{Operation: &statev1.Command_MoveApp{MoveApp: move}}, err
	})
	return &pb.MoveApplicationResponse{Application: view}, err
}

func (c *clients) SetApplicationPriority(ctx context.Context, request *pb.SetApplicationPriorityRequest) (*pb.SetApplicationPriorityResponse, error) {
	view, err := changeApp(ctx, request, func(state *fsm.State, app *fsm.App) (*statev1.Command, error) {
		set, err := admission.SetPriority(state, access.Person(ctx), app, request.GetPriority())
		return &statev1.Command{Operation: &statev1.Command_SetPriority{SetPriority: set}}, err
	})
	return &pb.SetApplicationPriorityResponse{Application: view}, err
}

type appRequest interface {
	GetRequestId() string
	GetApplicationId() string
}

// changeApp does not judge a repeat again: the change may have put the application out of its caller's reach.
func changeApp(ctx context.Context, request appRequest, admit func(*fsm.State, *fsm.App) (*statev1.Command, error)) (*pb.Application, error) {
	state, cmd, err := read(ctx, func(state *fsm.State) (*statev1.Command, error) {
		if state.Applied(access.Caller(ctx), ids.Request(request.GetRequestId())) {
			return nil, nil
		}
		app, err := access.AdministeredApp(ctx, state, request.GetApplicationId())
		if err != nil {
			return nil, err
		}
		return admit(state, app)
	})
	if err == nil && cmd != nil {
		crashpoint.Reach("rm.move.admitted")
		state, err = propose(ctx, request.GetRequestId(), cmd)
	}
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.move.committed")
	app, err := access.App(state, request.GetApplicationId())
	if err != nil {
		return nil, err
	}
	return appView(term.Of(ctx), state, app), nil
}
