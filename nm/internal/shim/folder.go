package shim

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/starter"
	"github.com/plyard/plyard/rpc/limits"
)

// A Folder holds the records of one container. Its readers return nil for a record not yet written.
type Folder string

const (
	claimFile   = "claim.json"
	taskFile    = "task.json"
	exitFile    = "exit.json"
	logFile     = "shim.log" // The shim's own standard error.
	reserveFile = "reserve"  // Holds room for the exit record, in case the disk fills up.

	reserveBytes    = 8 << 10
	maxMessageBytes = 1 << 10
)

// A Claim says that one shim, and no other ever, has taken on the container's start.
type Claim struct {
	BootID  string      `json:"bootId"`
	Shim    proc.ID     `json:"shim"`
	Cgroup  cgroup.Path `json:"cgroup,omitempty"`
	Command string      `json:"command"` // The Digest of argv.
}

// Group returns the processes of the container whose main process is task.
func (c Claim) Group(task proc.ID) (cgroup.Group, error) {
	if c.Cgroup == nil {
		return cgroup.Session(task, c.Shim), nil
	}
	return c.Cgroup.Open()
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Claim reads the claim.
func (f Folder) Claim() (*Claim, error) { return record.Read[Claim](f.path(claimFile)) }

// Task reads the record of the main process.
func (f Folder) Task() (*starter.Task, error) { return record.Read[starter.Task](f.path(taskFile)) }

// Exit reads the exit record.
func (f Folder) Exit() (*Exit, error) { return record.Read[Exit](f.path(exitFile)) }

// WriteExit writes the exit record. Only the shim may, until the folder is no longer Busy.
func (f Folder) WriteExit(exit Exit) error {
	exit.Message = clip(exit.Message)
	_ = os.Remove(f.path(reserveFile)) // If it is missing, the write may still find room.
	return record.Write(f.path(exitFile), exit)
}

// Complaint returns what the shim said before it gave up, if anything.
func (f Folder) Complaint() string {
	text, _ := os.ReadFile(f.path(logFile)) // No file, no complaint.
	return clip(strings.TrimSpace(string(text)))
}

func clip(message string) string {
	return limits.Cut(message, maxMessageBytes)
}

// Busy reports whether a shim or its starter may still write to the folder.
func (f Folder) Busy() bool {
	lock, err := f.lock(unix.LOCK_SH)
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	_ = lock.Close()
	return false
}

// lock returns a descriptor that holds the lock until its last copy, in any process, is closed.
func (f Folder) lock(how int) (*os.File, error) {
	dir, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), how|unix.LOCK_NB); err != nil {
		_ = dir.Close()
		return nil, &os.PathError{Op: "lock", Path: string(f), Err: err}
	}
	return dir, nil
}
