package archive_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/rpc/archive"
)

func names(data []byte) string {
	var all []string
	for r := tar.NewReader(bytes.NewReader(data)); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(all, " ")
		}
		all = append(all, get(h, err).Name)
	}
}

func TestGlobsChooseResultFiles(t *testing.T) {
	outside := unpacked(t, tarOf(file("private.csv", "")))
	dir := unpacked(t, tarOf(
		file("a.csv", ""), file(".b.csv", ""), file("c[1].txt", ""), file("logs/x.log", ""),
		file("out/d.csv", ""), file("out/deep/e.csv", ""), folder("out/empty"),
		symlink("inner", "out"), symlink("outer", outside),
	))
	must(syscall.Mkfifo(dir+"/out/pipe.csv", 0o600))

	for _, c := range []struct {
		globs, want string
		count       int
	}{
		{"*.csv", ".b.csv a.csv", 2},
		{"**/*.csv", ".b.csv a.csv out/ out/d.csv out/deep/ out/deep/e.csv", 4},
		{"./out/", "out/ out/d.csv out/deep/ out/deep/e.csv out/empty/", 2},
		{"out/**/e.* */deep", "out/ out/deep/ out/deep/e.csv", 1},
		{"c[1].txt", "c[1].txt", 1},
		{"inner outer", "inner outer", 2},
		{"inner/* outer/* outer/private.csv out/pipe.csv missing", "", 0},
		{strings.Repeat("**/", 100) + "x.log", "logs/ logs/x.log", 1},
	} {
		var b bytes.Buffer
		count, err := archive.Pack(&b, dir, strings.Fields(c.globs), archive.Limits{})
		if got := names(b.Bytes()); err != nil || got != c.want || count != c.count {
			t.Errorf("%.40s: got %q, %d, %v; want %q, %d", c.globs, got, count, err, c.want, c.count)
		}
	}
}

func TestPackedFilesUnpackUnderTheSameLimits(t *testing.T) {
	dir := unpacked(t, tarOf(file(`d/é "$x"`, "12345").withMode(0o750), symlink("d/link", "/nowhere")))
	limits := archive.Limits{MaxBytes: 5, MaxEntries: 3}
	var b bytes.Buffer
	get(archive.Pack(&b, dir, []string{"."}, limits))
	back := t.TempDir()
	must(archive.Unpack(t.Context(), saved(t, b.Bytes()), back, limits))
	wantListing(t, back, listing(dir))

	for _, less := range []archive.Limits{{MaxBytes: 4}, {MaxEntries: 2}} {
		if _, err := archive.Pack(io.Discard, dir, []string{"d/*"}, less); !errors.Is(err, archive.ErrTooLarge) || !strings.Contains(err.Error(), "d/é") {
			t.Errorf("%+v: got %v, want ErrTooLarge with the file's name", less, err)
		}
	}
}

// A writerFunc lets a test act in the middle of a Pack.
type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestFileThatShrinksWhilePackedIsAnError(t *testing.T) {
	dir := unpacked(t, tarOf(file("a", "12345")))
	_, err := archive.Pack(writerFunc(func() { must(os.Truncate(dir+"/a", 1)) }), dir, []string{"a"}, archive.Limits{})
	if err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v, want to hear that the file changed", err)
	}
}

func TestBadGlobsAreRefused(t *testing.T) {
	for glob, why := range map[string]string{"": "empty", "/a": "absolute", "../*": "escape", "a/../../b": "escape", "a/x[": "malformed", `a\`: "malformed"} {
		if err := archive.CheckGlob(glob); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%q: got %v, want %q", glob, err, why)
		}
		if _, err := archive.Pack(io.Discard, t.TempDir(), []string{glob}, archive.Limits{}); err == nil {
			t.Errorf("Pack accepts %q", glob)
		}
	}
}
