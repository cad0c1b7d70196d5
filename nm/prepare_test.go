package nm

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/nm/hadoop/fetcher"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/internal/filecache"
	"github.com/plyard/plyard/rpc/ids"
)

func TestAReaderThatDiesIsTheNodesFaultAndOneThatRefusesIsTheFiles(t *testing.T) {
	cache, err := filecache.Open(filecache.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	for script, want := range map[string]bool{"#!/bin/sh\nprintf {; kill -KILL $$": false, "no program": false, "#!/bin/sh\nexit 1": true} {
		reader, url := fetcher.Reader{Program: filepath.Join(t.TempDir(), "reader")}, &hd.Url{Path: "/file"}
		if err := os.WriteFile(reader.Program, []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
		_, lookErr := reader.Look(t.Context(), []*hd.Url{url})
		_, fetchErr := cache.Obtain(t.Context(), "holder", filecache.Resource{Key: ids.Digest(strings.Repeat("0", 64)), Name: "file", Size: 2},
			func(ctx context.Context) (io.ReadCloser, error) { return reader.Open(ctx, url, fetcher.File{}) })
		for _, err := range []error{lookErr, fetchErr} {
			if err == nil || isFilesFault(err) != want || cache.Bytes() > 0 {
				t.Errorf("%q gives %v, and leaves %d bytes", script, err, cache.Bytes())
			}
		}
	}
}
