package am

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// FetchOutputs unpacks what one of the application's ended containers has left into a folder of the
// master's own. digest is that of its Results.Outputs. Tasks get outputs through Command.Handovers.
func (k *Link) FetchOutputs(ctx context.Context, id ids.Container, digest ids.Digest, dir string) error {
	tar, err := os.CreateTemp("", "outputs")
	if err != nil {
		return err
	}
	defer os.Remove(tar.Name())
	defer tar.Close()
	hash, request := sha256.New(), &plyardv1.ReadOutputsRequest{ContainerId: string(id)}
	err = k.loop.leader.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		stream, err := plyardv1.NewFileServiceClient(cc).ReadOutputs(ctx, request)
		for err == nil {
			var part *plyardv1.ReadOutputsResponse
			if part, err = stream.Recv(); err == nil {
				_, err = io.MultiWriter(tar, hash).Write(part.GetData())
				request = &plyardv1.ReadOutputsRequest{ContainerId: string(id), Offset: request.GetOffset() + int64(len(part.GetData()))}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	switch {
	case err != nil:
	case ids.NewDigest(hash.Sum(nil)) != digest:
		err = errors.New("what the leader sent does not match its digest")
	default:
		err = archive.Unpack(ctx, tar.Name(), dir, archive.Limits{MaxBytes: limits.UnpackedBytes, MaxEntries: limits.UnpackedEntries})
	}
	if err != nil {
		return k.failed("fetch the outputs of "+string(id), err)
	}
	return nil
}
