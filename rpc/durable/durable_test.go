package durable_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/plyard/plyard/rpc/durable"
)

func TestOnlyWritingReplacesAFileAndItsMode(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "key")
	holds := func(want string) os.FileInfo {
		t.Helper()
		got, err := os.ReadFile(path)
		info, statErr := os.Stat(path)
		entries, listErr := os.ReadDir(dir)
		if err = errors.Join(err, statErr, listErr); err != nil || string(got) != want || len(entries) != 1 {
			t.Fatalf("got %q among %v, with %v; want %q alone", got, entries, err, want)
		}
		return info
	}

	if err := errors.Join(durable.CreateFile(path, []byte("first"), 0o600), os.Chmod(path, 0o644)); err != nil {
		t.Fatal(err)
	}
	if err := durable.CreateFile(path, []byte("second"), 0o600); !errors.Is(err, os.ErrExist) {
		t.Errorf("creating it again gave %v", err)
	}
	holds("first")

	if err := durable.WriteFile(path, []byte("third"), 0o600); err != nil {
		t.Fatal(err)
	}
	if mode := holds("third").Mode(); mode != 0o600 {
		t.Errorf("its mode is %s, which lets others read it", mode)
	}
}
