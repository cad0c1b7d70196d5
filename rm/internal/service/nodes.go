package service

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// This file has what people see of nodes and do to them.

const defaultDrainTimeout = time.Hour

func nodeView(t *term.Term, state *fsm.State, n *fsm.Node) *pb.Node {
	view := state.NodeView(n)
	t.Heard.Describe(view)
	return view
}

func findNodeView(ctx context.Context, state *fsm.State, name string) (*pb.Node, error) {
	n, err := state.FindNode(ids.Node(name))
	if err != nil {
		return nil, err
	}
	return nodeView(term.Of(ctx), state, n), nil
}

func (c *clients) GetNode(ctx context.Context, request *pb.GetNodeRequest) (*pb.GetNodeResponse, error) {
	_, view, err := read(ctx, func(state *fsm.State) (*pb.Node, error) { return findNodeView(ctx, state, request.GetName()) })
	return &pb.GetNodeResponse{Node: view}, err
}

func (c *clients) ListNodes(request *pb.ListNodesRequest, stream pb.ClientService_ListNodesServer) error {
	t := term.Of(stream.Context())
	state, err := t.Read(stream.Context())
	if err != nil {
		return err
	}
	nodes, err := nodesThatMeet(state, request.GetConstraint())
	if err != nil {
		return err
	}
	return sendPages(slices.Values(nodes),
		func(n *fsm.Node) *pb.Node { return nodeView(t, state, n) },
		func(page []*pb.Node) error { return stream.Send(&pb.ListNodesResponse{Nodes: page}) })
}

func (a *admins) DrainNode(ctx context.Context, request *pb.DrainNodeRequest) (*pb.DrainNodeResponse, error) {
	drain := &statev1.DrainNode{Node: request.GetName(), Timeout: durationpb.New(defaultDrainTimeout)}
	if timeout := request.GetTimeout(); timeout != nil {
		drain.Timeout = durationpb.New(timeout.AsDuration())
	}
	if err := validate.Duration(drain.GetTimeout()); err != nil {
		return nil, access.Invalid(err)
	}
	state, err := a.changeNode(ctx, request, "draining a node", &statev1.Command{Operation: &statev1.Command_DrainNode{DrainNode: drain}})
	if err != nil {
		return nil, err
	}
	view, err := findNodeView(ctx, state, request.GetName())
	return &pb.DrainNodeResponse{Node: view}, err
}

func (a *admins) UndrainNode(ctx context.Context, request *pb.UndrainNodeRequest) (*pb.UndrainNodeResponse, error) {
	undrain := &statev1.UndrainNode{Node: request.GetName()}
	state, err := a.changeNode(ctx, request, "a node is no longer drained", &statev1.Command{Operation: &statev1.Command_UndrainNode{UndrainNode: undrain}})
	if err != nil {
		return nil, err
	}
	view, err := findNodeView(ctx, state, request.GetName())
	return &pb.UndrainNodeResponse{Node: view}, err
}

func (a *admins) RemoveNode(ctx context.Context, request *pb.RemoveNodeRequest) (*pb.RemoveNodeResponse, error) {
	if term.Of(ctx).Heard.Connected(ids.Node(request.GetName())) {
		return nil, status.Errorf(codes.FailedPrecondition, "the NodeManager of %s is running and would register again: drain the node and stop it first", request.GetName())
	}
	remove := &statev1.RemoveNode{Node: request.GetName()}
	_, err := a.changeNode(ctx, request, "removed a node", &statev1.Command{Operation: &statev1.Command_RemoveNode{RemoveNode: remove}})
	return &pb.RemoveNodeResponse{}, err
}

type nodeRequest interface {
	GetRequestId() string
	GetName() string
}

func (a *admins) changeNode(ctx context.Context, request nodeRequest, what string, cmd *statev1.Command) (*fsm.State, error) {
	if _, err := ids.ParseName[ids.Node](request.GetName()); err != nil {
		return nil, access.Invalid(err)
	}
	state, err := propose(ctx, request.GetRequestId(), cmd)
	if err == nil {
		a.Logger.Info(what, "node", request.GetName(), "by", auth.Caller(ctx).Name)
	}
	return state, err
}
