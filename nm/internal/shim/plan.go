package shim

import (
	"crypto/sha256"
	"encoding/gob"
	"errors"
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
	"github.com/plyard/plyard/nm/internal/starter"
)

// role is the one argument of Main.
const role = "watch"

// A Plan is all that a shim is told. Its paths are absolute.
type Plan struct {
	Command        []string // What runs Main.
	Folder         Folder
	Cgroup         cgroup.Path // It exists already. Nil runs the task without one.
	Argv, Env      []string
	WorkDir        string
	Stdout, Stderr string
	RunAs          *starter.Account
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
	if err := writePlan(file, plan); err != nil {
		return nil, err
	}

	cmd := command(slices.Concat(plan.Command, []string{role}), lock, file)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return cmd.Process, nil
}

func command(argv []string, inherited ...*os.File) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = "/"
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // A node runs hundreds of these, and each mostly waits.
	cmd.ExtraFiles = inherited
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// writePlan puts the starter's part first.
func writePlan(file *os.File, p Plan) error {
	first := starter.Plan{Entrances: p.Cgroup.Entrances(), Record: p.Folder.path(taskFile), Argv: p.Argv, Env: p.Env, WorkDir: p.WorkDir, RunAs: p.RunAs}
	p.Env = nil
	encoder := gob.NewEncoder(file)
	return errors.Join(encoder.Encode(first), encoder.Encode(p))
}

// readPlan leaves the file's offset alone, which the shim and the starter share.
func readPlan(file *os.File) (plan Plan, err error) {
	decoder := gob.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64))
	if err := errors.Join(decoder.Decode(&starter.Plan{}), decoder.Decode(&plan)); err != nil {
		return Plan{}, fmt.Errorf("read the plan: %w", err)
	}
	return plan, nil
}
