package filecache

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/rpc/durable"
	"github.com/plyard/plyard/rpc/ids"
)

// A layout is the cache's folder for one format version, as an absolute path without links:
//
//	v1/files/DIGEST           a verified download
//	v1/trees/DIGEST/manifest  the size and fingerprint of an unpacked archive
//	v1/trees/DIGEST/RANDOM/   its content
//	v1/resources/KEY/         a resource, laid out like a tree
//	v1/tmp/                   whatever is on its way in or out
//
// Entries come and go by rename, so they are whole or absent. An entry's modification time is its
// last use. Other accounts cannot list any of these folders, so with the random name a digest
// alone does not lead them to an archive's content.
type layout string

// maxItemBytes keeps sums of sizes far from overflow.
const maxItemBytes = 1 << 48

// A stored is an entry found on disk.
type stored struct {
	key   key
	bytes int64
	used  time.Time
	app   ids.App
}

// openLayout prepares dir and returns its entries, least recently used first.
func openLayout(dir string) (layout, []stored, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", nil, err
	}
	for _, folder := range []struct {
		name string
		perm fs.FileMode
	}{{".", 0o711}, {"v1", 0o711}, {"v1/trees", 0o711}, {"v1/resources", 0o711}, {"v1/files", 0o700}, {"v1/tmp", 0o700}} {
		path := filepath.Join(dir, folder.name)
		if err := os.MkdirAll(path, folder.perm); err != nil {
			return "", nil, err
		}
		if err := os.Chmod(path, folder.perm); err != nil { // Whatever the umask.
			return "", nil, err
		}
	}
	if dir, err = filepath.EvalSymlinks(filepath.Join(dir, "v1")); err != nil {
		return "", nil, err
	}
	l := layout(dir)
	leftovers, err := os.ReadDir(l.join("tmp"))
	if err != nil {
		return "", nil, err
	}
	for _, f := range leftovers {
		discard(l.join("tmp", f.Name()))
	}
	var found []stored
	for _, s := range []shelf{files, trees, resources} {
		more, err := l.scan(s)
		if err != nil {
			return "", nil, err
		}
		found = append(found, more...)
	}
	slices.SortFunc(found, func(a, b stored) int { return a.used.Compare(b.used) })
	return l, found, nil
}

func (l layout) scan(on shelf) ([]stored, error) {
	names, err := os.ReadDir(l.path(key{shelf: on}))
	if err != nil {
		return nil, err
	}
	var found []stored
	for _, name := range names {
		if !isDigest(name.Name()) {
			continue
		}
		info, err := name.Info()
		if err != nil {
			return nil, err
		}
		s := stored{key: key{ids.Digest(name.Name()), on}, bytes: footprint(info.Size()), used: info.ModTime()}
		if on != files {
			// Without a manifest the tree is unpacked again at its next use. Until then it stays,
			// because a running task may be using it.
			if m, err := l.readManifest(s.key); err == nil {
				s.bytes, s.app = m.Bytes, m.App
			}
		}
		found = append(found, s)
	}
	return found, nil
}

func (l layout) join(names ...string) string {
	return filepath.Join(string(l), filepath.Join(names...))
}

func (l layout) path(k key) string { return l.join(string(k.shelf), string(k.digest)) }

func (l layout) tempPath() string { return l.join("tmp", rand.Text()) }

// contains reports whether path, or the nearest folder above it that exists, leads into the cache.
func (l layout) contains(path string) bool {
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); err != nil && parent != path {
		return l.contains(parent)
	}
	return strings.HasPrefix(resolved, string(l)+"/")
}

// touch notes a use. Failing to only blurs the order of eviction after a restart.
func (l layout) touch(k key) { _ = os.Chtimes(l.path(k), time.Time{}, time.Now()) }

// publish turns a synced file or folder into an entry.
func (l layout) publish(temp string, k key) error {
	if err := os.Rename(temp, l.path(k)); err != nil {
		return err
	}
	if err := durable.Sync(filepath.Dir(l.path(k))); err != nil {
		return errors.Join(err, os.Rename(l.path(k), temp))
	}
	return nil
}

// retire takes an entry out in one step, if it exists, and returns the path to discard.
func (l layout) retire(k key) (string, error) {
	trash := l.tempPath()
	if err := os.Rename(l.path(k), trash); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return trash, nil
}

// discard deletes files and trees, read-only ones too. What it cannot delete in tmp is tried again
// by the next Open, and a failing disk is for the health check to report.
func discard(paths ...string) {
	for _, path := range paths {
		// A resource's owner can swap a folder for a link meanwhile, which must not lead outside.
		_ = walk(context.Background(), path, func(root *os.Root, name string, info fs.FileInfo) error {
			if info.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
		_ = os.RemoveAll(path)
	}
}

// footprint is a file's size in whole blocks, and at least one, so that tiny files count too.
func footprint(size int64) int64 {
	const block = 4096
	return max((size+block-1)/block, 1) * block
}

func isDigest(s string) bool {
	digest, err := ids.ParseDigest(s)
	return err == nil && string(digest) == s
}
