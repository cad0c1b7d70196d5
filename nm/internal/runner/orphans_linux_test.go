package runner

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
)

func awaitReaped(t *testing.T, process proc.ID) {
	t.Helper()
	testtask.Eventually(t, "a zombie to be reaped", func() bool {
		_, err := process.Info()
		return errors.Is(err, proc.ErrGone)
	})
}

func TestADaemonEndsWithItsContainer(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		j := n.job("daemon note daemon,hang", "await end")
		r := n.open()
		check(t, r.Start(j.Spec))
		daemon := j.await("daemon")
		j.touch("end")
		j.expect(j.wait(r), Exited, 0, 1)
		awaitReaped(t, daemon)
	})
}

func TestTheShimReapsOrphansWhileTheTaskRuns(t *testing.T) {
	n := newNode(t, CgroupsOff)
	j := n.job("daemon note daemon", "hang")
	check(t, n.open().Start(j.Spec))
	awaitReaped(t, j.await("daemon"))
}

func TestTheNodeManagerStandsInForADeadShim(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		r, j := n.open(), n.job("await end", "exit 7")
		check(t, r.Start(j.Spec))
		kill(t, j.shim())
		awaitReaped(t, j.shim())
		j.touch("end")
		j.expect(j.wait(r), Exited, 7, 1)
		awaitReaped(t, j.await("starts"))

		check(t, r.Close())
		j.expect(j.wait(n.open()), Exited, 7, 1)
	})
}

func TestLimitsHoldWithoutAShim(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	r, j := n.open(), n.job("daemon note daemon,hang", "await grow", "child hold 400", "hang")
	check(t, r.Start(j.Spec))
	daemon := j.await("daemon")
	kill(t, j.shim())
	j.touch("grow")
	if exit := j.wait(r); exit.Outcome != OutOfMemory {
		t.Errorf("ended as %+v, want out of memory", exit)
	}
	awaitReaped(t, daemon)
}

func TestOrphansAreReapedAndOtherChildrenAreNot(t *testing.T) {
	newNode(t, CgroupsOff).open()
	dir := t.TempDir()
	script, process := testtask.Start(t, dir, "spawn await end,note orphan", "exit 3")
	check(t, process.Wait(testtask.Context(t)))
	check(t, os.WriteFile(dir+"/end", nil, 0o600))

	awaitReaped(t, testtask.AwaitNote(t, dir+"/orphan"))

	if err := script.Wait(); script.ProcessState.ExitCode() != 3 {
		t.Errorf("the script's own Wait = %v, want status 3", err)
	}
}

func TestTheTaskInheritsNothingOfTheShims(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	j := n.job("hang")
	var inherited [2]int // As a NodeManager's parent may leave them, without close-on-exec.
	check(t, syscall.Pipe(inherited[:]))
	defer syscall.Close(inherited[0])
	defer syscall.Close(inherited[1])
	check(t, n.open().Start(j.Spec))
	task, itsShim := j.await("starts"), j.shim()

	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", task.PID))
	check(t, err)
	for _, e := range entries {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%s", task.PID, e.Name()))
		if e.Name() == "0" && target != os.DevNull || strings.HasPrefix(target, string(j.folder)) || strings.HasPrefix(target, "pipe:") {
			t.Errorf("the task's descriptor %s is %s", e.Name(), target)
		}
	}
	group, err := n.tree().Child(string(j.ID)).Open()
	check(t, err)
	if members, _ := group.Members(); !slices.Equal(members, []proc.ID{task}) {
		t.Errorf("the cgroup holds %v, want only the task %v", members, task)
	}
	if info, _ := itsShim.Info(); info.Session != itsShim.PID {
		t.Errorf("the shim is %+v, want it to lead a session", info)
	}
}
