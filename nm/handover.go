package nm

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// errHandover means that a command asks for outputs which no node could give it.
var errHandover = errors.New("cannot hand over")

// handOver puts other containers' outputs in a container's folder. Their digests come from the
// leader: a master's word would open every user's files in the cache to it.
func (a *agent) handOver(ctx context.Context, do reconcile.Prepare, folder datadir.Folder) error {
	if len(do.Handovers) == 0 {
		return nil
	}
	request := &plyardv1.FindOutputsRequest{ContainerId: string(do.ID)}
	for _, h := range do.Handovers {
		request.SourceIds = append(request.SourceIds, h.GetContainerId())
	}
	found, err := plyardv1.NewFileServiceClient(a.leader).FindOutputs(ctx, request)
	if status.Code(err) == codes.NotFound {
		return fmt.Errorf("%w outputs: %s", errHandover, status.Convert(err).Message())
	} else if err != nil {
		return err
	}
	unpacked := filepath.Join(folder.Temp(), "handover")
	defer os.RemoveAll(unpacked)
	for _, h := range do.Handovers {
		target := filepath.Join(folder.Work(), h.GetFolder())
		if err := os.MkdirAll(target, 0o755); err != nil {
			return err
		}
		outputs := found.GetOutputs()[h.GetContainerId()]
		if outputs == nil {
			continue
		}
		item := a.cacheItem(&plyardv1.File{Digest: outputs.GetDigest(), SizeBytes: outputs.GetSizeBytes(), Archive: true})
		item.Private = true
		err := a.place(ctx, do.ID, item, h.GetContainerId(), unpacked)
		if err == nil {
			err = moveEntries(filepath.Join(unpacked, h.GetWithin()), target)
		}
		if err != nil {
			return fmt.Errorf("the outputs of %s, for %q: %w", h.GetContainerId(), h.GetFolder(), err)
		}
	}
	return nil
}

// moveEntries moves only what is directly in a folder, so it follows no link that a task has left.
func moveEntries(from, to string) error {
	if info, err := os.Lstat(from); err != nil || !info.IsDir() {
		return fmt.Errorf("%w the folder %q, which they do not have", errHandover, filepath.Base(from))
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		target := filepath.Join(to, entry.Name())
		if _, err := os.Lstat(target); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w %q, which another container has left too", errHandover, entry.Name())
		}
		if err := os.Rename(filepath.Join(from, entry.Name()), target); err != nil {
			return err
		}
	}
	return nil
}
