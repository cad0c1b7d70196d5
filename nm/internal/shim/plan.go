package shim

import (
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/nm/internal/cgroup"
)

// The descriptors that the shim and the starter inherit.
const (
	lockFD = 3 + iota
	planFD
	failureFD // The starter's pipe to the shim.
)

// The one argument of Main.
const (
	roleShim    = "watch"
	roleStarter = "start"
)

// An Account is who a task runs as.
type Account struct {
	UID, GID uint32
	Groups   []uint32
}

// A Plan is all that a shim is told. Its paths are absolute.
type Plan struct {
	Command        []string // What runs Main.
	Folder         Folder
	Cgroup         cgroup.Path // It exists already. Nil runs the task without one.
	Argv, Env      []string
	WorkDir        string
	Stdout, Stderr string
	RunAs          *Account
}

// Digest stands for a command line in a Claim.
func Digest(argv []string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(argv, "\x00"))))
}

// Launch starts a shim in a session of its own. The plan's folder exists, and is Busy from now on.
func Launch(plan Plan) (*os.Process, error) {
	lock, err := plan.Folder.lock(unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	log, err := os.OpenFile(plan.Folder.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	// The plan travels in a file without a name, because the environment holds secrets, and as gob,
	// because arguments need not be UTF-8.
	file, err := os.CreateTemp(string(plan.Folder), "plan")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}
	if err := gob.NewEncoder(file).Encode(plan); err != nil {
		return nil, err
	}

	cmd := plan.command(roleShim, lock, file)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return cmd.Process, nil
}

func (p Plan) command(role string, inherited ...*os.File) *exec.Cmd {
	cmd := exec.Command(p.Command[0], slices.Concat(p.Command[1:], []string{role})...)
	cmd.Dir = "/"
	cmd.ExtraFiles = inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// readPlan leaves the file's offset alone, which the shim and the starter share.
func readPlan(file *os.File) (Plan, error) {
	var plan Plan
	if err := gob.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(&plan); err != nil {
		return Plan{}, fmt.Errorf("read the plan: %w", err)
	}
	return plan, nil
}
