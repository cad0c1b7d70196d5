package service

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/constraint"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

func (a *admins) ChangeAttributes(ctx context.Context, request *pb.ChangeAttributesRequest) (*pb.ChangeAttributesResponse, error) {
	change := request.GetChange()
	if err := validate.AttributeChange(change); err != nil {
		return nil, access.Invalid(err)
	}
	crashpoint.Reach("rm.attributes.received")
	state, err := propose(ctx, request.GetRequestId(), &statev1.Command{Operation: &statev1.Command_ChangeAttributes{ChangeAttributes: change}})
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.attributes.committed")
	a.Logger.Info("changed nodes' attributes", "nodes", len(change.GetNodes()), "by", auth.Caller(ctx).Name)
	return &pb.ChangeAttributesResponse{Absent: absent(state, change.GetNodes())}, nil
}

func (a *admins) ChangeLabels(ctx context.Context, request *pb.ChangeLabelsRequest) (*pb.ChangeLabelsResponse, error) {
	change := request.GetChange()
	if err := validate.LabelChange(change); err != nil {
		return nil, access.Invalid(err)
	}
	crashpoint.Reach("rm.labels.received")
	state, err := propose(ctx, request.GetRequestId(), &statev1.Command{Operation: &statev1.Command_ChangeLabels{ChangeLabels: change}})
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.labels.committed")
	a.Logger.Info("changed node labels", "nodes", len(change.GetAssign()), "by", auth.Caller(ctx).Name)
	return &pb.ChangeLabelsResponse{Absent: absent(state, change.GetAssign())}, nil
}

// absent returns the names among a change's entries that no node goes by. Most are slips of the finger.
func absent[E interface{ GetNode() string }](state *fsm.State, entries []E) (names []string) {
	seen := map[string]bool{}
	for n := range state.Nodes() {
		for _, name := range append(n.Aliases(), strings.ToLower(string(n.Name))) {
			seen[name] = true
		}
	}
	for _, entry := range entries {
		if name := strings.ToLower(entry.GetNode()); !seen[name] {
			seen[name], names = true, append(names, entry.GetNode())
		}
	}
	return names
}

func (c *clients) ListLabels(ctx context.Context, _ *pb.ListLabelsRequest) (*pb.ListLabelsResponse, error) {
	_, labels, err := read(ctx, func(state *fsm.State) ([]*pb.NodeLabel, error) { return slices.Collect(state.Labels()), nil })
	return &pb.ListLabelsResponse{Labels: labels}, err
}

func (c *clients) ListAwaitedNodes(_ *pb.ListAwaitedNodesRequest, stream pb.ClientService_ListAwaitedNodesServer) error {
	state, err := term.Of(stream.Context()).Read(stream.Context())
	if err != nil {
		return err
	}
	return sendPages(state.AwaitedNodes(),
		func(n *pb.AwaitedNode) *pb.AwaitedNode { return n },
		func(page []*pb.AwaitedNode) error { return stream.Send(&pb.ListAwaitedNodesResponse{Nodes: page}) })
}

// nodesThatMeet returns the nodes that meet a constraint, or all for a blank one.
func nodesThatMeet(state *fsm.State, text string) ([]*fsm.Node, error) {
	where, err := constraint.Parse(text)
	if err != nil {
		return nil, access.Invalid(err)
	}
	for target := range constraint.Targets(where) {
		if target.Namespace == constraint.Self {
			return nil, status.Errorf(codes.InvalidArgument, "a listing has no containers of its own to count: write all/%s or app-id/ID/%[1]s", target.Tag)
		}
	}
	return slices.DeleteFunc(slices.Collect(state.Nodes()), func(n *fsm.Node) bool { return where != nil && !where.Holds(state.Site("", n)) }), nil
}
