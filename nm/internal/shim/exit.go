package shim

import (
	"syscall"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/starter"
)

// An Outcome is the way in which a container ended.
type Outcome string

// The outcomes. The last three are faults of the platform.
const (
	Exited        Outcome = "exited"          // The task exited by itself, with any code.
	Signalled     Outcome = "signalled"       // A signal ended the task.
	OutOfMemory   Outcome = "out-of-memory"   // The kernel killed one of its processes for want of memory.
	CouldNotStart Outcome = "could-not-start" // The command could not be run; Message says why.
	NeverRan      Outcome = "never-ran"       // The start broke off before the command, which is safe to start again.
	StatusLost    Outcome = "status-lost"     // The task ran to an end that nobody saw.
	Rebooted      Outcome = "rebooted"        // The machine went down under it.
)

// An Exit is how a container ended. By then none of its processes is left.
type Exit struct {
	Outcome Outcome        `json:"outcome"`
	Code    int            `json:"code"` // It can be zero with OutOfMemory: go by Succeeded.
	Signal  syscall.Signal `json:"signal,omitempty"`
	Message string         `json:"message,omitempty"` // For the user; empty with Exited.
	Started time.Time      `json:"started,omitzero"`  // Zero if unknown, or if it never started.
	Ended   time.Time      `json:"ended"`             // When the end was seen.
	Usage   cgroup.Usage   `json:"usage"`
}

// Failure returns the Exit of a container whose task left no status.
func Failure(outcome Outcome, message string) Exit {
	return Exit{Outcome: outcome, Code: starter.CodeNone, Message: message, Ended: time.Now()}
}

// unstarted returns the Exit of a container whose command has not run.
func unstarted(f starter.Failure) Exit {
	if f.Code == starter.CodeNone {
		return Failure(NeverRan, f.Message)
	}
	exit := Failure(CouldNotStart, f.Message)
	exit.Code = f.Code
	return exit
}
