package filecache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
)

func TestTaskThatEditsItsFileSpoilsNothing(t *testing.T) {
	n, script := newNode(t, 0), stage("original")
	must(os.WriteFile(n.give("c1", script), []byte("modified"), 0))
	script.Executable = true
	second := n.give("c2", script)
	n.wantText(second, "original")
	n.wantDownloads(script, 1)
	if mode := get(os.Lstat(second)).Mode(); mode != 0o755 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestArchiveIsSharedReadOnlyWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	n, venv := newNode(t, 0), stageArchive("bin/tool", "run")
	first := get(os.Readlink(n.give("c1", venv)))
	n.Release("c1")
	n.restart()
	if second := get(os.Readlink(n.give("c2", venv))); second != first {
		t.Errorf("unpacked twice: %s and %s", first, second)
	}
	for name, want := range map[string]os.FileMode{"bin/tool": 0o555, "bin": 0o555, ".": 0o555, "..": 0o711, "../..": 0o711, "../../..": 0o711, "../../../..": 0o711} {
		if got := get(os.Stat(filepath.Join(first, name))).Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestSpoiledArchiveIsUnpackedAgainForTheNextJob(t *testing.T) {
	for name, spoil := range map[string]func(dir string) error{
		"edited":  func(dir string) error { return os.WriteFile(dir+"/a", []byte("BAD!"), 0) },
		"removed": func(dir string) error { return os.Remove(dir + "/a") },
		"added":   func(dir string) error { return os.WriteFile(dir+"/b", nil, 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			n, venv := newNode(t, 0), stageArchive("a", "good")
			dir := n.give("c1", venv)
			// Root needs no chmod, so the modes are put back wherever they still can be.
			must(errors.Join(os.Chmod(dir, 0o755), os.Chmod(dir+"/a", 0o755), spoil(dir), os.Chmod(dir, 0o555)))
			_ = os.Chmod(dir+"/a", 0o555)
			n.Release("c1")

			dir = n.give("c2", venv)
			n.wantText(dir+"/a", "good")
			if files := get(os.ReadDir(dir)); len(files) != 1 {
				t.Errorf("the archive holds %v", files)
			}
			n.wantDownloads(venv, 1)
			n.wantEmpty("tmp")
		})
	}
}

func TestDamagedManifestNeverCostsARunningTaskItsFiles(t *testing.T) {
	n, venv := newNode(t, 0), stageArchive("a", "good")
	running := n.give("c1", venv)
	path := filepath.Join(n.disk.path(venv.key()), manifestName)
	must(errors.Join(os.Remove(path), os.WriteFile(path, []byte(`{"fol`), 0o600)))
	n.restart()
	n.Hold("c1", venv.Item)

	if err := n.Place(t.Context(), "c2", venv.Item, n.newDest(), venv.fetch); !errors.Is(err, ErrDisk) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want ErrDisk naming the manifest", err)
	}
	n.wantText(running+"/a", "good")
	n.Release("c1")
	n.Release("c2")
	n.wantText(n.give("c3", venv)+"/a", "good")
}

func TestManyContainersShareOneDownload(t *testing.T) {
	n, jar := newNode(t, 0), stageArchive("a", "text")
	var containers sync.WaitGroup
	for i := range 20 {
		containers.Go(func() {
			item, dest := jar.Item, n.newDest()
			item.Archive = i%2 == 0
			must(n.Place(t.Context(), ids.Container(fmt.Sprint(i)), item, dest, jar.fetch))
			if item.Archive {
				n.wantText(dest+"/a", "text")
			} else {
				n.wantText(dest, jar.text)
			}
		})
	}
	containers.Wait()
	n.wantDownloads(jar, 1)
}

func TestCancellingOneContainerDoesNotFailTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, data := newNode(t, 0), stage("data")
		start := func(holder ids.Container, fetch Fetch) (context.CancelFunc, chan error) {
			ctx, cancel := context.WithCancel(t.Context())
			result := make(chan error, 1)
			go func() { result <- n.Place(ctx, holder, data.Item, n.newDest(), fetch) }()
			synctest.Wait()
			return cancel, result
		}
		cancelDownloader, downloader := start("c1", func(ctx context.Context) (io.ReadCloser, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		cancelWaiter, waiter := start("c2", data.fetch)
		_, survivor := start("c3", data.fetch)

		cancelWaiter()
		waiterErr := <-waiter
		cancelDownloader()
		for _, err := range []error{waiterErr, <-downloader} {
			if !errors.Is(err, context.Canceled) || errors.Is(err, ErrFetch) {
				t.Errorf("got %v, want a plain cancellation", err)
			}
		}
		if err := <-survivor; err != nil {
			t.Error(err)
		}
		n.wantDownloads(data, 1)
	})
}

func wantOnly(t *testing.T, err, want error) {
	t.Helper()
	for _, kind := range []error{ErrFetch, ErrDisk, ErrItem, archive.ErrInvalid} {
		if errors.Is(err, kind) != errors.Is(want, kind) {
			t.Errorf("got %v, want only %v", err, want)
		}
	}
}

func TestBadDownloadsLeaveNothingAndCanBeRetried(t *testing.T) {
	n, data := newNode(t, 0), stage("hello")
	for _, fetch := range []Fetch{
		stage("hel").fetch, stage("hello!").fetch, stage("jello").fetch,
		func(context.Context) (io.ReadCloser, error) { return nil, syscall.ECONNREFUSED },
		func(context.Context) (io.ReadCloser, error) { return io.NopCloser(iotest.ErrReader(syscall.EIO)), nil },
	} {
		wantOnly(t, n.Place(t.Context(), "c1", data.Item, n.newDest(), fetch), ErrFetch)
	}
	n.wantEmpty("tmp", "files")
	if n.Bytes() != 0 {
		t.Errorf("%d bytes are charged for nothing", n.Bytes())
	}
	n.wantText(n.give("c1", data), "hello")
}

func TestErrorsSayWhoIsAtFault(t *testing.T) {
	n, data, escaping := newNode(t, 0), stage("a"), stageArchive("../a", "")
	wantOnly(t, n.Place(t.Context(), "c1", escaping.Item, n.newDest(), escaping.fetch), archive.ErrInvalid)
	n.wantEmpty("tmp", "trees")
	wantOnly(t, n.Place(t.Context(), "c1", data.Item, n.work+"/missing/a", data.fetch), ErrDisk)
	wantOnly(t, n.Place(t.Context(), "c1", Item{Digest: "../a"}, n.newDest(), data.fetch), ErrItem)

	venv := n.give("c1", stageArchive("bin/a", "good"))
	wantOnly(t, n.Place(t.Context(), "c1", data.Item, venv+"/bin/a", data.fetch), ErrItem)
	n.wantText(venv+"/bin/a", "good")
}

func TestPlaceCanBeRepeatedAfterACrash(t *testing.T) {
	n, data, venv := newNode(t, 0), stage("whole"), stageArchive("a", "text")
	file, link := n.give("c1", data), n.give("c1", venv)
	must(os.Truncate(file, 2))
	halfUnpacked := n.disk.join("tmp", "half", "sealed")
	must(errors.Join(os.MkdirAll(halfUnpacked+"/d", 0o700), os.Chmod(halfUnpacked, 0o555)))

	n.restart()
	n.wantEmpty("tmp")
	must(n.Place(t.Context(), "c1", data.Item, file, data.fetch))
	must(n.Place(t.Context(), "c1", venv.Item, link, venv.fetch))
	n.wantText(file, "whole")
	n.wantText(link+"/a", "text")
	n.wantDownloads(data, 1)
}
