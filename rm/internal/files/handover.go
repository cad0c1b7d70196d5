package files

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (f service) FindOutputs(ctx context.Context, request *pb.FindOutputsRequest) (*pb.FindOutputsResponse, error) {
	if err := limits.Check("the tasks whose outputs are handed on", len(request.GetSourceIds()), limits.Handovers); err != nil {
		return nil, access.Invalid(err)
	}
	return term.Find(ctx, func(state *fsm.State) (*pb.FindOutputsResponse, error) {
		c, err := callersContainer(ctx, state, request.GetContainerId())
		if err != nil {
			return nil, err
		}
		reply := &pb.FindOutputsResponse{Outputs: map[string]*pb.StoredFile{}}
		for _, source := range request.GetSourceIds() {
			if outputs, err := outputsFor(state, c, source); err != nil {
				return nil, err
			} else if outputs != nil {
				reply.Outputs[source] = outputs
			}
		}
		return reply, nil
	})
}

// callersContainer returns a container whose files the calling node may fetch.
func callersContainer(ctx context.Context, state *fsm.State, id string) (*fsm.Container, error) {
	c, err := access.Container(state, id)
	if err != nil {
		return nil, err
	}
	if node := auth.Caller(ctx).Name; !c.Live() || c.Node != ids.Node(node) {
		return nil, status.Errorf(codes.PermissionDenied, "%s is not a live container of %s", c.ID, node)
	}
	return c, nil
}

// outputsFor returns what another container has left for c, which is nil if it left nothing.
func outputsFor(state *fsm.State, c *fsm.Container, sourceID string) (*pb.StoredFile, error) {
	source := state.Container(ids.Container(sourceID))
	switch {
	case source == nil || source.App != c.App:
		return nil, status.Errorf(codes.NotFound, "%s has no container %.80q", c.App, sourceID)
	case source.Live():
		return nil, status.Errorf(codes.NotFound, "%s has not ended, so its outputs are not stored yet", source.ID)
	case source.Results == nil || source.Results.Lacks(pb.PartOutputs):
		return nil, status.Errorf(codes.NotFound, "the cluster does not have the outputs of %s: it %s", source.ID, source.Ending.Describe())
	}
	return source.Results.GetOutputs(), nil
}
