package planted

import (
	"bytes"
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"testing"
)

// A bug replaces one piece of text in one file.
type bug struct {
	name     string
	like     string // a real bug of its kind, if one is known
	file     string // from the module's root
	old, new string
	by       catcher
}

// A catcher is a plyard command that must fail with a bug planted, and print some words.
type catcher struct {
	args  []string
	words string
}

// simulation stops at the first violation, so the many seeds cost time only if the bug gets away.
func simulation(check string) catcher {
	return catcher{[]string{"chaos", "simulate", "--seeds", "3000"}, fmt.Sprintf("breaks the check %q", check)}
}

var root = filepath.Join("..", "..")

// plant returns the bug's file with the bug in it.
func (b bug) plant(t *testing.T) []byte {
	t.Helper()
	source, err := os.ReadFile(filepath.Join(root, b.file))
	if err != nil {
		t.Fatal(err)
	}
	if count := bytes.Count(source, []byte(b.old)); count != 1 {
		t.Fatalf("%s has %q %d times, not once: plant the bug in the code as it is now", b.file, b.old, count)
	}
	return bytes.Replace(source, []byte(b.old), []byte(b.new), 1)
}

func TestEveryBugFitsTheSource(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			if _, err := format.Source(b.plant(t)); err != nil {
				t.Errorf("%s no longer parses: %v", b.file, err)
			}
		})
	}
}
