package service

import (
	"bufio"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/backup"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const backupChunkBytes = 256 << 10

// SaveBackup holds up nothing: a state never changes, and a file that is open outlasts a sweep.
func (a *admins) SaveBackup(request *pb.SaveBackupRequest, stream pb.AdminService_SaveBackupServer) error {
	ctx := stream.Context()
	// A backup holds every user's submissions and logs, so the story says who asked for one. Committing
	// that also makes the state current.
	if err := note(ctx, &statev1.Note{Kind: string(fsm.EventBackupTaken), Message: "a backup was taken"}); err != nil {
		return err
	}
	state, out := term.Of(ctx).State(), bufio.NewWriterSize(backupStream{stream}, backupChunkBytes)
	w, err := backup.Begin(out, backup.Header{Taken: time.Now().UTC(), Authority: a.Authority.Fingerprint()}, state)
	if err != nil {
		return err
	}
	if !request.GetWithoutFiles() {
		for _, digest := range state.ResultFiles() {
			size, _ := state.File(digest)
			if err := a.addFile(ctx, w, digest, size); err != nil {
				return err
			}
		}
	}
	if err := w.Finish(); err != nil {
		return err
	}
	return out.Flush()
}

// addFile leaves out a file that has been pruned meanwhile, or that the cluster has lost.
func (a *admins) addFile(ctx context.Context, w *backup.Writer, digest ids.Digest, size int64) error {
	file, err := a.Files.Open(ctx, digest)
	if status.Code(err) == codes.NotFound {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return w.Add(digest, size, file)
}

type backupStream struct {
	stream pb.AdminService_SaveBackupServer
}

func (b backupStream) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, backupChunkBytes) {
		// gRPC may keep what it is sent.
		if err := b.stream.Send(&pb.SaveBackupResponse{Data: slices.Clone(chunk)}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
