package files

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// relay sends another replica's copy of a file that there is no room for here. That replica verifies
// its copy before the last chunk, so one read is never pieced together from two.
func (s *Store) relay(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	return s.fromPeers(digest, func(peer *pb.Replica) (begun bool, err error) {
		conn, err := s.Dialer.Replica(peer)
		if err != nil {
			return false, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stalled := time.AfterFunc(stallLimit, cancel)
		defer stalled.Stop()
		stream, err := pb.NewPeerFileServiceClient(conn).CopyFile(ctx, &pb.CopyFileRequest{Digest: string(digest)})
		for skip := offset; err == nil; {
			var part *pb.CopyFileResponse
			part, err = stream.Recv()
			stalled.Stop() // The reader may be slow.
			data := part.GetData()
			if skip < int64(len(data)) {
				if err := send(data[skip:]); err != nil {
					return true, err
				}
				begun = true
			}
			skip = max(skip-int64(len(data)), 0)
			stalled.Reset(stallLimit)
		}
		switch {
		case errors.Is(err, io.EOF):
			return true, nil
		case begun && status.Code(err) != codes.DataLoss:
			return true, status.Errorf(codes.Unavailable, "%s stopped sending file %s: %s", peer.GetName(), digest, status.Convert(err).Message())
		}
		return begun, err
	})
}
