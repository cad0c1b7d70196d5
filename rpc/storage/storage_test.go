package storage_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/s3test"
	"github.com/plyard/plyard/rpc/storage"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // These tests mostly wait: for the server to start, or to try again.
	m.Run()
}

// A place is an empty folder of one test.
type place struct {
	*testing.T
	*storage.Client
	root string
}

func (p place) at(name string) string { return storage.Join(p.root, name) }

func (p place) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p place) put(name string, data []byte) storage.Info {
	p.Helper()
	p.must(p.WriteFile(p.Context(), p.at(name), data))
	file, err := p.Stat(p.Context(), p.at(name))
	p.must(err)
	return file
}

func (p place) read(file storage.Info, offset, length int64) ([]byte, error) {
	r, err := p.Open(p.Context(), file, offset, length)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (p place) holds(name string, want []byte) {
	p.Helper()
	if got, err := p.ReadFile(p.Context(), p.at(name), 1<<30); err != nil || !bytes.Equal(got, want) {
		p.Fatalf("%s: got %d bytes and %v, want the %d that were written", name, len(got), err, len(want))
	}
}

func (p place) lacks(name string) {
	p.Helper()
	if _, err := p.Stat(p.Context(), p.at(name)); !errors.Is(err, fs.ErrNotExist) {
		p.Fatalf("%s: got %v, want it missing", name, err)
	}
}

// names lists the root, with a slash after each folder.
func (p place) names() (names []string) {
	p.Helper()
	for entry, err := range p.List(p.Context(), p.root) {
		p.must(err)
		names = append(names, entry.Name()+map[bool]string{true: "/"}[entry.Folder])
	}
	slices.Sort(names)
	return names
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// everywhere holds for both kinds of path.
var everywhere = map[string]func(place){
	"a file of any size comes back": func(p place) {
		for _, size := range []int{0, 1, 8 << 20, 8<<20 + 1} {
			p.put("deep/file", noise(size))
			p.holds("deep/file", noise(size))
		}
	},
	"any name stays as it is": func(p place) {
		want := []string{"100%", "a b+c", "q?x=1&y#z", "é世"}
		for _, name := range want {
			p.put("draft", []byte(name))
			p.must(p.Rename(p.Context(), p.at("draft"), p.at(name)))
			p.holds(name, []byte(name))
		}
		if got := p.names(); !slices.Equal(got, want) {
			p.Errorf("got %q", got)
		}
	},
	"a range is cut at the end of the file": func(p place) {
		file := p.put("digits", []byte("0123456789"))
		for _, c := range []struct {
			offset, length int64
			want           string
		}{{0, 1, "0"}, {3, 4, "3456"}, {7, storage.ToEnd, "789"}, {8, 99, "89"}, {4, 0, ""}, {10, 1, ""}, {99, storage.ToEnd, ""}} {
			if got, err := p.read(file, c.offset, c.length); err != nil || string(got) != c.want {
				p.Errorf("%+v: got %q and %v", c, got, err)
			}
		}
	},
	"a file that was replaced is not read": func(p place) {
		for _, before := range []string{"", "short", "longer than after"} {
			file := p.put("file", []byte(before))
			p.put("file", []byte("just this"))
			for _, file.Version = range []string{file.Version, ""} {
				if got, err := p.read(file, 0, storage.ToEnd); !errors.Is(err, storage.ErrChanged) {
					p.Errorf("after %q: got %q and %v", before, got, err)
				}
			}
		}
	},
	"a file appears only when it is committed": func(p place) {
		w, err := p.Create(p.Context(), p.at("file"))
		p.must(err)
		_, err = w.Write(noise(9 << 20))
		p.must(err)
		p.lacks("file")
		w.Abort()
		if err := w.Commit(); err == nil || p.names() != nil {
			p.Errorf("after an abort, Commit gave %v and left %q", err, p.names())
		}
	},
	"a listing has every page, and a pattern its matches": func(p place) {
		for _, name := range []string{"a.txt", "b.txt", "c.log", "d/1.txt", "d/2.log", "d.x", "e/1.txt", "e/f/3.txt", "g[1]", "g1"} {
			p.put(name, []byte(name))
		}
		if got := fmt.Sprint(p.names()); got != "[a.txt b.txt c.log d.x d/ e/ g1 g[1]]" {
			p.Error(got)
		}
		for pattern, want := range map[string]string{
			"*.txt": "a.txt b.txt", "*/*.txt": "d/1.txt e/1.txt", "?/f/*": "e/f/3.txt", "[de]": "d e",
			"d": "d", "g[1]": "g[1]", "none": "", "none/*": "", "a.txt/x": "",
		} {
			matches, err := p.Glob(p.Context(), p.at(pattern))
			var got []string
			for _, match := range matches {
				got = append(got, strings.TrimPrefix(match.Path, p.root+"/"))
			}
			if err != nil || strings.Join(got, " ") != want {
				p.Errorf("%s: got %q and %v", pattern, got, err)
			}
		}
		if _, err := p.Glob(p.Context(), p.at("none/[")); err == nil {
			p.Error("a malformed pattern was accepted")
		}
	},
	"a copy is whole, and a rename can be repeated": func(p place) {
		for _, size := range []int{0, 10, 11 << 20} {
			p.put("tmp/first", noise(size))
			p.must(p.Copy(p.Context(), p.at("tmp/first"), p.at("tmp/draft")))
			p.holds("tmp/first", noise(size))
			for range 2 {
				p.must(p.Rename(p.Context(), p.at("tmp/draft"), p.at("out/part")))
				p.holds("out/part", noise(size))
				p.lacks("tmp/draft")
			}
		}
		if err := p.Rename(p.Context(), p.at("neither"), p.at("nor")); !errors.Is(err, fs.ErrNotExist) {
			p.Errorf("got %v", err)
		}
	},
	"removing a folder spares its namesakes and ends its writers": func(p place) {
		for _, name := range []string{"out/1", "out/2", "out/3", "out/4", "out/deep/5", "out2/1", "outer", "file"} {
			p.put(name, nil)
		}
		w, err := p.Create(p.Context(), p.at("out/late"))
		p.must(err)
		_, err = w.Write(noise(9 << 20))
		p.must(err)
		for range 2 {
			p.must(p.RemoveAll(p.Context(), p.at("out")))
			p.must(p.Remove(p.Context(), p.at("file")))
		}
		if err := w.Commit(); err == nil {
			p.Error("a writer outlived its folder")
		}
		p.lacks("out/deep/5")
		p.lacks("out")
		if got := fmt.Sprint(p.names()); got != "[out2/ outer]" {
			p.Error(got)
		}
	},
}

func TestOnAFileSystem(t *testing.T) {
	t.Parallel()
	for name, test := range everywhere {
		t.Run(name, func(t *testing.T) { test(place{t, storage.New(storage.Config{}), t.TempDir()}) })
	}
}

func TestInS3(t *testing.T) {
	t.Parallel()
	shared, folders := s3test.Start(t), 0
	run := func(name string, test func(place, *s3test.Server)) {
		folders++
		folder := storage.Join(shared.Bucket, fmt.Sprint("folder", folders))
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := shared.Front(t)
			client := storage.New(server.Config).Shrink()
			t.Cleanup(client.Close)
			test(place{t, client, folder}, server)
		})
	}
	for name, test := range everywhere {
		run(name, func(p place, _ *s3test.Server) { test(p) })
	}
	for name, test := range underFaults {
		run(name, test)
	}
}

func TestAFileThatChangesWhileItIsReadIsAnError(t *testing.T) {
	for _, size := range []int64{50, 100, 200} {
		p := place{t, storage.New(storage.Config{}), t.TempDir()}
		r, err := p.Open(t.Context(), p.put("file", noise(100)), 0, storage.ToEnd)
		p.must(err)
		p.must(errors.Join(os.Truncate(p.at("file"), size), os.Chtimes(p.at("file"), time.Time{}, time.Unix(1, 0))))
		if got, err := io.ReadAll(r); !errors.Is(err, storage.ErrChanged) {
			t.Errorf("at a size of %d: got %d bytes and %v", size, len(got), err)
		}
		p.must(r.Close())
	}
}

func TestWhatIsNoFileIsNotReadAsAnEmptyOne(t *testing.T) {
	p := place{t, storage.New(storage.Config{}), t.TempDir()}
	p.must(errors.Join(syscall.Mkfifo(p.at("pipe"), 0o600), os.Symlink("nowhere", p.at("link")), os.Mkdir(p.at("folder"), 0o700)))
	matches, err := p.Glob(t.Context(), p.at("*"))
	if err != nil || len(matches) != 3 {
		t.Fatal(matches, err)
	}
	for _, match := range matches {
		if _, err := p.read(match, 0, storage.ToEnd); err == nil {
			t.Errorf("%s was read", match.Name())
		}
	}
}

func TestABadPathIsRefusedWithItsCause(t *testing.T) {
	for path, want := range map[string]string{
		"":                 "empty",
		"hdfs://host/file": "hdfs:// is not supported",
		"s3a://bucket/key": "s3://BUCKET/KEY",
		"s3://":            "no bucket's name",
		"s3://b*/key":      "no bucket's name",
		"s3://bucket/../x": `".."`,
		"s3://bucket/\xff": "UTF-8",
		"s3://bucket/key":  "set AWS_ENDPOINT_URL",
	} {
		if _, err := storage.New(storage.Config{}).Stat(context.Background(), path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", path, err, want)
		}
	}
}

func TestPartsStayWithinS3sLimitsAndATasksMemory(t *testing.T) {
	var total int64
	for before := range storage.MaxParts {
		size := storage.PartBytes(before)
		if total += int64(size); size < 5<<20 || size > 64<<20 {
			t.Fatalf("part %d has %d bytes", before+1, size)
		}
	}
	if total>>30 != 292 {
		t.Errorf("the largest object has %d GiB", total>>30)
	}
}
