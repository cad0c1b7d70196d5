//go:build planted

package planted

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryBugIsCaught(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			mutant := exec.CommandContext(t.Context(), b.build(t), b.by.args...)
			mutant.Env = append(os.Environ(), "TMPDIR="+t.TempDir()) // A drill that fails keeps its folder.
			output, err := mutant.CombinedOutput()
			if mutant.ProcessState.ExitCode() != 1 || !bytes.Contains(output, []byte(b.by.words)) {
				t.Fatalf("plyard %s should fail and say %s, and ends with %v:\n%s", strings.Join(b.by.args, " "), b.by.words, err, output)
			}
			for line := range strings.Lines(string(output)) {
				if strings.Contains("\n"+line, b.by.words) {
					t.Logf("%.300s %s", strings.TrimSpace(line), b.like)
					break
				}
			}
		})
	}
}

// build returns the path of a plyard that has the bug.
func (b bug) build(t *testing.T) string {
	dir := t.TempDir()
	source, overlay, binary := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "plyard")
	// The go command takes a relative path from its working folder.
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {b.file: source}})
	if err := errors.Join(err, os.WriteFile(source, b.plant(t), 0o600), os.WriteFile(overlay, replace, 0o600)); err != nil {
		t.Fatal(err)
	}
	build := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-ldflags=-s -w", "-o", binary, "./cmd/plyard")
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}
