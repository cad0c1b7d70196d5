package datadir

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAFolderIsMeasuredAsDuDoes(t *testing.T) {
	const mib = 1 << 20
	folder, elsewhere, data := Folder(filepath.Join(t.TempDir(), "c")), filepath.Join(t.TempDir(), "big"), make([]byte, 8*mib)
	rand.Read(data)
	in := func(name string) string { return filepath.Join(folder.Work(), name) }
	if err := errors.Join(
		folder.Make(), os.WriteFile(elsewhere, data, 0o600), os.Symlink(elsewhere, in("link")), os.Symlink(filepath.Dir(elsewhere), in("tree")),
		os.WriteFile(in("a"), data[:2*mib], 0o600), os.Link(in("a"), in("b")),
		os.WriteFile(in("hole"), nil, 0o600), os.Truncate(in("hole"), 100*mib),
		os.WriteFile(filepath.Join(folder.Temp(), "c"), data[:2*mib], 0o600), os.WriteFile(folder.Stdout(), data, 0o600),
	); err != nil {
		t.Fatal(err)
	}
	if !folder.Exceeds(3*mib) || folder.Exceeds(5*mib) {
		t.Error("the folder is not found to take 4 MiB")
	}
}
