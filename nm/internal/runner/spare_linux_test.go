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

func TestAShimWithoutACgroupServesOneContainer(t *testing.T) {
	n := newNode(t, CgroupsOff)
	j := n.job("exit 7")
	j.expect(j.run(n.open()), Exited, 7, 1)
	if !j.shim().Ended() {
		t.Error("its shim has outlived it")
	}
}
