package runner

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/nm/internal/starter"
	"github.com/plyard/plyard/rpc/ids"
)

type (
	// An Exit is how a container ended. By then none of its processes is left.
	Exit = shim.Exit
	// An Outcome is the way in which a container ended.
	Outcome = shim.Outcome
	// Usage is what a container consumes. What cannot be measured is nil.
	Usage = cgroup.Usage
	// An Account is who a task runs as.
	Account = starter.Account
)

// The outcomes, which package shim describes. The last three are faults of the platform.
const (
	Exited        = shim.Exited
	Signalled     = shim.Signalled
	OutOfMemory   = shim.OutOfMemory
	CouldNotStart = shim.CouldNotStart
	NeverRan      = shim.NeverRan
	StatusLost    = shim.StatusLost
	Rebooted      = shim.Rebooted
)

// Errors that callers tell apart, with errors.Is.
var (
	ErrUnknown      = errors.New("no such container on this node")
	ErrNotRunning   = errors.New("the container is not running")
	ErrRunning      = errors.New("the container is still running")
	ErrOtherCommand = errors.New("the container was started with another command")
	ErrInvalid      = errors.New("invalid request")
	ErrMemoryInUse  = cgroup.ErrMemoryInUse
	ErrNoCgroups    = errors.New("cgroups cannot be used")
	ErrClosed       = errors.New("the NodeManager is shutting down")
)

// A CgroupMode says what to do about cgroups.
type CgroupMode int

// The modes.
const (
	CgroupsRequired  CgroupMode = iota // Without them, Open fails with ErrNoCgroups.
	CgroupsPreferred                   // Without them, limits are not enforced.
	CgroupsOff                         // Limits are not enforced.
)

// Bounds on settings and limits.
const (
	// MinProcesses leaves room for the threads of the process that turns into the task.
	MinProcesses = 16
	maxProcesses = 1 << 22 // The kernel's own.
	maxMemoryMiB = 1 << 40
	maxVCores    = 1 << 20
)

// Config describes a Runner.
type Config struct {
	Dir          string   // The Runner's own folder, on a local disk. Open makes it.
	Name         ids.Node // Appears in the name of the Runner's cgroup.
	ShimCommand  []string // Runs shim.Main with the arguments that are appended to it.
	Cgroups      CgroupMode
	CgroupParent string // A delegated cgroup; empty means the process's own.
	HardCPUCap   bool   // Hold containers to their vcores even on an idle machine.
	MaxProcesses int64  // Processes and threads per container; zero means no limit.
	Logger       *slog.Logger
}

// Limits are a container's size.
type Limits struct {
	MemoryMiB int64
	VCores    int64
}

// A Spec says what to run. Its paths are absolute, and the folders that they need exist.
type Spec struct {
	ID             ids.Container
	Argv           []string
	Env            []string // The task's whole environment, as NAME=value. Of two with one name, the last counts.
	WorkDir        string
	Stdout, Stderr string // Files to append to.
	Limits         Limits
	RunAs          *Account // Nil means the process's own.
}

// A Container is the state of one container.
type Container struct {
	ID      ids.Container
	Started time.Time // Zero until its task starts.
	Exit    *Exit     // Nil until it has ended.
	// EarlierBoot says that the machine has restarted since the container began.
	EarlierBoot bool
}

func (l Limits) check() error {
	if l.MemoryMiB < 1 || l.MemoryMiB > maxMemoryMiB {
		return fmt.Errorf("%w: memory is %d MiB, and must be from 1 to %d", ErrInvalid, l.MemoryMiB, int64(maxMemoryMiB))
	}
	if l.VCores < 0 || l.VCores > maxVCores {
		return fmt.Errorf("%w: vcores is %d, and must be from 0 to %d", ErrInvalid, l.VCores, maxVCores)
	}
	return nil
}

func (s Spec) check() error {
	if !isContainerID(string(s.ID)) {
		return fmt.Errorf("%w: %.80q is not a container id", ErrInvalid, s.ID)
	}
	if len(s.Argv) == 0 || s.Argv[0] == "" {
		return fmt.Errorf("%w: the command is empty", ErrInvalid)
	}
	for _, text := range slices.Concat(s.Argv, s.Env) {
		if strings.ContainsRune(text, 0) {
			return fmt.Errorf("%w: an argument or environment variable holds a NUL byte, which no program can be given", ErrInvalid)
		}
	}
	for _, path := range []string{s.WorkDir, s.Stdout, s.Stderr} {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("%w: the path %q is not absolute", ErrInvalid, path)
		}
	}
	return s.Limits.check()
}

// environment keeps the last entry of each name: programs disagree on which of several counts.
func (s Spec) environment() []string {
	var env []string
	place := map[string]int{}
	for _, entry := range s.Env {
		name, _, _ := strings.Cut(entry, "=")
		if i, ok := place[name]; ok {
			env[i] = entry
		} else {
			place[name], env = len(env), append(env, entry)
		}
	}
	return env
}

func isContainerID(name string) bool {
	id, err := ids.ParseContainer(name)
	return err == nil && string(id) == name
}
