package proc_test

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
)

func TestMain(m *testing.M) {
	testtask.Main()
	os.Exit(m.Run())
}

func TestAnEarlierOwnerOfAPidIsGone(t *testing.T) {
	_, stranger := testtask.Start(t, t.TempDir(), "hang")
	earlier := proc.ID{PID: stranger.PID, Start: stranger.Start - 1}

	if err := earlier.Signal(syscall.SIGKILL); !errors.Is(err, proc.ErrGone) {
		t.Errorf("Signal = %v, want ErrGone", err)
	}
	testtask.Check(t, earlier.Wait(testtask.Context(t)))

	testtask.Check(t, stranger.Signal(syscall.SIGTERM))
	testtask.Check(t, stranger.Wait(testtask.Context(t)))
	if _, known := earlier.Status(); known {
		t.Error("the stranger's status passed for that of the earlier process")
	}
	if status, _ := stranger.Status(); status.Signal != syscall.SIGTERM {
		t.Errorf("the stranger ended with %+v, want the SIGTERM that was meant for it", status)
	}
}

func TestAZombieHasEnded(t *testing.T) {
	_, task := testtask.Start(t, t.TempDir(), "exit 7")
	testtask.Check(t, task.Wait(testtask.Context(t)))
	if status, known := task.Status(); !known || status != (proc.Status{Code: 7}) {
		t.Errorf("Status = %+v, %v, want code 7", status, known)
	}
	task.Reap()
	if _, err := task.Info(); !errors.Is(err, proc.ErrGone) {
		t.Errorf("after Reap, Info = %v, want ErrGone", err)
	}
}

func TestWaitEndsWithItsContext(t *testing.T) {
	_, task := testtask.Start(t, t.TempDir(), "hang")
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if err := task.Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("Wait = %v, want context.Canceled", err)
	}
}
