package record

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type sample struct {
	Text string
	Code int
}

func TestCreateSucceedsOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "claim")
	results := make(chan error)
	for i := range 8 {
		go func() { results <- Create(path, sample{Code: i}) }()
	}
	winners := 0
	for range 8 {
		if err := <-results; err == nil {
			winners++
		} else if !errors.Is(err, os.ErrExist) {
			t.Error(err)
		}
	}
	if left, _ := os.ReadDir(filepath.Dir(path)); winners != 1 || len(left) != 1 {
		t.Errorf("%d calls succeeded and left %v, want one and one file", winners, left)
	}
}

func TestDamageIsNeverHalfLoaded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	rapid.Check(t, func(t *rapid.T) {
		want := sample{rapid.String().Draw(t, "text"), rapid.Int().Draw(t, "code")}
		if err := Write(path, want); err != nil {
			t.Fatal(err)
		}
		if got, err := Read[sample](path); err != nil || *got != want {
			t.Fatalf("read %v, %v, want %v", got, err, want)
		}
		text, _ := os.ReadFile(path)
		if at := rapid.IntRange(0, len(text)-1).Draw(t, "at"); rapid.Bool().Draw(t, "cut") {
			text = text[:at]
		} else {
			text[at] = rapid.Byte().Draw(t, "byte")
		}
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Read[sample](path)
		if err == nil && *got != want || err != nil && !isNamed(err, path) {
			t.Fatalf("read %v, %v from %q", got, err, text)
		}
	})
}

// isNamed allows for damage to the version, which looks like a newer format.
func isNamed(err error, path string) bool {
	return strings.HasPrefix(err.Error(), path+" "+ErrUnreadable.Error()) || strings.HasPrefix(err.Error(), path+" has format ")
}

func TestANewerFormatIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record")
	if err := os.WriteFile(path, []byte(`{"version":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Read[sample](path); err == nil || errors.Is(err, ErrUnreadable) || !strings.Contains(err.Error(), "newer Plyard") {
		t.Errorf("Read = %v, want it to blame a newer Plyard", err)
	}
}
