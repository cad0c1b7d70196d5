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
	err := c.place(ctx, holder, item, dest, fetch)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, ErrFetch), errors.Is(err, ErrItem), errors.Is(err, archive.ErrInvalid):
		return fmt.Errorf("%q: %w", filepath.Base(dest), err)
	default:
		return fmt.Errorf("%q: %w: %w", filepath.Base(dest), ErrDisk, err)
	}
}

func (c *Cache) place(ctx context.Context, holder ids.Container, item Item, dest string, fetch Fetch) error {
	if !isDigest(string(item.Digest)) || item.Size < 0 || item.Size > maxItemBytes {
		return fmt.Errorf("%w: %.80q with %d bytes is not a SHA-256 digest and a size", ErrItem, item.Digest, item.Size)
	}
	if c.disk.contains(filepath.Dir(dest)) {
		return fmt.Errorf("%w: its name lies inside an archive, which is read-only; choose another", ErrItem)
	}
	k := key{item.Digest, item.Archive && !item.Private}
	var e *entry
	c.update(func() {
		c.evicting = true
		c.hold(holder, k)
		e = c.ref(k) // A Release that overtakes this call must not pull the entry from under it.
	})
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
		return archive.Unpack(ctx, source, dest, c.limits)
	}
	if err := os.Remove(dest); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if item.Archive {
		return os.Symlink(source, dest)
	}
	return copyFile(ctx, source, dest, item.Executable)
}

// obtain returns the path of a referenced entry's file or tree, which it first makes if need be.
func (c *Cache) obtain(ctx context.Context, e *entry, item Item, fetch Fetch) (string, error) {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	defer c.disk.touch(e.key)
	if e.tree {
		return c.obtainTree(ctx, e, item, fetch)
	}
	return c.obtainFile(ctx, e, item, fetch)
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

func (c *Cache) obtainTree(ctx context.Context, e *entry, item Item, fetch Fetch) (string, error) {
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
		if m, err = c.rebuildTree(ctx, e, item, fetch); err != nil {
			return "", err
		}
	}
	c.update(func() {
		c.charge(e, m.Bytes)
		e.inUse = true
	})
	return filepath.Join(c.disk.path(e.key), m.Folder), nil
}

func (c *Cache) rebuildTree(ctx context.Context, e *entry, item Item, fetch Fetch) (manifest, error) {
	old, err := c.disk.retire(e.key)
	if err != nil {
		return manifest{}, err
	}
	discard(old)

	var packed *entry
	c.update(func() {
		c.charge(e, 0)
		packed = c.ref(key{digest: e.digest})
	})
	defer c.update(func() { c.unref(packed) })
	file, err := c.obtain(ctx, packed, item, fetch)
	if err != nil {
		return manifest{}, err
	}
	m, err := c.disk.unpack(ctx, e.key, file, c.limits)
	if errors.Is(err, archive.ErrInvalid) {
		e.refusal = err
	}
	return m, err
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
