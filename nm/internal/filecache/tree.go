package filecache

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rpc/durable"
	"github.com/plyard/plyard/rpc/ids"
)

const manifestName = "manifest"

// A manifest describes an unpacked archive as it was before any task saw it.
type manifest struct {
	Folder      string  `json:"folder"`
	Bytes       int64   `json:"bytes"`
	Fingerprint string  `json:"fingerprint"`
	App         ids.App `json:"app,omitempty"`
}

// storeTree makes an entry of the folder that fill creates and seals.
func (l layout) storeTree(ctx context.Context, k key, app ids.App, fill func(dir string) error) (manifest, error) {
	temp, folder := l.tempPath(), rand.Text()
	defer discard(temp)
	if err := fill(filepath.Join(temp, folder)); err != nil {
		return manifest{}, err
	}
	m, err := survey(ctx, temp, folder)
	if err != nil {
		return manifest{}, err
	}
	m.App = app
	text, err := json.Marshal(m)
	if err != nil {
		return manifest{}, err
	}
	path := filepath.Join(temp, manifestName)
	if err := os.WriteFile(path, text, 0o400); err != nil {
		return manifest{}, err
	}
	if err := errors.Join(os.Chmod(temp, 0o711), durable.Sync(path), durable.Sync(temp)); err != nil {
		return manifest{}, err
	}
	crashpoint.Reach("nm.cache.unpacked")
	return m, l.publish(temp, k)
}

func (l layout) readManifest(k key) (manifest, error) {
	var m manifest
	path := filepath.Join(l.path(k), manifestName)
	text, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	if json.Unmarshal(text, &m) != nil || !filepath.IsLocal(m.Folder) || m.Bytes <= 0 {
		return manifest{}, fmt.Errorf("%s is damaged", path)
	}
	return m, nil
}

// matches reports whether the tree in the entry's folder dir is still as described.
func (m manifest) matches(ctx context.Context, dir string) bool {
	now, err := survey(ctx, dir, m.Folder)
	return err == nil && now.Bytes == m.Bytes && now.Fingerprint == m.Fingerprint
}

// survey describes a tree by its names, modes, sizes and times. That shows any accidental change
// without reading the files.
func survey(ctx context.Context, dir, folder string) (manifest, error) {
	m := manifest{Folder: folder}
	hash := sha256.New()
	err := walk(ctx, filepath.Join(dir, folder), func(root *os.Root, name string, info fs.FileInfo) (err error) {
		var size int64
		var detail string
		switch {
		case info.Mode().IsRegular():
			size, detail = info.Size(), fmt.Sprint(info.Mode(), info.ModTime().UnixNano())
		case info.IsDir():
			detail = info.Mode().Perm().String()
		default:
			detail, err = root.Readlink(name)
		}
		m.Bytes += footprint(size)
		fmt.Fprintf(hash, "%q %s %d %q\n", name, info.Mode().Type(), size, detail)
		return err
	})
	m.Fingerprint = hex.EncodeToString(hash.Sum(nil))
	return m, err
}

// seal makes a tree readable by all and writable by none, and flushes it. The flushes run side by
// side so that the file system can commit them together.
func seal(ctx context.Context, dir string) error {
	flushes, ctx := errgroup.WithContext(ctx)
	flushes.SetLimit(16)
	err := walk(ctx, dir, func(root *os.Root, name string, info fs.FileInfo) error {
		if info.Mode().Type() == fs.ModeSymlink {
			return nil
		}
		perm := fs.FileMode(0o444)
		if info.Mode()&0o111 != 0 {
			perm = 0o555
		}
		if err := root.Chmod(name, perm); err != nil {
			return err
		}
		f, err := root.Open(name)
		if err != nil {
			return err
		}
		flushes.Go(func() error {
			defer f.Close()
			// On macOS, f.Sync would empty the drive's cache for each file. The manifest's sync does it once.
			return os.NewSyscallError("fsync", unix.Fsync(int(f.Fd())))
		})
		return nil
	})
	return cmp.Or(flushes.Wait(), err)
}

// walk visits dir and all below it in name order. It works relative to dir, because an archive's
// longest name and the cache's own path together may be longer than a path can be.
func walk(ctx context.Context, dir string, visit func(root *os.Root, name string, info fs.FileInfo) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	var walkFrom func(name string) error // fs.WalkDir refuses names that are not UTF-8.
	walkFrom = func(name string) error {
		info, err := root.Lstat(name)
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		if err := visit(root, name, info); err != nil || !info.IsDir() {
			return err
		}
		folder, err := root.Open(name)
		if err != nil {
			return err
		}
		children, err := folder.Readdirnames(-1)
		if err := errors.Join(err, folder.Close()); err != nil {
			return err
		}
		slices.Sort(children)
		for _, child := range children {
			if err := walkFrom(filepath.Join(name, child)); err != nil {
				return err
			}
		}
		return nil
	}
	return walkFrom(".")
}
