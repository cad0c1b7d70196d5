package service

import (
	"context"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/term"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// note puts something that changes no record into the cluster's story, in the caller's name.
func note(ctx context.Context, note *statev1.Note) error {
	_, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_Note{Note: note}})
	return err
}

func (a *admins) ListClusterEvents(request *pb.ListClusterEventsRequest, stream pb.AdminService_ListClusterEventsServer) error {
	state, err := term.Of(stream.Context()).Read(stream.Context())
	if err != nil {
		return err
	}
	events := state.ClusterEvents()
	if request.GetLast() > 0 {
		events = state.LastClusterEvents(uint64(request.GetLast()))
	}
	recent := func(yield func(*pb.ClusterEvent) bool) {
		for e := range events {
			if !e.GetTime().AsTime().Before(request.GetSince().AsTime()) && !yield(e) {
				return
			}
		}
	}
	return sendPages(recent, same, func(page []*pb.ClusterEvent) error { return stream.Send(&pb.ListClusterEventsResponse{Events: page}) })
}
