package nm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/hadoop/fetcher"
	"github.com/plyard/plyard/nm/internal/filecache"
	"github.com/plyard/plyard/nm/internal/localize"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	// transferTries bounds the tries after a leader's refusal. A failover costs none.
	transferTries = 4
	// stallAfter is how long a download may bring nothing before it is resumed on a new stream.
	stallAfter = time.Minute
)

// prepare makes a container's folder, and returns the container's ending if it cannot.
func (a *agent) prepare(ctx context.Context, do reconcile.Prepare) *plyardv1.Ending {
	crashpoint.Reach("nm.start.accepted")
	err := a.fillFolder(ctx, do)
	if errors.Is(err, syscall.ENOSPC) && len(do.HadoopLaunch) > 0 {
		a.cache.Purge()
		err = a.fillFolder(ctx, do)
	}
	crashpoint.Reach("nm.start.localised")
	if err == nil {
		return nil
	}
	cause := plyardv1.Cause_CAUSE_NODE_FAULT
	if isFilesFault(err) || errors.Is(err, errNoAccount) || errors.Is(err, errHandover) {
		cause = plyardv1.Cause_CAUSE_START_FAILED
	} else if ctx.Err() == nil {
		a.warn(err, "cannot prepare a container", "container", do.ID)
	}
	return reconcile.NeverRan(cause, err.Error())
}

// isFilesFault reports whether any other node would fail alike, which makes it useless to try one.
func isFilesFault(err error) bool {
	if errors.Is(err, fetcher.ErrDied) {
		return false
	}
	if errors.Is(err, filecache.ErrFetch) {
		code := status.Code(err) // Unknown if the bytes were not those of the digest.
		return code == codes.NotFound || code == codes.DataLoss || code == codes.Unknown
	}
	return errors.Is(err, localize.ErrResource) || errors.Is(err, fetcher.ErrFailed) ||
		errors.Is(err, archive.ErrInvalid) || errors.Is(err, filecache.ErrItem) || errors.Is(err, syscall.ENAMETOOLONG)
}

func (a *agent) fillFolder(ctx context.Context, do reconcile.Prepare) error {
	owner, err := a.accountFor(do.User)
	if err != nil {
		return err
	}
	folder := a.dir.Folder(do.ID)
	if err := folder.Make(); err != nil {
		return fmt.Errorf("make its folder: %w", err)
	}
	for _, file := range do.Files {
		if err := a.place(ctx, do.ID, a.cacheItem(file), "", filepath.Join(folder.Work(), file.GetName())); err != nil {
			return fmt.Errorf("the file %q: %w", file.GetName(), err)
		}
		crashpoint.Reach("nm.start.placed")
	}
	if err := a.handOver(ctx, do, folder); err != nil {
		return err
	}
	if err := a.localize(ctx, do, owner); err != nil {
		return err
	}
	if other := owner.other; other != nil {
		return folder.GiveTo(int(other.UID), int(other.GID))
	}
	return nil
}

func (a *agent) cacheItem(file *plyardv1.File) filecache.Item {
	return filecache.Item{
		Digest:     ids.Digest(file.GetDigest()),
		Size:       file.GetSizeBytes(),
		Archive:    file.GetArchive(),
		Executable: file.GetExecutable(),
		Private:    a.config.RunAsSubmitter,
	}
}

// place puts a staged file at dest, or the outputs of a source if there is one.
func (a *agent) place(ctx context.Context, id ids.Container, item filecache.Item, source, dest string) error {
	if err := os.MkdirAll(filepath.Dir(dest), 0o755); err != nil {
		return err
	}
	fetch := func(ctx context.Context) (io.ReadCloser, error) {
		ctx, cancel := context.WithCancel(ctx)
		from, to := io.Pipe()
		a.workers.Go(func() { to.CloseWithError(a.download(ctx, id, item.Digest, source, to)) })
		return cancelOnClose{from, cancel}, nil
	}
	for try := 1; ; try++ {
		err := a.cache.Place(ctx, id, item, dest, fetch)
		switch {
		case errors.Is(err, syscall.ENOSPC) && try == 1:
			a.cache.Purge()
		case !errors.Is(err, filecache.ErrFetch) || try == transferTries || !wait.For(ctx, backOff(try)):
			return err
		}
	}
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	c.cancel()
	return c.ReadCloser.Close()
}

// download writes a stored file to w. Each new leader goes on where the last one stopped.
func (a *agent) download(ctx context.Context, id ids.Container, digest ids.Digest, source string, w io.Writer) error {
	var offset int64
	return a.leader.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		ctx, dog := newWatchdog(ctx, stallAfter)
		defer dog.stop()
		request := &plyardv1.DownloadFileRequest{ContainerId: string(id), Digest: string(digest), SourceId: source, Offset: offset}
		stream, err := plyardv1.NewFileServiceClient(cc).DownloadFile(ctx, request)
		for err == nil {
			var part *plyardv1.DownloadFileResponse
			if part, err = stream.Recv(); err == nil {
				_, err = w.Write(part.GetData())
				offset += int64(len(part.GetData()))
				dog.feed()
				crashpoint.Reach("nm.start.downloading")
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return dog.explain(err)
	})
}
