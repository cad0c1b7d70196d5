package filecache

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/plyard/plyard/rpc/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

// A staged is a file on the ResourceManager that counts its downloads.
type staged struct {
	Item
	text      string
	downloads atomic.Int32
}

func stage(text string) *staged {
	sum := sha256.Sum256([]byte(text))
	return &staged{Item: Item{Digest: ids.NewDigest(sum[:]), Size: int64(len(text))}, text: text}
}

// stageArchive stages a tar with one private, executable file.
func stageArchive(name, text string) *staged {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	must(w.WriteHeader(&tar.Header{Name: name, Mode: 0o700, Size: int64(len(text))}))
	get(w.Write([]byte(text)))
	must(w.Close())
	s := stage(b.String())
	s.Archive = true
	return s
}

func (s *staged) fetch(context.Context) (io.ReadCloser, error) {
	s.downloads.Add(1)
	return io.NopCloser(strings.NewReader(s.text)), nil
}

// A node is a cache with a working folder to place files in.
type node struct {
	*Cache
	t      *testing.T
	config Config
	work   string
}

func newNode(t *testing.T, maxBytes int64) *node {
	n := &node{t: t, config: Config{Dir: t.TempDir(), MaxBytes: maxBytes}, work: t.TempDir()}
	t.Cleanup(func() { discard(n.config.Dir) })
	n.restart()
	return n
}

func (n *node) restart() { n.Cache = get(Open(n.config)) }

func (n *node) newDest() string { return filepath.Join(n.work, rand.Text()) }

func (n *node) give(holder ids.Container, s *staged) string {
	dest := n.newDest()
	must(n.Place(n.t.Context(), holder, s.Item, dest, s.fetch))
	return dest
}

// run places the file for a container that then ends.
func (n *node) run(s *staged) {
	n.give("short-lived", s)
	n.Release("short-lived")
}

func (n *node) has(s *staged) bool {
	_, err := os.Lstat(n.disk.path(s.key()))
	return err == nil
}

func (n *node) wantText(path, want string) {
	n.t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		n.t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
	}
}

func (n *node) wantDownloads(s *staged, want int32) {
	n.t.Helper()
	if got := s.downloads.Load(); got != want {
		n.t.Errorf("%d downloads, want %d", got, want)
	}
}

func (n *node) wantEmpty(folders ...string) {
	n.t.Helper()
	for _, folder := range folders {
		if left := get(os.ReadDir(n.disk.join(folder))); len(left) > 0 {
			n.t.Errorf("left in %s: %v", folder, left)
		}
	}
}
