package nm

import (
	"github.com/plyard/plyard/rpc/monitor"
	"github.com/plyard/plyard/rpc/plyardv1"
)

type profileService struct {
	plyardv1.UnimplementedNodeProfileServiceServer
}

func (profileService) ProfileNode(request *plyardv1.ProfileNodeRequest, stream plyardv1.NodeProfileService_ProfileNodeServer) error {
	return monitor.Profile(stream.Context(), request.GetProfile(), func(data []byte) error {
		return stream.Send(&plyardv1.ProfileNodeResponse{Data: data})
	})
}
