package nm

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestHandedOutputsAreMergedWithoutFollowingALinkOrReplacingAFile(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	err := errors.Join(
		os.CopyFS(dir, fstest.MapFS{"private/key": {}, "first/a": {}, "second/b/c": {}, "third/a": {}, "target/kept": {}}),
		os.Symlink(at("private"), at("link")),
		moveEntries(at("first"), at("target")),
		moveEntries(at("second"), at("target")),
	)
	if err != nil {
		t.Fatal(err)
	}
	for _, from := range []string{"link", "third", "missing"} {
		if err := moveEntries(at(from), at("target")); !errors.Is(err, errHandover) {
			t.Errorf("%s: got %v", from, err)
		}
	}
	for _, name := range []string{"private/key", "third/a", "target/a", "target/b/c", "target/kept"} {
		if _, err := os.Stat(at(name)); err != nil {
			t.Error(err)
		}
	}
}
