//go:build system

// Package drills_test runs "plyard chaos" as an operator does.
package drills_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// An outcome is what scripts read of a drill.
type outcome struct {
	Passed             bool
	Faults, Operations int
	Checks             []struct {
		Evidence   string
		Violations []string
	}
	Injected             []struct{ Kind string }
	Skipped              []struct{ Fault, Reason string }
	Report, Kept, Repeat string
}

func (o outcome) injected(kind string) bool {
	return slices.ContainsFunc(o.Injected, func(f struct{ Kind string }) bool { return f.Kind == kind })
}

// An operator has a temporary folder of their own, to see what a drill leaves there.
type operator struct {
	t       *testing.T
	dir     string
	program []string
}

func newOperator(t *testing.T) operator {
	t.Parallel()
	o := operator{t, rig.Must(os.MkdirTemp("", "plyard-operator-")), []string{rig.Binary}} //nolint:usetesting // t.TempDir is closed to other users.
	t.Cleanup(func() { rig.OK(t, os.RemoveAll(o.dir)) })
	return o
}

func (o operator) chaos(args ...string) *rig.Command {
	run := rig.Launch(o.t, o.dir, []string{"TMPDIR=" + o.dir}, o.program[0], slices.Concat(o.program[1:], []string{"chaos"}, args)...)
	o.t.Cleanup(func() { // The rig would kill it, and leave its cluster.
		if !run.Ended() {
			run.Signal(syscall.SIGINT)
			run.Status()
		}
	})
	return run
}

func (o operator) write(name, text string) string {
	rig.OK(o.t, os.WriteFile(filepath.Join(o.dir, name), []byte(text), 0o644))
	return name
}

// passes runs a drill, which must pass and leave nothing but its report.
func (o operator) passes(args ...string) outcome {
	o.t.Helper()
	result := o.outcome(o.chaos(append(args, "-o", "json", "--report", "report.html")...), 0)
	o.leftNothing()
	if page := string(rig.Must(os.ReadFile(filepath.Join(o.dir, "report.html")))); !result.Passed || !strings.Contains(page, ">passed<") {
		o.t.Fatalf("the drill returned 0 with %+v", result)
	}
	return result
}

func (o operator) outcome(run *rig.Command, status int) (result outcome) {
	o.t.Helper()
	rig.OK(o.t, json.Unmarshal([]byte(run.Exits(status).Stdout()), &result))
	return result
}

func (o operator) leftNothing() {
	o.t.Helper()
	if left := rig.Must(filepath.Glob(filepath.Join(o.dir, "plyard-drill-*"))); len(left) > 0 {
		o.t.Errorf("the drill has left %q", left)
	}
	o.leftNothingRunning()
}

func (o operator) leftNothingRunning() {
	o.t.Helper()
	for _, p := range rig.Must(process.Processes()) {
		if line, _ := p.Cmdline(); strings.Contains(line, o.dir+"/plyard-drill-") {
			o.t.Errorf("process %d outlives the drill: %s", p.Pid, line)
		}
	}
	if mounts, _ := os.ReadFile("/proc/mounts"); strings.Contains(string(mounts), o.dir) {
		o.t.Errorf("the drill has left a disk mounted:\n%s", mounts)
	}
}

func (o operator) awaitNews(run *rig.Command, news string) {
	o.t.Helper()
	rig.Eventually(o.t, "the drill tells of "+news, func() bool { return strings.Contains(run.Stderr(), news) || run.Ended() })
}
