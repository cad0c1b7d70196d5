package filecache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rpc/ids"
)

// download stores the item's bytes as an entry, once they are verified and synced.
func (l layout) download(ctx context.Context, item Item, fetch Fetch) error {
	temp := l.tempPath()
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	defer discard(temp)
	defer f.Close()

	hash := sha256.New()
	if err := receive(ctx, io.MultiWriter(f, hash), item.Size, fetch); err != nil {
		return err
	}
	if digest := ids.NewDigest(hash.Sum(nil)); digest != item.Digest {
		return fmt.Errorf("%w: its SHA-256 is %s, not %s", ErrFetch, digest, item.Digest)
	}
	if err := f.Sync(); err != nil {
		return err
	}
	crashpoint.Reach("nm.cache.downloaded")
	return l.publish(temp, key{item.Digest, files})
}

// receive writes a download that has exactly so many bytes.
func receive(ctx context.Context, w io.Writer, expected int64, fetch Fetch) error {
	body, err := fetch(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrFetch, err)
	}
	defer body.Close()
	switch size, err := io.Copy(w, io.LimitReader(remote{ctx, body}, expected+1)); {
	case err != nil:
		return err
	case size < expected:
		return fmt.Errorf("%w: it ended after %d of %d bytes", ErrFetch, size, expected)
	case size > expected:
		return fmt.Errorf("%w: it is longer than the expected %d bytes", ErrFetch, expected)
	}
	return nil
}

// hasDigest checks a file that an earlier process stored, and that may have lain there for years.
func hasDigest(ctx context.Context, path string, digest ids.Digest) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	return err == nil && ids.NewDigest(hash.Sum(nil)) == digest
}

// A remote marks a download's read errors, which io.Copy would mix with the disk's write errors.
type remote struct {
	ctx  context.Context
	body io.Reader
}

func (r remote) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.body.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrFetch, err)
	}
	return n, err
}
