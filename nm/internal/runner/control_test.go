package runner

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/starter"
)

func catch(sig syscall.Signal) string { return fmt.Sprint("catch ", int(sig)) }

func TestASignalArrives(t *testing.T) {
	n := newNode(t, CgroupsOff)
	r, j := n.open(), n.job(catch(syscall.SIGUSR1), "note ready", "await caught")
	check(t, r.Start(j.Spec))
	j.await("ready")
	check(t, r.Signal(j.ID, syscall.SIGUSR1))
	j.expect(j.wait(r), Exited, 0, 1)
	if err := r.Signal(j.ID, syscall.SIGUSR1); !errors.Is(err, ErrNotRunning) {
		t.Errorf("Signal after the end = %v, want ErrNotRunning", err)
	}
}

func TestStopAsksFirst(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		r, j := n.open(), n.job("child note child,hang", "note went-on")
		check(t, r.Start(j.Spec))
		child := j.await("child")
		check(t, r.Stop(j.ID, time.Hour))
		exit := j.wait(r)
		if j.expect(exit, Signalled, starter.CodeNone, 1); exit.Signal != syscall.SIGTERM {
			t.Errorf("ended by %v, want SIGTERM", exit.Signal)
		}
		testtask.Eventually(t, "the child's end", child.Ended)
	})
}

func TestStopKillsATaskThatWillNotGo(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		r, j := n.open(), n.job(catch(syscall.SIGTERM), "note ready", "hang")
		check(t, r.Start(j.Spec))
		j.await("ready")
		check(t, r.Stop(j.ID, time.Hour))
		j.await("caught")
		check(t, r.Stop(j.ID, time.Millisecond))
		if exit, asked := j.wait(r), testtask.Notes(j.path("caught")); exit.Signal != syscall.SIGKILL || len(asked) != 1 {
			t.Errorf("ended as %+v after %d SIGTERMs, want SIGKILL after one", exit, len(asked))
		}
	})
}

func TestUsageRises(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		r, j := n.open(), n.job("child hold 48,spin")
		check(t, r.Start(j.Spec))
		testtask.Eventually(t, "48 MiB and 100 ms of CPU", func() bool {
			u, err := r.Usage(j.ID)
			check(t, err)
			return *u.MemoryBytes >= 48<<20 && *u.CPU >= 100*time.Millisecond
		})
	})
}

func TestOutOfMemory(t *testing.T) {
	for name, steps := range map[string][]string{
		"the task":                    {"hold 400"},
		"a child, and the task exits": {"child hold 400", "exit 0"},
		"a child, and the task stays": {"child hold 400", "hang"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, CgroupsRequired)
			j := n.job(steps...)
			j.Limits.MemoryMiB = 96
			if exit := j.run(n.open()); exit.Outcome != OutOfMemory {
				t.Errorf("ended as %+v, want out of memory", exit)
			}
		})
	}
}

func TestResizeOutlivesTheNodeManager(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	r, j := n.open(), n.job("await grow", "hold 128", "note grown", "await end")
	j.Limits.MemoryMiB = 96
	check(t, r.Start(j.Spec))
	check(t, r.Resize(j.ID, Limits{MemoryMiB: 256, VCores: 2}))
	check(t, r.Close())

	r = n.open()
	j.touch("grow")
	j.await("grown")
	if err := r.Resize(j.ID, j.Limits); !errors.Is(err, ErrMemoryInUse) {
		t.Errorf("shrinking below its use = %v, want ErrMemoryInUse", err)
	}
	j.touch("end")
	j.expect(j.wait(r), Exited, 0, 1)
}

func TestTheSmallestProcessLimitStillStartsATask(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	n.config.MaxProcesses = MinProcesses - 1
	if _, err := Open(n.config); !errors.Is(err, ErrInvalid) {
		t.Errorf("Open = %v, want ErrInvalid", err)
	}
	n.config.MaxProcesses = MinProcesses
	j := n.job()
	j.Env = append(j.Env, "GOMAXPROCS=1")
	j.expect(j.run(n.open()), Exited, 0, 1)
}

func TestAFrozenShimHoldsNoEndingBack(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		adopted, ending, stopped := n.job("await end", "exit 7"), n.job("await end", "exit 7"), n.job("hang")
		n.abandon(adopted)
		r := n.open()
		for _, j := range []job{adopted, ending, stopped} {
			check(t, r.Start(j.Spec))
			check(t, j.shim().Signal(syscall.SIGSTOP))
			j.touch("end")
		}
		check(t, r.Stop(stopped.ID, time.Hour))
		stopped.expect(stopped.wait(r), Signalled, starter.CodeNone, 1)
		ending.expect(ending.wait(r), Exited, 7, 1)
		adopted.expect(adopted.wait(r), Exited, 7, 1)
	})
}
