package localize_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/hadoop/fetcher"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/nm/internal/filecache"
	"github.com/plyard/plyard/nm/internal/localize"
	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
)

func TestMain(m *testing.M) {
	if !slices.Equal(os.Args[1:], []string{fetcher.Command}) {
		m.Run()
	} else if err := fetcher.Main(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

type node struct {
	*filecache.Cache
	t          *testing.T
	config     filecache.Config
	containers atomic.Uint64
}

func newNode(t *testing.T, maxBytes int64) *node {
	n := &node{t: t, config: filecache.Config{Dir: t.TempDir(), MaxBytes: maxBytes}}
	n.Cache = must(filecache.Open(n.config))
	t.Cleanup(func() { must(filecache.Open(n.config)).Purge() })
	return n
}

func (n *node) container(user ids.User, app uint64) localize.Container {
	party := localize.Party{Reader: fetcher.Reader{Program: must(os.Executable())}, Gate: filecache.Gate{UID: -1, GID: -1, Mode: 0o500}}
	c := localize.Container{
		ID: ids.NewApp(1, app).Attempt(1).Container(n.containers.Add(1)), User: user,
		Folder: datadir.Folder(filepath.Join(n.t.TempDir(), "c")), Own: party, Public: party,
	}
	ok(n.t, c.Folder.Make())
	return c
}

// give returns where a container's link to a resource leads.
func (n *node) give(c localize.Container, r *hd.LocalResource) (string, error) {
	if err := c.Link(n.t.Context(), n.Cache, map[string]*hd.LocalResource{"deep/link": r}); err != nil {
		return "", err
	}
	return os.Readlink(filepath.Join(c.Folder.Work(), "deep/link"))
}

func stage(t *testing.T, name string, content []byte, visibility hd.Visibility) *hd.LocalResource {
	path := filepath.Join(t.TempDir(), name)
	ok(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
	return &hd.LocalResource{Url: &hd.Url{Scheme: "file", Path: path}, Timestamp: must(os.Stat(path)).ModTime().UnixMilli(), Visibility: visibility}
}

func stageArchive(t *testing.T) *hd.LocalResource {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	must(w.Create("spark.jar"))
	ok(t, w.Close())
	r := stage(t, "libs.zip", packed.Bytes(), hd.Visibility_VISIBILITY_PUBLIC)
	r.Kind = hd.LocalResourceKind_LOCAL_RESOURCE_KIND_ARCHIVE
	return r
}

func TestVisibilitySaysWhoSharesACopy(t *testing.T) {
	for want, r := range map[string]*hd.LocalResource{
		"[0 0 0 0] []":                  stage(t, "job.jar", nil, hd.Visibility_VISIBILITY_PUBLIC),
		"[0 0 0 3] []":                  stage(t, "job.jar", nil, hd.Visibility_VISIBILITY_PRIVATE),
		"[0 0 2 3] [_0001 _0002 _0003]": stage(t, "job.jar", nil, hd.Visibility_VISIBILITY_APPLICATION),
		"[0 0 2 3] [_0001]":             stage(t, string(ids.NewApp(1, 1))+"/job.jar", nil, hd.Visibility_VISIBILITY_PRIVATE),
	} {
		n := newNode(t, 0)
		var copies []string
		var first []int
		for _, c := range []localize.Container{n.container("ana", 1), n.container("ana", 1), n.container("ana", 2), n.container("bo", 3)} {
			copies = append(copies, must(n.give(c, r)))
			first = append(first, slices.Index(copies, copies[len(copies)-1]))
			n.Release(c.ID)
		}
		n.Cache = must(filecache.Open(n.config))
		if got := strings.ReplaceAll(fmt.Sprint(first, n.IdleApps()), "application_1", ""); got != want || filepath.Base(copies[0]) != "job.jar" {
			t.Errorf("%v: got %s in %s, want %s", r, got, copies[0], want)
		}
		n.Forget(ids.NewApp(1, 1))
		if _, err := os.Stat(copies[0]); errors.Is(err, fs.ErrNotExist) != strings.Contains(want, "_0001") {
			t.Errorf("%v after its application's end: %v", r, err)
		}
	}
}

func TestContainersThatStartTogetherShareOneTree(t *testing.T) {
	n, libraries, copies := newNode(t, 0), stageArchive(t), make([]string, 4)
	var containers sync.WaitGroup
	for i := range copies {
		c := n.container("ana", uint64(i+1))
		containers.Go(func() { copies[i] = must(n.give(c, libraries)) })
	}
	containers.Wait()
	if _, err := os.Stat(filepath.Join(copies[0], "spark.jar")); err != nil || len(slices.Compact(copies)) != 1 {
		t.Error(copies, err)
	}
}

func TestAnotherFileWithTheSamePathSizeAndTimeIsFetched(t *testing.T) {
	n, r := newNode(t, 0), stage(t, "file", []byte("old"), hd.Visibility_VISIBILITY_PUBLIC)
	must(n.give(n.container("ana", 1), r))
	path := r.GetUrl().GetPath()
	then := must(os.Stat(path)).ModTime()
	ok(t, errors.Join(os.WriteFile(path+".new", []byte("new"), 0o600), os.Chtimes(path+".new", then, then), os.Rename(path+".new", path)))
	if got := must(os.ReadFile(must(n.give(n.container("bo", 2), r)))); string(got) != "new" {
		t.Errorf("got %q", got)
	}
}

func TestACopyCountsAgainstTheCapAndStaysWhileAContainerHoldsItThroughARestart(t *testing.T) {
	n := newNode(t, 1)
	c := n.container("ana", 1)
	local := must(n.give(c, stage(t, "file", make([]byte, 1<<20), hd.Visibility_VISIBILITY_PRIVATE)))
	if held := must(os.ReadFile(c.Folder.Resources())); !regexp.MustCompile(`^[0-9a-f]{64}\n$`).Match(held) {
		t.Errorf("format 1 of a node's folder lists a digest a line, and not %q", held)
	}
	n.Cache = must(filecache.Open(n.config))
	ok(t, localize.Hold(n.Cache, c.ID, c.Folder))
	n.Purge()
	if _, err := os.Stat(local); err != nil || n.Bytes() < 1<<20 {
		t.Errorf("the cache has %d bytes, and %v", n.Bytes(), err)
	}
	n.Release(c.ID)
	if _, err := os.Stat(local); err == nil || n.Bytes() != 0 {
		t.Errorf("the cache still has %d bytes", n.Bytes())
	}
}

func TestAResourceThatIsNotAsSubmittedIsRefusedAndLeavesNothingToReuse(t *testing.T) {
	for words, spoil := range map[string]func(*hd.LocalResource){
		"has changed":      func(r *hd.LocalResource) { r.Timestamp -= 5000 },
		"every node sees":  func(r *hd.LocalResource) { r.Url.Path += ".gone" },
		"bad archive":      func(r *hd.LocalResource) { r.Kind = hd.LocalResourceKind_LOCAL_RESOURCE_KIND_ARCHIVE },
		"not a plain file": func(r *hd.LocalResource) { r.Url.Path += ".pipe"; ok(t, syscall.Mkfifo(r.Url.Path, 0o600)) },
	} {
		n, r := newNode(t, 0), stage(t, "file", []byte("text"), hd.Visibility_VISIBILITY_PUBLIC)
		spoil(r)
		for range 2 {
			_, err := n.give(n.container("ana", 1), r)
			if !errors.Is(err, localize.ErrResource) && !errors.Is(err, archive.ErrInvalid) || !strings.Contains(err.Error(), words) || n.Bytes() > 0 {
				t.Errorf("got %v and %d bytes, want %q", err, n.Bytes(), words)
			}
		}
	}
}

func TestANameLeadsNeitherIntoAnotherResourceNorOutOfTheWorkingFolder(t *testing.T) {
	n, libraries := newNode(t, 0), stageArchive(t)
	for _, name := range []string{"libs/inside", "../beside"} {
		err := n.container("ana", 1).Link(t.Context(), n.Cache, map[string]*hd.LocalResource{"libs": libraries, name: libraries})
		if !errors.Is(err, localize.ErrResource) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAFileThatChangesAfterTheLookIsNotRead(t *testing.T) {
	r, reader := stage(t, "file", []byte("old"), 0), fetcher.Reader{Program: must(os.Executable())}
	file := must(reader.Look(t.Context(), []*hd.Url{r.GetUrl()}))[0]
	ok(t, os.WriteFile(r.GetUrl().GetPath(), []byte("longer"), 0o600))
	body := must(reader.Open(t.Context(), r.GetUrl(), file))
	defer body.Close()
	if _, err := new(bytes.Buffer).ReadFrom(body); !errors.Is(err, fetcher.ErrFailed) || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("got %v", err)
	}
}
