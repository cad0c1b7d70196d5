package shim

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
)

// Package runner tests the shim as a NodeManager uses it. What is here needs a careless caller.

func TestMain(m *testing.M) {
	testtask.Main()
	if len(os.Args) > 1 && os.Args[1] == "shim" {
		os.Exit(Main(os.Args[2:]))
	}
	os.Exit(m.Run())
}

func newPlan(t *testing.T, steps ...string) Plan {
	dir := t.TempDir()
	return Plan{
		Folder: Folder(filepath.Join(t.TempDir(), "container")), Argv: testtask.Argv(steps...), WorkDir: dir,
		Stdout: filepath.Join(dir, "stdout"), Stderr: filepath.Join(dir, "stderr"),
	}
}

func newSpare(t *testing.T) *Spare {
	s, err := NewSpare([]string{testtask.Argv()[0], "shim"}, t.TempDir(), nil)
	testtask.Check(t, err)
	return s
}

func wantOneRun(t *testing.T, plan Plan, shim *Process) {
	t.Helper()
	testtask.Check(t, shim.Wait(t.Context()))
	shim.Dismiss()
	starts := testtask.Notes(filepath.Join(plan.WorkDir, "starts"))
	if exit, err := plan.Folder.Exit(); err != nil || exit == nil || exit.Code != 7 || len(starts) != 1 {
		t.Errorf("the record says %+v, %v after %d starts, want code 7 after one", exit, err, len(starts))
	}
}

func TestASecondShimRunsNothing(t *testing.T) {
	plan := newPlan(t, "note starts", "await end", "exit 7")
	first, err := newSpare(t).Launch(plan)
	testtask.Check(t, err)
	if _, err := newSpare(t).Launch(plan); err == nil || !plan.Folder.Busy() {
		t.Error("a second shim was launched beside the first")
	}
	testtask.Check(t, os.WriteFile(filepath.Join(plan.WorkDir, "end"), nil, 0o600))
	wantOneRun(t, plan, first)
	if _, err := newSpare(t).Launch(plan); err == nil {
		t.Error("a second shim was launched after the first")
	}
}

// Its maker's death looks to a spare like the closing of its cue.
func TestASpareWhoseMakerDiesGoesAheadOnlyIfItHasTheFolder(t *testing.T) {
	plan, s := newPlan(t, "note starts", "exit 7"), newSpare(t)
	testtask.Check(t, errors.Join(writePlan(s.plan, plan), s.cue.Close()))
	if state, err := s.shim.process.Wait(); err != nil || state.Success() || s.folder.Busy() || !strings.Contains(s.folder.Complaint(), "never given") {
		t.Errorf("it ended with %v, %v and said %q", state, err, s.folder.Complaint())
	}

	s = newSpare(t)
	testtask.Check(t, errors.Join(writePlan(s.plan, plan), os.Rename(string(s.folder), string(plan.Folder)), s.cue.Close()))
	wantOneRun(t, plan, s.shim)
}

func TestAShimReplacesAStarterThatDiedWhileItWaited(t *testing.T) {
	plan, s := newPlan(t, "note starts", "exit 7"), newSpare(t)
	var waiting proc.ID
	testtask.Check(t, proc.Until(t.Context(), func() bool {
		all, _ := proc.All()
		i := slices.IndexFunc(all, func(p proc.Info) bool { return p.Parent == s.shim.id.PID && p.Session == p.PID })
		if i >= 0 {
			waiting = all[i].ID
		}
		return i >= 0
	}))
	testtask.Check(t, errors.Join(waiting.Signal(syscall.SIGKILL), waiting.Wait(t.Context())))
	shim, err := s.Launch(plan)
	testtask.Check(t, err)
	wantOneRun(t, plan, shim)
}

func TestMainRefusesToBeRunByHand(t *testing.T) {
	if got := Main(nil); got != 2 {
		t.Errorf("Main = %d, want 2", got)
	}
}

func TestAShimThatEndsBeforeItHasItsKitIsQuoted(t *testing.T) {
	s := &Spare{}
	defer s.Dismiss()
	k, err := s.pack(t.TempDir())
	testtask.Check(t, err)
	s.shim, err = startProcess([]string{testtask.Argv()[0], "shim", "stray"}, k.log)
	testtask.Check(t, err)
	testtask.Check(t, s.Wait(t.Context()))
	if err := s.send(k); err == nil || !strings.Contains(err.Error(), "not by hand") {
		t.Errorf("send = %v, want the shim's complaint in it", err)
	}
}
