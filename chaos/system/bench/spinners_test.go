//go:build system

package bench_test

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/chaos/bench/probe"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// It is not parallel, since it takes the whole machine.
func TestEachSpinnerHasItsOwnSessionAndEndsWithAKilledBenchmark(t *testing.T) {
	temp := newTemp(t)
	bench := rig.Launch(t, "", []string{"TMPDIR=" + temp}, rig.Binary, "bench", "stress")
	t.Cleanup(func() {
		for _, dir := range rig.Must(filepath.Glob(filepath.Join(temp, "*", "plyard"))) {
			rig.OK(t, rig.Must(local.Open(dir)).Down(true))
		}
	})
	var spinners []*process.Process
	rig.Eventually(t, "every spinner runs", func() bool {
		children, _ := (&process.Process{Pid: int32(bench.PID())}).Children() // At first it has none.
		spinners = slices.DeleteFunc(children, isNoSpinner)
		return len(spinners) == 4*runtime.NumCPU()
	})
	for _, p := range spinners {
		if session := rig.Must(unix.Getsid(int(p.Pid))); session != int(p.Pid) {
			t.Errorf("the spinner %d is in the session of %d", p.Pid, session)
		}
	}
	// Its "plyard run" would wait for the cluster for good. Frozen, the benchmark starts no other.
	bench.Signal(syscall.SIGSTOP)
	frozen := &process.Process{Pid: int32(bench.PID())}
	rig.Eventually(t, "the benchmark is frozen", func() bool { return slices.Contains(rig.Must(frozen.Status()), process.Stop) })
	for _, child := range rig.Must(frozen.Children()) {
		if line, _ := child.Cmdline(); strings.HasSuffix(line, " -- true") {
			_ = child.Kill() // It may have ended.
		}
	}
	bench.Signal(syscall.SIGKILL)
	rig.Eventually(t, "no spinner runs", func() bool {
		spinners = slices.DeleteFunc(spinners, isNoSpinner)
		return len(spinners) == 0
	})
}

func isNoSpinner(p *process.Process) bool {
	line, _ := p.Cmdline() // It is empty for a process that has ended.
	return !strings.HasSuffix(line, " "+probe.SpinCommand)
}
