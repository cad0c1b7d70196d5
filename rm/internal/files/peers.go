package files

import (
	"context"

	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// PeerService returns what every replica serves to the others.
func (s *Store) PeerService() pb.PeerFileServiceServer { return peerService{store: s} }

type peerService struct {
	pb.UnimplementedPeerFileServiceServer
	store *Store
}

func (p peerService) HoldFile(ctx context.Context, request *pb.HoldFileRequest) (*pb.HoldFileResponse, error) {
	digest, err := ids.ParseDigest(request.GetDigest())
	if err != nil {
		return nil, access.Invalid(err)
	}
	// Until its own state lists the file, this replica might sweep it.
	if _, err := p.store.Machine.Await(ctx, request.GetIndex()); err != nil {
		return nil, err
	}
	return &pb.HoldFileResponse{}, p.store.hold(ctx, digest)
}

func (p peerService) HoldAllFiles(ctx context.Context, request *pb.HoldAllFilesRequest) (*pb.HoldAllFilesResponse, error) {
	if _, err := p.store.Machine.Await(ctx, request.GetIndex()); err != nil {
		return nil, err
	}
	return &pb.HoldAllFilesResponse{}, p.store.holdAll(ctx)
}

func (p peerService) CopyFile(request *pb.CopyFileRequest, stream pb.PeerFileService_CopyFileServer) error {
	digest, err := ids.ParseDigest(request.GetDigest())
	if err != nil {
		return access.Invalid(err)
	}
	return p.store.readCopy(stream.Context(), digest, 0, func(data []byte) error {
		return stream.Send(&pb.CopyFileResponse{Data: data})
	})
}
