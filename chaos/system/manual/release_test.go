//go:build system

// Package manual_test uses Plyard as a newcomer does: an ordinary user unpacks a release's archive,
// outside the checkout, and types what the manual shows.
package manual_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

const checkout = "../../.."

// dist builds the archive for this machine, and returns its path.
func dist(t *testing.T) string {
	dir := t.TempDir()
	// Not under the rig's patience: with an empty cache this compiles everything.
	build := exec.CommandContext(t.Context(), "make", "-C", checkout, "dist", "DIST="+dir, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("make dist: %v\n%s", err, said)
	}
	verdict := rig.Launch(t, dir, nil, "sha256sum", "--check", "SHA256SUMS").Succeeds()
	return filepath.Join(dir, strings.TrimSuffix(verdict, ": OK\n"))
}

func TestARelease(t *testing.T) {
	archive := dist(t)
	t.Run("is whole", func(t *testing.T) { checkContents(t, newReader(t, archive)) })
	for _, p := range pages(t) {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			p.follow(t, newReader(t, archive))
		})
	}
}

func checkContents(t *testing.T, r *reader) {
	program := rig.Must(elf.Open(filepath.Join(r.folder, "plyard")))
	defer program.Close()
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the program is not static")
	}

	head, _ := exec.Command("git", "-C", checkout, "rev-parse", "HEAD").Output() // Outside git there is none to report.
	version := rig.JSON[struct{ Commit string }](r.types(t, "plyard version -o json"))
	if want := strings.TrimSpace(string(head)); version.Commit != want {
		t.Errorf("the program reports the commit %q, want %q", version.Commit, want)
	}

	r.types(t, "source completions/plyard.bash; complete -p plyard; test -s completions/_plyard -a -s completions/plyard.fish").Succeeds()
	if notices := rig.Must(os.ReadFile(filepath.Join(r.folder, "THIRD-PARTY.txt"))); !strings.Contains(string(notices), "hashicorp/raft: LICENSE") {
		t.Error("the libraries' licences are missing")
	}
}
