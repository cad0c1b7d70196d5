package shim

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// role is the one argument of Main.
const role = "watch"

// A Spare is a shim that has no plan yet. Most of what a start costs is that of the shim's and the
// starter's processes, which a spare has behind it. It ends with the process that made it.
type Spare struct {
	process *os.Process
	id      proc.ID
	folder  Folder
	plan    *os.File // It has no name, because the environment holds secrets.
	cue     *os.File // The shim waits until this is closed.
}

// NewSpare starts a shim in a session of its own, with a new folder in dir. command runs Main.
func NewSpare(command []string, dir string) (_ *Spare, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(dir, "")
	if err != nil {
		return nil, err
	}
	s := &Spare{folder: Folder(folder)}
	defer func() {
		if err != nil {
			s.Dismiss()
		}
	}()
	lock, err := s.folder.lock(unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	log, err := os.OpenFile(s.folder.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if s.plan, err = os.CreateTemp(folder, "plan"); err != nil {
		return nil, err
	}
	if err := os.Remove(s.plan.Name()); err != nil {
		return nil, err
	}
	cued, cue, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer cued.Close()
	s.cue = cue
	s.process, s.id, err = spawn(slices.Concat(command, []string{role}), log, lock, s.plan, cued)
	return s, err
}

// spawn returns a process if it has started one, even with an error.
func spawn(argv []string, stderr *os.File, inherited ...*os.File) (*os.Process, proc.ID, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr, cmd.ExtraFiles = "/", stderr, inherited
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // A node runs hundreds of these, and each mostly waits.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, proc.ID{}, err
	}
	info, err := proc.Lookup(cmd.Process.Pid)
	return cmd.Process, info.ID, err
}

// Dead reports whether its process has ended.
func (s *Spare) Dead() bool { return s.id.Ended() }

// Wait returns when its process has ended, or ctx has.
func (s *Spare) Wait(ctx context.Context) error { return s.id.Wait(ctx) }

// Launch uses the spare up. Its folder becomes the plan's, which must not exist, and is Busy from now on.
// That renaming decides: after it the shim goes ahead, even if this process dies.
func (s *Spare) Launch(plan Plan) (*os.Process, error) {
	err := writePlan(s.plan, plan)
	if err == nil {
		err = os.Rename(string(s.folder), string(plan.Folder))
	}
	if err != nil {
		s.Dismiss()
		return nil, err
	}
	s.release()
	return s.process, nil
}

// Dismiss ends the shim and removes its folder, as far as it can.
func (s *Spare) Dismiss() {
	if s.release(); s.process != nil {
		_, _ = s.process.Wait()
	}
	_ = os.RemoveAll(string(s.folder))
}

// release ends the shim's wait, even if it has been frozen meanwhile.
func (s *Spare) release() {
	_ = errors.Join(s.plan.Close(), s.cue.Close()) // Either may be nil.
	if s.process != nil {
		_ = s.process.Signal(syscall.SIGCONT) // It may have ended.
	}
}
