//go:build system

package bench_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestABenchmarkThatFailsKeepsOnlyTheLogs(t *testing.T) {
	t.Parallel()
	temp, path := newTemp(t), t.TempDir()
	rig.OK(t, os.Symlink(rig.Must(exec.LookPath("false")), filepath.Join(path, "true")))
	bench := rig.Launch(t, "", []string{"TMPDIR=" + temp, "PATH=" + path}, rig.Binary, "bench", "latency").Exits(1, "run a first job")
	left := rig.Must(filepath.Glob(filepath.Join(temp, "*")))
	if len(left) != 1 {
		t.Fatalf("the benchmark left %q, want one folder", left)
	}
	bench.Exits(1, "the daemons' logs are kept in "+left[0])
	if len(rig.Must(os.ReadFile(filepath.Join(left[0], "plyard", "rm-1.log")))) == 0 {
		t.Error("the log of rm-1 is empty")
	}
	rig.OK(t, os.RemoveAll(left[0]))
	wantNothingLeft(t, temp)
}
