//go:build system

package bench_test

import (
	"bufio"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestAnInterruptedBenchmarkLeavesNothing(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) { // Under nohup, the benchmark would inherit that.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP} {
		t.Run(signal.String(), func(t *testing.T) {
			temp := newTemp(t)
			bench := exec.CommandContext(t.Context(), rig.Binary, "bench", "latency", "--trials=1000", "--srun=")
			bench.Env = append(os.Environ(), "TMPDIR="+temp)
			notices := rig.Must(bench.StderrPipe())
			rig.OK(t, bench.Start())
			lines := bufio.NewScanner(notices)
			await := func(text string) {
				for !strings.Contains(lines.Text(), text) {
					if !lines.Scan() {
						t.Fatalf("the benchmark ended with %v, and never said %q", bench.Wait(), text)
					}
				}
			}

			await("round 1 of")
			if signal == syscall.SIGHUP { // Its reader goes with the terminal.
				notices.Close()
			}
			rig.OK(t, bench.Process.Signal(signal))
			if signal == syscall.SIGINT { // Its user is impatient.
				await("cleaning up")
				rig.OK(t, bench.Process.Signal(signal))
			}
			_ = bench.Wait() // Its state tells.

			// A second interrupt that comes after the cleaning up ends it by itself.
			end := bench.ProcessState.Sys().(syscall.WaitStatus)
			if end.ExitStatus() != 128+int(signal) && end.Signal() != syscall.SIGINT {
				t.Errorf("it ended with %s, want the status %d", bench.ProcessState, 128+int(signal))
			}
			wantNothingLeft(t, temp)
		})
	}
}
