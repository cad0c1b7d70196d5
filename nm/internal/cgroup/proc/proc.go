// Package proc names, signals and waits for processes without trusting a bare pid, which the kernel
// hands out again. It keeps no state and knows nothing of containers. It is not API.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// ErrGone says that a process no longer exists, not even as a zombie.
var ErrGone = errors.New("the process is gone")

// An ID names one process within one boot of the machine.
type ID struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"` // When it began, in the kernel's own unit.
}

// Info is a process's place among the others.
type Info struct {
	ID
	Parent  int
	Session int
	Ended   bool // It is a zombie.
}

// Use is what one process has consumed.
type Use struct {
	CPU           time.Duration
	ChildrenCPU   time.Duration // Of the children it has reaped.
	ResidentBytes uint64
}

// Status is how a process ended.
type Status struct {
	Code   int
	Signal syscall.Signal // Zero if it exited by itself.
}

// Info describes the process, or returns ErrGone, whoever has its pid now.
func (id ID) Info() (Info, error) {
	info, err := Lookup(id.PID)
	if err == nil && info.ID != id {
		return Info{}, ErrGone
	}
	return info, err
}

// Ended reports whether the process is known to have ended. A failure to look is no such knowledge.
func (id ID) Ended() bool {
	info, err := id.Info()
	return errors.Is(err, ErrGone) || info.Ended
}

// Signal sends sig to the process, or returns ErrGone.
func (id ID) Signal(sig syscall.Signal) error {
	// The handle is taken before the check, so it cannot be that of a later owner of the pid.
	p, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer func() { _ = p.Release() }()
	if _, err := id.Info(); err != nil {
		return err
	}
	switch err := p.Signal(sig); {
	case errors.Is(err, os.ErrProcessDone):
		return ErrGone
	case err != nil:
		return fmt.Errorf("send signal %d to process %d: %w", sig, id.PID, err)
	}
	return nil
}

// Reap frees the process if it is a zombie child of this one.
func (id ID) Reap() {
	if id.isZombieChild() {
		reap(id.PID)
	}
}

func (id ID) isZombieChild() bool {
	info, err := id.Info()
	return err == nil && info.Ended && info.Parent == os.Getpid()
}

// reap returns the pid that it freed, or zero.
func reap(pid int) int {
	freed, _ := syscall.Wait4(pid, nil, syscall.WNOHANG, nil) // The only failure is having no such child.
	return max(freed, 0)
}

// Until waits for a condition that the kernel announces to nobody. It looks often at first, since
// most hold within milliseconds.
func Until(ctx context.Context, holds func() bool) error {
	for pause := time.Millisecond; !holds(); pause = min(pause+pause/5, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}
