package blobs

import (
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/plyard/plyard/rpc/ids"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func digestOf(text string) ids.Digest {
	sum := sha256.Sum256([]byte(text))
	return ids.NewDigest(sum[:])
}

func receive(s *Store, text string) *Pending {
	return get(s.Receive(strings.NewReader(text), digestOf(text), int64(len(text))))
}

func read(s *Store, digest ids.Digest) string {
	f := get(s.Open(digest))
	defer f.Close()
	return string(get(io.ReadAll(f)))
}

func wantNoUploads(t *testing.T, s *Store) {
	t.Helper()
	if left := get(os.ReadDir(s.incoming)); len(left) > 0 {
		t.Errorf("uploads left behind: %v", left)
	}
}

func TestOnlyCommittedUploadsSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	s := get(Open(dir))
	committed, abandoned := receive(s, "kept"), receive(s, "abandoned")
	defer abandoned.Discard()
	if s.Has(digestOf("kept")) {
		t.Error("the store has a file before its commit")
	}
	must(committed.Commit())
	committed.Discard()
	must(receive(s, "").Commit())

	s = get(Open(dir))
	if read(s, digestOf("kept")) != "kept" || !s.Has(digestOf("")) {
		t.Error("a committed file is lost")
	}
	if _, err := s.Open(digestOf("abandoned")); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v, want ErrNotFound", err)
	}
	wantNoUploads(t, s)
	if free := get(s.FreeBytes()); free <= 0 {
		t.Errorf("%d bytes are free", free)
	}
}

func TestBadUploadsLeaveNothing(t *testing.T) {
	s := get(Open(t.TempDir()))
	for name, c := range map[string]struct {
		body io.Reader
		want error
	}{
		"short":       {strings.NewReader("hel"), ErrCutOff},
		"broken":      {io.MultiReader(strings.NewReader("hel"), iotest.ErrReader(syscall.ECONNRESET)), ErrCutOff},
		"long":        {strings.NewReader("hello!"), ErrMismatch},
		"other bytes": {strings.NewReader("jello"), ErrMismatch},
	} {
		if _, err := s.Receive(c.body, digestOf("hello"), 5); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	discarded := receive(s, "hello")
	discarded.Discard()
	if discarded.Commit() == nil || s.Has(digestOf("hello")) {
		t.Error("a discarded upload was committed")
	}
	wantNoUploads(t, s)
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, &os.PathError{Op: "write", Err: syscall.ENOSPC} }

func TestFullDiskIsToldApart(t *testing.T) {
	if err := copyVerified(fullDisk{}, strings.NewReader("a"), digestOf("a"), 1); !errors.Is(err, ErrDiskFull) {
		t.Errorf("got %v, want ErrDiskFull", err)
	}
	if err := copyVerified(io.Discard, iotest.ErrReader(syscall.ENOSPC), digestOf("a"), 1); errors.Is(err, ErrDiskFull) {
		t.Errorf("the sender's full disk is taken for ours: %v", err)
	}
}

func TestADigestIsNeverAPath(t *testing.T) {
	s := get(Open(t.TempDir()))
	for _, bad := range []ids.Digest{"", "../format"} {
		_, openErr := s.Open(bad)
		_, receiveErr := s.Receive(strings.NewReader(""), bad, 0)
		if s.Has(bad) || openErr == nil || receiveErr == nil || s.Remove(bad) == nil {
			t.Errorf("%q is accepted", bad)
		}
	}
}

func TestCorruptCopyCanBeRemovedOrReplaced(t *testing.T) {
	s, digest := get(Open(t.TempDir())), digestOf("good")
	must(os.WriteFile(get(s.path(digest)), []byte("rot"), 0o600))
	var uploads sync.WaitGroup
	for range 8 {
		uploads.Go(func() { must(receive(s, "good").Commit()) })
	}
	uploads.Wait()
	if got := read(s, digest); got != "good" {
		t.Errorf("got %q", got)
	}
	must(errors.Join(s.Remove(digest), s.Remove(digest)))
	if s.Has(digest) {
		t.Error("the removed file is still there")
	}
	wantNoUploads(t, s)
}

func TestSweepDeletesOnlyWhatIsNotKept(t *testing.T) {
	s := get(Open(t.TempDir()))
	must(errors.Join(receive(s, "a").Commit(), receive(s, "b").Commit()))
	removed := get(s.Sweep(func(d ids.Digest) bool { return d == digestOf("a") }))
	if removed != 1 || !s.Has(digestOf("a")) || s.Has(digestOf("b")) {
		t.Errorf("removed %d; has a: %v, b: %v", removed, s.Has(digestOf("a")), s.Has(digestOf("b")))
	}
}

func TestFileThatIsLeasedAndThenSeenSurvivesARacingSweep(t *testing.T) {
	s, digest := get(Open(t.TempDir())), digestOf("a")
	for range 50 {
		must(receive(s, "a").Commit())
		var leased atomic.Bool
		var sweep sync.WaitGroup
		judged := make(chan struct{})
		sweep.Go(func() {
			get(s.Sweep(func(ids.Digest) bool {
				defer close(judged)
				return leased.Load()
			}))
		})
		<-judged
		leased.Store(true)
		if !s.Has(digest) {
			must(receive(s, "a").Commit())
		}
		sweep.Wait()
		if !s.Has(digest) {
			t.Fatal("the sweep deleted a file that the store had vouched for")
		}
	}
}

func TestFormatVersions(t *testing.T) {
	dir := t.TempDir()
	must(os.CopyFS(dir, os.DirFS("testdata/v1")))
	s := get(Open(dir))
	if got := read(s, digestOf("hello\n")); got != "hello\n" {
		t.Errorf("got %q", got)
	}
	wantNoUploads(t, s)

	formatFile := filepath.Join(dir, "format")
	must(os.WriteFile(formatFile, []byte("plyard-blobs 2\n"), 0o600))
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), formatFile) {
		t.Errorf("got %v, want an error that names %s", err, formatFile)
	}
}
