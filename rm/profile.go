package rm

import (
	"errors"
	"io"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/monitor"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// profileService also answers for nodes, which cannot tell whether an admin is revoked.
type profileService struct {
	pb.UnimplementedProfileServiceServer
	*manager
}

func (p profileService) Profile(request *pb.ProfileRequest, stream pb.ProfileService_ProfileServer) error {
	send := func(data []byte) error { return stream.Send(&pb.ProfileResponse{Data: data}) }
	if request.GetNode() == "" {
		return monitor.Profile(stream.Context(), request, send)
	}
	node, err := p.machine.State().FindNode(ids.Node(request.GetNode()))
	if err != nil {
		return err
	}
	client, err := p.dialer.NodeProfiler(node.Info)
	if err != nil {
		return err
	}
	parts, err := client.ProfileNode(stream.Context(), &pb.ProfileNodeRequest{Profile: request})
	for err == nil {
		var part *pb.ProfileNodeResponse
		if part, err = parts.Recv(); err == nil {
			err = send(part.GetData())
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	code := status.Code(err)
	if code == codes.Unavailable {
		code = codes.FailedPrecondition // The caller would take it for this replica that is away.
	}
	return status.Errorf(code, "cannot profile %s: %s", node.Name, leader.Describe(err))
}
