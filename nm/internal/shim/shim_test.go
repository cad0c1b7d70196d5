package shim

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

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

func TestASecondShimRunsNothing(t *testing.T) {
	dir := t.TempDir()
	argv := testtask.Argv("note starts", "await end", "exit 7")
	plan := Plan{
		Command: []string{argv[0], "shim"}, Folder: Folder(t.TempDir()), Argv: argv, WorkDir: dir,
		Stdout: filepath.Join(dir, "stdout"), Stderr: filepath.Join(dir, "stderr"),
	}
	first, err := Launch(plan)
	testtask.Check(t, err)
	if _, err := Launch(plan); err == nil || !plan.Folder.Busy() {
		t.Error("a second shim was launched beside the first")
	}
	testtask.Check(t, os.WriteFile(filepath.Join(dir, "end"), nil, 0o600))
	_, err = first.Wait()
	testtask.Check(t, err)

	second, err := Launch(plan)
	testtask.Check(t, err)
	state, err := second.Wait()
	testtask.Check(t, err)

	if complaint := plan.Folder.Complaint(); state.Success() || !strings.Contains(complaint, "claim the start") {
		t.Errorf("the second shim ended with %v and said %q", state, complaint)
	}
	if starts := testtask.Notes(filepath.Join(dir, "starts")); len(starts) != 1 {
		t.Errorf("the task started %d times", len(starts))
	}
	if exit, err := plan.Folder.Exit(); err != nil || exit.Code != 7 {
		t.Errorf("the record says %+v, %v, want the first run's code 7", exit, err)
	}
}

func TestMainRefusesToBeRunByHand(t *testing.T) {
	if got := Main(nil); got != 2 {
		t.Errorf("Main = %d, want 2", got)
	}
}
