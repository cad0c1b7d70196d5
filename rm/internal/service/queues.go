package service

import (
	"context"
	"crypto/rand"
	"errors"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const mostDrainingNamed = 100

func (c *clients) ListQueues(_ *pb.ListQueuesRequest, stream pb.ClientService_ListQueuesServer) error {
	t := term.Of(stream.Context())
	state, err := t.Read(stream.Context())
	if err != nil {
		return err
	}
	return sendPages(queueReports(state, t.Survey.Shares(state)), same, func(page []*pb.QueueReport) error {
		return stream.Send(&pb.ListQueuesResponse{Policy: state.Scheduling().GetPolicy(), Queues: page})
	})
}

func (c *clients) GetQueueConfig(_ *pb.GetQueueConfigRequest, stream pb.ClientService_GetQueueConfigServer) error {
	state, err := term.Of(stream.Context()).Read(stream.Context())
	if err != nil {
		return err
	}
	for _, part := range state.QueueConfig().Parts() {
		if err := stream.Send(&pb.GetQueueConfigResponse{Part: part}); err != nil {
			return err
		}
	}
	return nil
}

func (a *admins) ApplyQueues(stream pb.AdminService_ApplyQueuesServer) error {
	ctx := stream.Context()
	request, err := receiveWhole(stream)
	if err != nil {
		return err
	}
	if err := queuefile.Check(request.GetPart()); err != nil {
		return access.Invalid(err)
	}
	repeated := false
	_, state, err := read(ctx, func(state *fsm.State) (*fsm.State, error) {
		if repeated = state.Applied(access.Caller(ctx), ids.Request(request.GetRequestId())); repeated {
			return state, nil
		}
		return state.WithQueues(request.GetPart())
	})
	if err == nil && !repeated && !request.GetDryRun() {
		state, err = a.commitQueues(ctx, request)
	}
	if err != nil {
		return err
	}
	reply := &pb.ApplyQueuesResponse{}
	for q := range state.Queues() {
		if q.Draining && len(reply.GetDraining()) < mostDrainingNamed {
			reply.Draining = append(reply.Draining, string(q.Path))
		}
	}
	return stream.SendAndClose(reply)
}

func receiveWhole(stream pb.AdminService_ApplyQueuesServer) (*pb.ApplyQueuesRequest, error) {
	for whole, size := (&pb.ApplyQueuesRequest{}), 0; ; {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return whole, nil
		}
		if err != nil {
			return nil, err
		}
		size += proto.Size(message.GetPart())
		if err := limits.Check("the bytes of a configuration", size, limits.ConfigBytes); err != nil {
			return nil, access.Invalid(err)
		}
		proto.Merge(whole, message)
	}
}

// commitQueues stages all parts but the last. If the leader dies between two, nothing has changed,
// and the client sends them all to the next.
func (a *admins) commitQueues(ctx context.Context, request *pb.ApplyQueuesRequest) (*fsm.State, error) {
	parts, upload := request.GetPart().Parts(), rand.Text()
	crashpoint.Reach("rm.queues.checked")
	staged, last := parts[:len(parts)-1], parts[len(parts)-1]
	for number, part := range staged {
		stage := &statev1.StageQueues{Upload: upload, Number: uint32(number), Part: part}
		if _, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_StageQueues{StageQueues: stage}}); err != nil {
			return nil, err
		}
		crashpoint.Reach("rm.queues.staged")
	}
	set := &statev1.SetQueues{Upload: upload, Staged: uint32(len(staged)), Part: last}
	state, err := propose(ctx, request.GetRequestId(), &statev1.Command{Operation: &statev1.Command_SetQueues{SetQueues: set}})
	if err == nil {
		crashpoint.Reach("rm.queues.committed")
		a.Logger.Info("applied a configuration of queues", "queues", len(request.GetPart().GetQueues()), "by", auth.Caller(ctx).Name)
	}
	return state, err
}
