package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/shim"
)

func TestASpareShimIsReplacedIfItDiesAndWokenIfItIsFrozen(t *testing.T) {
	n := newNode(t, CgroupsOff)
	r, spares := n.open(), filepath.Join(n.config.Dir, sparesDir)
	awaitSpare := func() (waiting proc.ID) {
		check(t, proc.Until(t.Context(), func() bool {
			all, _ := proc.All()
			for _, p := range all {
				if log, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", p.PID)); strings.HasPrefix(log, spares) && p.Parent != os.Getpid() {
					if parent, _ := proc.Lookup(p.Parent); p.Session == p.PID && parent.Parent == os.Getpid() && !parent.Ended {
						waiting = parent.ID // That of the starter.
					}
				}
			}
			return waiting.PID != 0
		}))
		return waiting
	}
	spare := awaitSpare()
	check(t, spare.Signal(syscall.SIGKILL))
	check(t, proc.Until(t.Context(), func() bool { _, err := spare.Info(); return errors.Is(err, proc.ErrGone) }))

	spare = awaitSpare()
	all, err := proc.All()
	check(t, err)
	for _, p := range all {
		if p.ID == spare || p.Parent == spare.PID {
			_ = p.Signal(syscall.SIGSTOP) // One may be the runtime's own probe, and gone.
		}
	}
	j := n.job("exit 7")
	j.expect(j.run(r), Exited, 7, 1)
	awaitSpare()
	check(t, r.Close())
	if left, err := os.ReadDir(spares); err != nil || len(left) > 0 {
		t.Errorf("a closed runner leaves the spares %v, %v", left, err)
	}
}

// startOnVeteran runs jobs until one gets the shim of an earlier one, and leaves that one running.
func (n *node) startOnVeteran(r *Runner) job {
	for seen := map[proc.ID]bool{}; ; {
		j := n.job("await end", "exit 7")
		check(n.t, r.Start(j.Spec))
		if seen[j.shim()] {
			return j
		}
		seen[j.shim()] = true
		j.touch("end")
		j.expect(j.wait(r), Exited, 7, 1)
		if len(seen) == 50 {
			n.t.Fatal("no shim has served two containers")
		}
	}
}

func TestAShimServesOneContainerAfterAnother(t *testing.T) {
	for name, meanwhile := range map[string]func(*node, *Runner, job) *Runner{
		"calm":      func(_ *node, r *Runner, _ job) *Runner { return r },
		"it dies":   func(n *node, r *Runner, j job) *Runner { kill(n.t, j.shim()); return r },
		"a restart": func(n *node, r *Runner, _ job) *Runner { check(n.t, r.Close()); return n.open() },
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, CgroupsRequired)
			r := n.open()
			j := n.startOnVeteran(r)
			if log, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", j.shim().PID)); filepath.Dir(log) != string(j.folder) {
				t.Errorf("its shim would complain to %q", log)
			}
			r = meanwhile(n, r, j)
			for _, c := range r.List() {
				if ended := c.Exit != nil; ended == (c.ID == j.ID) || ended && c.Exit.Code != 7 {
					t.Errorf("while %s runs, %s is %+v", j.ID, c.ID, c.Exit)
				}
			}
			j.touch("end")
			j.expect(j.wait(r), Exited, 7, 1)
			check(t, r.Close())
		})
	}
}

func TestAVeteranThatHasDiedIsReplaced(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	r := n.open()
	var veteran *shim.Process
	for range 2 {
		j := n.job("exit 7")
		plan := shim.Plan{Folder: j.folder, Cgroup: r.tree.Child(string(j.ID)), Argv: j.Argv, Env: j.Env, WorkDir: j.WorkDir, Stdout: j.Stdout, Stderr: j.Stderr}
		_, err := plan.Cgroup.Create(r.cgroupLimits(j.Limits))
		check(t, err)
		spare, err := shim.NewSpare(n.config.ShimCommand, t.TempDir(), veteran)
		check(t, err)
		veteran, err = spare.Launch(plan)
		check(t, err)
		if check(t, veteran.Wait(t.Context())); !veteran.Free() || j.starts() != 1 {
			t.Fatalf("after %d starts, Free = %v", j.starts(), veteran.Free())
		}
		kill(t, j.shim())
	}
	veteran.Dismiss()
}

func TestPurgeAwaitsAShimThatHasLetGoOfItsFolder(t *testing.T) {
	n, copied := newNode(t, CgroupsRequired), newNode(t, CgroupsOff)
	r, j := n.open(), n.job()
	j.run(r)
	check(t, r.Close())
	_, lingering := testtask.Start(t, j.WorkDir, "await end", "freeze")
	claim, err := j.folder.Claim()
	check(t, err)
	claim.Shim = lingering
	check(t, record.Write(string(j.folder)+"/claim.json", claim))
	check(t, os.CopyFS(copied.config.Dir, os.DirFS(n.config.Dir)))
	check(t, Purge(copied.config.Dir)) // It is not the copy's to wait for.

	check(t, lingering.Signal(syscall.SIGSTOP))
	j.touch("end")
	if n.purge(); !lingering.Ended() {
		t.Error("the shim is left")
	}
}

func TestAShimWithoutACgroupServesOneContainer(t *testing.T) {
	n := newNode(t, CgroupsOff)
	j := n.job("exit 7")
	j.expect(j.run(n.open()), Exited, 7, 1)
	if !j.shim().Ended() {
		t.Error("its shim has outlived it")
	}
}
