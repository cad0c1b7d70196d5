package blobs_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rpc/storage"
)

const authority = "0123456789abcdef0123456789abcdef"

func TestTheFirstFormatOfASharedStoreIsRead(t *testing.T) {
	store := blobs.NewShared(storage.New(storage.Config{}), filepath.Join("testdata", "shared-v1"), authority)
	if err := store.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	var text []byte
	for name, err := range store.Names(t.Context(), 1700000000) {
		r, openErr := store.Open(t.Context(), name, 6, 0)
		if err != nil || openErr != nil || name.Since != 42 {
			t.Fatal(name, err, openErr)
		}
		text, _ = io.ReadAll(r)
		r.Close()
	}
	if string(text) != "hello\n" {
		t.Errorf("got %q", text)
	}
}

func TestASharedStoreOfALaterFormatIsNeitherUsedNorClaimed(t *testing.T) {
	place := t.TempDir()
	store := blobs.NewShared(storage.New(storage.Config{}), place, authority)
	if err := errors.Join(store.Claim(t.Context()), os.WriteFile(filepath.Join(place, authority[:16], "format"), []byte("plyard-shared-files 2\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{store.Claim(t.Context()), store.Check(t.Context())} {
		if !errors.Is(err, blobs.ErrNotTheStore) {
			t.Errorf("got %v", err)
		}
	}
}
