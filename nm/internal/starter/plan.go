package starter

import (
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// Command is the argument that makes the program a starter.
const Command = "task-starter"

// The descriptors that a starter inherits.
const (
	LockFD   = 3 + iota // Of the container's folder. The exec drops it.
	PlanFD              // A file that begins with a Plan, as gob.
	CueFD               // A pipe that brings one byte when the plan is to be carried out, or ends if it never is.
	ReportFD            // A pipe that takes the marks, and then any Failure, as JSON. The exec closes it.
)

// The marks tell a starter that was killed from a task that was. They are white space to JSON, and only a
// report of Preparing alone means anything, because an upgrade can pair a shim and a starter of two releases.
const (
	Preparing = " "  // Comes before the Task is written.
	executing = "\n" // Comes before the exec.
)

// A Plan is all that a starter is told. Its paths are absolute.
type Plan struct {
	Entrances      []string // Of its cgroup.
	Record         string   // Where the Task goes.
	Argv, Env      []string
	WorkDir        string
	Stdout, Stderr string
	RunAs          *Account
}

// An Account is who a task runs as.
type Account struct {
	UID, GID uint32
	Groups   []uint32
}

// A Task names the container's main process. It is written last before the command runs.
type Task struct {
	Process proc.ID   `json:"process"`
	Started time.Time `json:"started"`
}

// A Failure says why the command has not run. With CodeNone it is the node's fault.
type Failure struct {
	Code    int
	Message string
}

// Exit codes that are not the task's own.
const (
	CodeNone          = -1  // The task did not exit by itself, or its code is unknown.
	CodeSetupFailed   = 125 // Its work folder, log files or account could not be used.
	CodeNotExecutable = 126
	CodeNotFound      = 127
)
