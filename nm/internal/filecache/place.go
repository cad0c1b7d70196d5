package filecache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
)

// Place makes the item appear at dest, whose folder must exist, and references it for holder until
// Release. It replaces a file or link at dest, so it can be repeated after a crash.
//
// A plain file becomes a private, writable copy that belongs to the calling account. An archive
// becomes a symbolic link to a shared, read-only tree or, if it is Private, a folder of its own.
//
// Of the containers that want one digest, one at a time has the turn to download it, with its own
// context and fetch. The others find it done, or take over if that one failed or was cancelled.
func (c *Cache) Place(ctx context.Context, holder ids.Container, item Item, dest string, fetch Fetch) error {
	return classify(ctx, filepath.Base(dest), c.place(ctx, holder, item, dest, fetch))
}

func classify(ctx context.Context, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrFetch), errors.Is(err, ErrItem), errors.Is(err, archive.ErrInvalid):
		return fmt.Errorf("%q: %w", name, err)
	default:
		return fmt.Errorf("%q: %w: %w", name, ErrDisk, err)
	}
}

func (c *Cache) place(ctx context.Context, holder ids.Container, item Item, dest string, fetch Fetch) error {
	if !isDigest(string(item.Digest)) || item.Size < 0 || item.Size > maxItemBytes {
		return fmt.Errorf("%w: %.80q with %d bytes is not a SHA-256 digest and a size", ErrItem, item.Digest, item.Size)
	}
	if c.disk.contains(filepath.Dir(dest)) {
		return fmt.Errorf("%w: its name lies inside an archive, which is read-only; choose another", ErrItem)
	}
	e := c.pin(holder, item.key())
	defer c.update(func() { c.unref(e) })

	source, err := c.obtain(ctx, e, item, fetch)
	if err != nil {
		return err
	}
	crashpoint.Reach("nm.cache.stored")
	if item.Archive && item.Private {
		if err := os.RemoveAll(dest); err != nil {
			return err
		}
		return archive.Unpack(ctx, source, dest, archive.Limits{})
	}
	if err := os.Remove(dest); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if item.Archive {
		return os.Symlink(source, dest)
	}
	return copyFile(ctx, source, dest, item.Executable)
}

// pin references an entry for a holder, and once more for the caller: a Release that overtakes a call
// must not pull the entry from under it.
func (c *Cache) pin(holder ids.Container, k key) (e *entry) {
	c.update(func() {
		c.evicting = true
		c.hold(holder, k)
		e = c.ref(k)
	})
	return e
}

// obtain returns the path of a referenced entry's file or tree, which it first makes if need be.
func (c *Cache) obtain(ctx context.Context, e *entry, item Item, fetch Fetch) (string, error) {
	return c.inTurn(ctx, e, func() (string, error) {
		if e.shelf == files {
			return c.obtainFile(ctx, e, item, fetch)
		}
		return c.obtainTree(ctx, e, func() (manifest, error) { return c.unpack(ctx, e, item, fetch) })
	})
}

func (c *Cache) inTurn(ctx context.Context, e *entry, do func() (string, error)) (string, error) {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	defer c.disk.touch(e.key)
	return do()
}

func (c *Cache) obtainFile(ctx context.Context, e *entry, item Item, fetch Fetch) (string, error) {
	path := c.disk.path(e.key)
	var had int64
	if info, err := os.Lstat(path); err == nil {
		if info.Size() == item.Size && (e.verified || hasDigest(ctx, path, item.Digest)) {
			e.verified = true
			return path, nil
		}
		// Either the copy or the item is wrong. A verified download settles which.
		had = footprint(info.Size())
	}
	c.update(func() { c.charge(e, footprint(item.Size)) }) // Makes room before it is needed.
	if err := c.disk.download(ctx, item, fetch); err != nil {
		c.update(func() { c.charge(e, had) })
		return "", err
	}
	e.verified = true
	return path, nil
}

func (c *Cache) obtainTree(ctx context.Context, e *entry, build func() (manifest, error)) (string, error) {
	if e.refusal != nil {
		return "", e.refusal
	}
	c.mu.Lock()
	inUse := e.inUse
	c.mu.Unlock()

	// Read-only modes do not stop root, so a tree that has been idle is checked before it is reused.
	m, err := c.disk.readManifest(e.key)
	if _, statErr := os.Lstat(c.disk.path(e.key)); err != nil && inUse && !errors.Is(statErr, fs.ErrNotExist) {
		return "", fmt.Errorf("%w; the archive is unpacked again once no container uses it", err)
	}
	if err != nil || !inUse && !m.matches(ctx, c.disk.path(e.key)) {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		if m, err = c.rebuildTree(e, build); err != nil {
			return "", err
		}
	}
	c.update(func() {
		c.charge(e, m.Bytes)
		e.inUse, e.app = true, m.App
	})
	return filepath.Join(c.disk.path(e.key), m.Folder), nil
}

func (c *Cache) rebuildTree(e *entry, build func() (manifest, error)) (manifest, error) {
	old, err := c.disk.retire(e.key)
	if err != nil {
		return manifest{}, err
	}
	discard(old)
	c.update(func() { c.charge(e, 0) })
	m, err := build()
	if errors.Is(err, archive.ErrInvalid) {
		e.refusal = err
	}
	return m, err
}

func (c *Cache) unpack(ctx context.Context, e *entry, item Item, fetch Fetch) (manifest, error) {
	var packed *entry
	c.update(func() { packed = c.ref(key{e.digest, files}) })
	defer c.update(func() { c.unref(packed) })
	file, err := c.obtain(ctx, packed, item, fetch)
	if err != nil {
		return manifest{}, err
	}
	return c.disk.storeTree(ctx, e.key, "", func(dir string) error {
		if err := archive.Unpack(ctx, file, dir, archive.Limits{}); err != nil {
			return err
		}
		return seal(ctx, dir)
	})
}

// copyFile copies between open files, which lets the kernel share or copy the blocks itself.
func copyFile(ctx context.Context, source, dest string, executable bool) error {
	const bytesPerCancelCheck = 64 << 20
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	for err == nil {
		if err = ctx.Err(); err == nil {
			_, err = io.CopyN(out, in, bytesPerCancelCheck)
		}
	}
	if errors.Is(err, io.EOF) {
		perm := fs.FileMode(0o644)
		if executable {
			perm = 0o755
		}
		err = out.Chmod(perm)
	}
	if err = errors.Join(err, out.Close()); err != nil {
		discard(dest)
	}
	return err
}
