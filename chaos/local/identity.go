package local

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/plyard/plyard/rpc/wait"
)

// An identity names one process for good, which a pid does not: the kernel hands it out again.
type identity struct {
	PID   int    `json:"pid"`
	Start string `json:"start"` // As inspect gives it.
}

// running is true of a frozen process, and false of a zombie.
func (id identity) running() bool {
	start, ended, err := inspect(id.PID)
	return err == nil && start == id.Start && !ended
}

// signal returns os.ErrProcessDone if the process has ended, whoever has its pid now.
func (id identity) signal(signal syscall.Signal) error {
	// The handle is taken before the check, so it cannot be that of a later owner of the pid.
	process, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer func() { _ = process.Release() }()
	if !id.running() {
		return os.ErrProcessDone
	}
	return process.Signal(signal)
}

// await returns when the process has ended, and has let go of its ports and locks.
func (id identity) await(patience time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for id.running() {
		if !wait.For(ctx, 2*time.Millisecond) {
			return fmt.Errorf("process %d still runs after %v", id.PID, patience)
		}
	}
	return nil
}
