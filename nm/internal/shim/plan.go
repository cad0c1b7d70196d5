package shim

import (
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/starter"
)

// A Plan is all that a shim is told. Its paths are absolute.
type Plan struct {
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

// writePlan puts the starter's part first. It is gob, because arguments need not be UTF-8.
func writePlan(file *os.File, p Plan) error {
	first := starter.Plan{
		Entrances: p.Cgroup.Entrances(), Record: p.Folder.path(taskFile),
		Argv: p.Argv, Env: p.Env, WorkDir: p.WorkDir, Stdout: p.Stdout, Stderr: p.Stderr, RunAs: p.RunAs,
	}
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
