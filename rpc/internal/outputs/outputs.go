// Package outputs fetches what an ended container has left, for clients and masters alike.
package outputs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Fetch unpacks a container's outputs into dir, once they have proved to have the digest. Until then
// they lie in scratch, which is the system's temporary folder if it is empty.
func Fetch(ctx context.Context, conn *leader.Conn, id ids.Container, digest ids.Digest, scratch, dir string) error {
	tar, err := os.CreateTemp(scratch, "outputs")
	if err != nil {
		return err
	}
	defer os.Remove(tar.Name())
	hash := sha256.New()
	if err := cmp.Or(download(ctx, conn, id, io.MultiWriter(tar, hash)), tar.Close()); err != nil {
		return err
	}
	if ids.NewDigest(hash.Sum(nil)) != digest {
		return status.Error(codes.DataLoss, "what the leader sent does not match its digest")
	}
	return archive.Unpack(ctx, tar.Name(), dir, archive.Limits{})
}

// download goes on where it was after a failover.
func download(ctx context.Context, conn *leader.Conn, id ids.Container, w io.Writer) error {
	var offset int64
	var unwritten error // It is no fault of the leader's, so conn must not see it.
	err := conn.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		stream, err := pb.NewFileServiceClient(cc).ReadOutputs(ctx, &pb.ReadOutputsRequest{ContainerId: string(id), Offset: offset})
		for err == nil && unwritten == nil {
			var part *pb.ReadOutputsResponse
			if part, err = stream.Recv(); err == nil {
				_, unwritten = w.Write(part.GetData())
				offset += int64(len(part.GetData()))
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return cmp.Or(unwritten, err)
}
