package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var packedAt = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

// A member is an entry of an archive that a test builds. Its text is a file's content or a link's target.
type member struct {
	flag byte
	name string
	mode int64
	text string
}

func file(name, text string) member       { return member{tar.TypeReg, name, 0o644, text} }
func folder(name string) member           { return member{tar.TypeDir, name + "/", 0o755, ""} }
func symlink(name, target string) member  { return member{tar.TypeSymlink, name, 0o777, target} }
func hardLink(name, target string) member { return member{tar.TypeLink, name, 0o644, target} }

func (m member) withMode(mode int64) member { m.mode = mode; return m }

func (m member) header() *tar.Header {
	h := &tar.Header{Typeflag: m.flag, Name: m.name, Mode: m.mode, ModTime: packedAt, Linkname: m.text}
	if m.flag == tar.TypeReg {
		h.Linkname, h.Size = "", int64(len(m.text))
	}
	return h
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func tarOf(members ...member) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, m := range members {
		must(w.WriteHeader(m.header()))
		if m.flag == tar.TypeReg {
			get(w.Write([]byte(m.text)))
		}
	}
	must(w.Close())
	return b.Bytes()
}

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	get(w.Write(data))
	must(w.Close())
	return b.Bytes()
}

func tgzOf(members ...member) []byte { return gzipped(tarOf(members...)) }

func zipOf(members ...member) []byte {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, m := range members {
		h := &zip.FileHeader{Name: m.name, Modified: packedAt, Method: zip.Deflate}
		h.SetMode(m.header().FileInfo().Mode())
		get(get(w.CreateHeader(h)).Write([]byte(m.text)))
	}
	must(w.Close())
	return b.Bytes()
}

var formats = map[string]func(...member) []byte{"tar": tarOf, "tar.gz": tgzOf, "zip": zipOf}

// saved writes data to a file whose name says nothing of its format.
func saved(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "upload")
	must(os.WriteFile(path, data, 0o600))
	return path
}

// listing describes everything below dir, by name.
func listing(dir string) map[string]string {
	all := map[string]string{}
	must(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name := get(filepath.Rel(dir, path))
		switch {
		case err != nil || name == ".":
		case info.IsDir():
			all[name] = info.Mode().String()
		case info.Mode().IsRegular():
			all[name] = fmt.Sprintf("%v %s", info.Mode(), get(os.ReadFile(path)))
		default:
			all[name] = "-> " + get(os.Readlink(path))
		}
		return err
	}))
	return all
}

func wantListing(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, listing(dir)); diff != "" {
		t.Errorf("content of the folder (-want +got):\n%s", diff)
	}
}
