package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

const (
	// signalPatience is how long a signal waits for a node, which may be restarting.
	signalPatience = 10 * time.Second
	signalRetry    = 100 * time.Millisecond
)

// containerViews returns a function that shows a container with its measured use.
func containerViews(t *term.Term, state *fsm.State) func(*fsm.Container) *pb.Container {
	return func(c *fsm.Container) *pb.Container {
		view := state.ContainerView(c)
		if c.Live() {
			view.Usage = t.Heard.Usage(c.Node, c.ID)
		}
		return view
	}
}

func (c *clients) GetContainer(ctx context.Context, request *pb.GetContainerRequest) (*pb.GetContainerResponse, error) {
	state, container, err := read(ctx, func(state *fsm.State) (*fsm.Container, error) {
		return access.Container(state, request.GetContainerId())
	})
	if err != nil {
		return nil, err
	}
	return &pb.GetContainerResponse{Container: containerViews(term.Of(ctx), state)(container)}, nil
}

func (c *clients) ListContainers(request *pb.ListContainersRequest, stream pb.ClientService_ListContainersServer) error {
	ctx := stream.Context()
	state, containers, err := read(ctx, func(state *fsm.State) (iter.Seq[*fsm.Container], error) { return listed(state, request) })
	if err != nil {
		return err
	}
	return sendPages(containers, containerViews(term.Of(ctx), state), func(page []*pb.Container) error {
		return stream.Send(&pb.ListContainersResponse{Containers: page})
	})
}

func listed(state *fsm.State, request *pb.ListContainersRequest) (iter.Seq[*fsm.Container], error) {
	switch of := request.GetOf().(type) {
	case *pb.ListContainersRequest_Node:
		_, err := state.FindNode(ids.Node(of.Node))
		return state.ContainersOn(ids.Node(of.Node)), err
	case *pb.ListContainersRequest_ApplicationId:
		app, err := access.App(state, of.ApplicationId)
		if err != nil {
			return nil, err
		}
		if request.GetLast() > 0 {
			return lastContainers(state, app, request)
		}
		if request.GetAll() {
			return state.Containers(app.ID), nil
		}
		return state.LiveContainers(app.ID), nil
	default:
		return nil, access.Invalid(errors.New("name the application or the node whose containers to list"))
	}
}

func (c *clients) SignalContainer(ctx context.Context, request *pb.SignalContainerRequest) (*pb.SignalContainerResponse, error) {
	_, err := validate.Signal(request.GetSignal())
	if err := cmp.Or(err, validate.Name("the request id", request.GetRequestId())); err != nil {
		return nil, access.Invalid(err)
	}
	state, container, err := read(ctx, func(state *fsm.State) (*fsm.Container, error) {
		return access.OwnContainer(ctx, state, request.GetContainerId())
	})
	if err != nil {
		return nil, err
	}
	delivery := &pb.DeliverSignalRequest{RequestId: request.GetRequestId(), ContainerId: string(container.ID), Signal: request.GetSignal()}
	ctx, cancel := context.WithTimeout(ctx, signalPatience)
	defer cancel()
	for {
		// The node is asked about a container that has ended too: this may repeat the signal that ended it.
		switch err := c.deliver(ctx, state, container.Node, delivery); {
		case err == nil:
			return &pb.SignalContainerResponse{}, noteSignal(ctx, delivery)
		case !container.Live():
			return nil, status.Errorf(codes.FailedPrecondition, "%s is not running: it %s", container.ID, container.Ending.Describe())
		case ctx.Err() != nil:
			return nil, status.Errorf(codes.FailedPrecondition, "the signal may not have reached %s, whose node %s does not answer", container.ID, container.Node)
		case status.Code(err) != codes.Unavailable:
			return nil, status.Errorf(codes.FailedPrecondition, "%s: %s", container.Node, leader.Describe(err))
		}
		select {
		case <-time.After(signalRetry):
		case <-ctx.Done():
		}
	}
}

// noteSignal tells the application's story who sent a signal.
func noteSignal(ctx context.Context, delivery *pb.DeliverSignalRequest) error {
	signal, _ := validate.Signal(delivery.GetSignal()) // It was delivered.
	message := fmt.Sprintf("%s sent %s to %s", auth.Caller(ctx).Name, unix.SignalName(signal), delivery.GetContainerId())
	note := &statev1.Note{Kind: string(fsm.HistorySignalSent), Container: delivery.GetContainerId(), Message: message}
	_, err := propose(ctx, delivery.GetRequestId(), &statev1.Command{Operation: &statev1.Command_Note{Note: note}})
	return err
}

func (c *clients) deliver(ctx context.Context, state *fsm.State, to ids.Node, delivery *pb.DeliverSignalRequest) error {
	node, err := state.FindNode(to)
	if err != nil {
		return err
	}
	client, err := c.Dialer.Node(node.Info)
	if err == nil {
		_, err = client.DeliverSignal(ctx, delivery)
	}
	return err
}

func (c *clients) ResizeContainer(ctx context.Context, request *pb.ResizeContainerRequest) (*pb.ResizeContainerResponse, error) {
	size := request.GetResources()
	if err := validate.Resources(size.Or(1, 0)); err != nil {
		return nil, access.Invalid(err)
	}
	container, err := term.Find(ctx, func(state *fsm.State) (*fsm.Container, error) {
		c, err := access.OwnContainer(ctx, state, request.GetContainerId())
		if err != nil {
			return nil, err
		}
		return c, admission.CheckResize(state, c, resources.FromProto(size))
	})
	if err != nil {
		return nil, err
	}
	t, id := term.Of(ctx), container.ID
	if err := withMemo(&c.memo, func(memo *scheduler.Memo) error { return scheduler.CheckGrowth(t.State(), memo, container, size) }); err != nil {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	}
	resize := &statev1.Resize{Container: string(id), Resources: size, Attempt: string(auth.Caller(ctx).Attempt)}
	if _, err := propose(ctx, request.GetRequestId(), &statev1.Command{Operation: &statev1.Command_Resize{Resize: resize}}); err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.resize.committed")
	state, err := t.AwaitContainer(ctx, id, func(c *fsm.Container) bool { return !c.Resizing() })
	if err != nil {
		return nil, err
	}
	switch container, err = state.FindContainer(id); {
	case err != nil:
		return nil, err
	case container.Resize().Error != "":
		return nil, status.Errorf(codes.FailedPrecondition, "%s keeps its size of %s: %s", id, container.Size, container.Resize().Error)
	case !container.Live():
		return nil, status.Errorf(codes.FailedPrecondition, "%s is no longer running: it %s", id, container.Ending.Describe())
	}
	return &pb.ResizeContainerResponse{Container: containerViews(t, state)(container)}, nil
}
