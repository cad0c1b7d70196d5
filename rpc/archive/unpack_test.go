package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/archive"
)

func unpacked(t *testing.T, data []byte) string {
	t.Helper()
	path, dir := saved(t, data), filepath.Join(t.TempDir(), "new")
	if err := errors.Join(archive.Check(t.Context(), path, archive.Limits{}), archive.Unpack(t.Context(), path, dir, archive.Limits{})); err != nil {
		t.Fatal(err)
	}
	return dir
}

// wantRefusal checks that Check and Unpack both blame the archive, in the same words.
func wantRefusal(t *testing.T, data []byte, limits archive.Limits, words ...string) {
	t.Helper()
	path := saved(t, data)
	checked := archive.Check(t.Context(), path, limits)
	err := archive.Unpack(t.Context(), path, t.TempDir(), limits)
	if !errors.Is(err, archive.ErrInvalid) || fmt.Sprint(checked) != err.Error() {
		t.Fatalf("Unpack: %v\nCheck: %v\nwant the same ErrInvalid from both", err, checked)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

func TestVirtualEnvironmentArrivesAsPacked(t *testing.T) {
	for name, build := range formats {
		t.Run(name, func(t *testing.T) {
			dir := unpacked(t, build(
				folder("."),
				folder("./bin").withMode(0o750),
				symlink("./bin/python", "/usr/bin/python3"),
				file("./bin/tool", "run").withMode(0o6755),
				symlink("lib64", "lib"),
				folder("lib").withMode(0o555),
				file(`lib/a "b" $c 'é日本'\.py`, "x").withMode(0o400),
				file("implied/empty", ""),
			))
			wantListing(t, dir, map[string]string{
				"bin":                    "drwxr-x---",
				"bin/python":             "-> /usr/bin/python3",
				"bin/tool":               "-rwxr-xr-x run",
				"lib64":                  "-> lib",
				"lib":                    "drwxr-xr-x",
				`lib/a "b" $c 'é日本'\.py`: "-r-------- x",
				"implied":                "drwxr-xr-x",
				"implied/empty":          "-rw-r--r-- ",
			})
			for _, name := range []string{"bin", "bin/tool", "lib"} {
				if got := get(os.Stat(filepath.Join(dir, name))).ModTime(); !got.Equal(packedAt) {
					t.Errorf("%s was modified at %v, want %v", name, got, packedAt)
				}
			}
			if err := os.RemoveAll(dir); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestHardLinksShareAFileUntilOneIsReplaced(t *testing.T) {
	dir := unpacked(t, tarOf(
		file("a", "old"), hardLink("a", "a"), hardLink("b", "./a"), hardLink("c", "b"), file("a", "new"),
		symlink("s", "b"), hardLink("t", "s"), file("s", "no longer a link"),
	))
	wantListing(t, dir, map[string]string{
		"a": "-rw-r--r-- new", "b": "-rw-r--r-- old", "c": "-rw-r--r-- old",
		"s": "-rw-r--r-- no longer a link", "t": "-> b",
	})
	if !os.SameFile(get(os.Stat(dir+"/b")), get(os.Stat(dir+"/c"))) {
		t.Error("b and c are separate files")
	}
}

func TestArchivesFromOtherTools(t *testing.T) {
	var windows, git bytes.Buffer
	zw := zip.NewWriter(&windows)
	get(zw.Create(`lib\`))
	get(get(zw.Create(`lib\a`)).Write([]byte("x")))
	must(zw.Close())
	tw := tar.NewWriter(&git)
	must(tw.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "a commit"}}))
	must(tw.Flush())

	for name, data := range map[string][]byte{
		"zip from Windows": windows.Bytes(),
		"executable jar":   slices.Concat([]byte("#!/bin/sh\nexec java -jar $0\n"), zipOf(file("lib/a", "x"))),
		"git archive":      slices.Concat(git.Bytes(), tarOf(file("lib/a", "x"))),
		"padded tar.gz":    slices.Concat(tgzOf(file("lib/a", "x")), make([]byte, 1000)),
	} {
		t.Run(name, func(t *testing.T) {
			wantListing(t, unpacked(t, data), map[string]string{"lib": "drwxr-xr-x", "lib/a": "-rw-r--r-- x"})
		})
	}
}

func TestBadEntriesAreRefusedByName(t *testing.T) {
	outside := t.TempDir()
	for why, members := range map[string][]member{
		"escape":                {file("a/../../x", "")},
		"absolute":              {file(outside+"/x", "")},
		"symbolic link \"out\"": {symlink("out", outside), file("out/x", "")},
		"symbolic link \"in\"":  {folder("d"), symlink("in", "d"), file("in/x", "")},
		"device":                {{flag: tar.TypeChar, name: "tty"}},
		"FIFO":                  {{flag: tar.TypeFifo, name: "pipe"}},
		"made that a file":      {file("a", ""), file("a/b", "")},
		"folder of the same":    {file("a/b", ""), symlink("a", outside)},
		"needs a target":        {symlink("a", "")},
		"128 levels":            {file(strings.Repeat("d/", 128)+"x", "")},
		"255 bytes":             {file(strings.Repeat("n", 256), "")},
	} {
		for format, build := range formats {
			t.Run(why+" in "+format, func(t *testing.T) {
				wantRefusal(t, build(members...), archive.Limits{}, why, fmt.Sprintf("%.200q", members[len(members)-1].name))
			})
		}
	}
	for _, target := range []string{"../x", outside + "/x", "missing", "d", "s/x"} {
		wantRefusal(t, tarOf(file("d/x", ""), symlink("s", "d"), hardLink("h", target)), archive.Limits{}, `"h"`, "hard link")
	}
	wantListing(t, outside, map[string]string{})
}

func TestLinksAlreadyInTheFolderAreNotFollowed(t *testing.T) {
	dir := unpacked(t, tarOf(file("d/kept", "old"), symlink("to-file", "d/kept"), symlink("to-folder", "d")))
	must(archive.Unpack(t.Context(), saved(t, tarOf(file("to-file", "new"))), dir, archive.Limits{}))
	err := archive.Unpack(t.Context(), saved(t, tarOf(file("to-folder/kept", "new"))), dir, archive.Limits{})
	if err == nil || errors.Is(err, archive.ErrInvalid) {
		t.Errorf("got %v, want an error that does not blame the archive", err)
	}
	wantListing(t, dir, map[string]string{"d": "drwxr-xr-x", "d/kept": "-rw-r--r-- old", "to-file": "-rw-r--r-- new", "to-folder": "-> d"})
}

func TestLimitsAreExact(t *testing.T) {
	for name, build := range formats {
		t.Run(name, func(t *testing.T) {
			data := build(file("a", "12345"), file("implied/b", "67890"))
			must(archive.Unpack(t.Context(), saved(t, data), t.TempDir(), archive.Limits{MaxBytes: 10, MaxEntries: 3}))
			wantRefusal(t, data, archive.Limits{MaxBytes: 9}, `"implied/b"`, "9 bytes")
			wantRefusal(t, data, archive.Limits{MaxEntries: 2}, `"implied/b"`, "entries, 2")
		})
	}
}

func TestBytesOutsideEntriesAreBoundedToo(t *testing.T) {
	padded := gzipped(slices.Concat(tarOf(file("a", "x")), make([]byte, 8<<20)))
	wantRefusal(t, padded, archive.Limits{MaxBytes: 100, MaxEntries: 1}, "100 bytes")
	hugeIndex := zipOf(slices.Repeat([]member{folder(strings.Repeat("n", 60_000))}, 80)...)
	wantRefusal(t, hugeIndex, archive.Limits{MaxEntries: 10}, "in its index", "entries, 10")
}

func TestOtherFilesAreNotArchives(t *testing.T) {
	for _, data := range [][]byte{nil, []byte("hello"), bytes.Repeat([]byte("text\n"), 500), gzipped([]byte("hello")), gzipped(nil)} {
		wantRefusal(t, data, archive.Limits{}, "not a zip, jar, tar or tar.gz")
	}
}

func TestDamageIsTheArchivesFault(t *testing.T) {
	for _, build := range formats {
		data := build(file("a", strings.Repeat("some text ", 500)))
		wantRefusal(t, data[:len(data)/2], archive.Limits{}, "cut off")
	}
	wrongChecksum := tgzOf(file("a", "x"))
	wrongChecksum[len(wrongChecksum)-6]++
	wantRefusal(t, wrongChecksum, archive.Limits{}, "checksum")

	path := saved(t, nil)
	rapid.Check(t, func(rt *rapid.T) {
		data := formats[rapid.SampledFrom([]string{"tar", "tar.gz", "zip"}).Draw(rt, "format")](file("d/a", "text"), symlink("s", "d"))
		data[rapid.IntRange(0, len(data)-1).Draw(rt, "at")] = rapid.Byte().Draw(rt, "byte")
		must(os.WriteFile(path, data, 0o600))
		if err := archive.Check(t.Context(), path, archive.Limits{}); err != nil && !errors.Is(err, archive.ErrInvalid) {
			rt.Fatalf("the machine is blamed: %v", err)
		}
	})
}

func TestMachineAndCallerAreNotTheArchivesFault(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, build := range formats {
		if err := archive.Check(ended, saved(t, build(file("a", "x"))), archive.Limits{}); !errors.Is(err, context.Canceled) || errors.Is(err, archive.ErrInvalid) {
			t.Errorf("cancelled: got %v", err)
		}
	}
	if err := archive.Check(t.Context(), t.TempDir()+"/missing", archive.Limits{}); !errors.Is(err, os.ErrNotExist) || errors.Is(err, archive.ErrInvalid) {
		t.Errorf("missing: got %v", err)
	}
}

func TestAnyArchiveStaysInsideAndCheckAgrees(t *testing.T) {
	path, base := saved(t, nil), t.TempDir()
	name := rapid.StringMatching(`[ab](/[ab]){0,2}|\.\./a|\./b`)
	members := rapid.SliceOfN(rapid.Custom(func(rt *rapid.T) member {
		n, target := name.Draw(rt, "name"), rapid.OneOf(name, rapid.SampledFrom([]string{"..", ".", base})).Draw(rt, "target")
		return rapid.SampledFrom([]member{file(n, "x"), folder(n).withMode(0), symlink(n, target), hardLink(n, target)}).Draw(rt, "member")
	}), 0, 6)
	rapid.Check(t, func(rt *rapid.T) {
		must(os.WriteFile(path, tarOf(members.Draw(rt, "members")...), 0o600))
		checked := archive.Check(t.Context(), path, archive.Limits{})
		if err := archive.Unpack(t.Context(), path, base+"/in", archive.Limits{}); fmt.Sprint(err) != fmt.Sprint(checked) {
			rt.Fatalf("Unpack: %v\nCheck: %v", err, checked)
		}
		must(os.RemoveAll(base + "/in"))
		if escaped := listing(base); len(escaped) > 0 {
			rt.Fatalf("written outside: %v", escaped)
		}
	})
}
