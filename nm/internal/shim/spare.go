package shim

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/chaos/crashpoint"
)

// A Spare is a shim that has a folder and no plan yet. Most of what a start costs is that of the shim's and the
// starter's processes, which a spare has behind it. It ends with the process that made it.
type Spare struct {
	shim   *Process
	folder Folder
	plan   *os.File
	cue    *os.File // The shim waits until this is closed.
}

// NewSpare gives a shim a new folder in dir. It takes over veteran, which is Free or nil. Failing that it
// starts command, which runs Main, in a session of its own.
func NewSpare(command []string, dir string, veteran *Process) (_ *Spare, err error) {
	s := &Spare{shim: veteran}
	defer func() {
		if err != nil {
			s.Dismiss()
		}
	}()
	k, err := s.pack(dir)
	defer func() { _ = errors.Join(k.log.Close(), k.lock.Close(), k.cue.Close()) }() // Any may be nil.
	if err != nil {
		return nil, err
	}
	if veteran != nil {
		if veteran.said = 0; s.send(k) == nil {
			return s, nil
		}
		veteran.Dismiss()
	}
	if s.shim, err = startProcess(command, k.log); err != nil {
		return nil, err
	}
	return s, s.send(k)
}

// send fails if the shim has ended, and then says why: its log is about to go with the folder.
func (s *Spare) send(k kit) error {
	err := k.send(s.shim.line)
	if err == nil {
		crashpoint.Reach("nm.spare.sent")
	} else if complaint := s.folder.Complaint(); complaint != "" {
		return fmt.Errorf("%w: %s", err, complaint)
	}
	return err
}

// pack makes the folder. It returns as much of the kit as it has opened, even with an error.
func (s *Spare) pack(dir string) (k kit, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return k, err
	}
	folder, err := os.MkdirTemp(dir, "")
	if err != nil {
		return k, err
	}
	s.folder = Folder(folder)
	if k.lock, err = s.folder.lock(unix.LOCK_EX); err != nil {
		return k, err
	}
	if k.log, err = os.OpenFile(s.folder.path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return k, err
	}
	if s.plan, err = os.CreateTemp(folder, "plan"); err != nil {
		return k, err
	}
	k.plan = s.plan
	if err := os.Remove(s.plan.Name()); err != nil {
		return k, err
	}
	k.cue, s.cue, err = os.Pipe()
	return k, err
}

// Dead reports whether its process has ended.
func (s *Spare) Dead() bool { return s.shim.id.Ended() }

// Wait returns when its process has ended, or ctx has.
func (s *Spare) Wait(ctx context.Context) error { return s.shim.id.Wait(ctx) }

// Launch uses the spare up. Its folder becomes the plan's, which must not exist, and is Busy from now on.
// That renaming decides: after it the shim goes ahead, even if this process dies.
func (s *Spare) Launch(plan Plan) (*Process, error) {
	err := writePlan(s.plan, plan)
	if err == nil {
		crashpoint.Reach("nm.spare.planned")
		err = os.Rename(string(s.folder), string(plan.Folder))
	}
	if err != nil {
		s.Dismiss()
		return nil, err
	}
	crashpoint.Reach("nm.spare.renamed")
	s.release()
	s.shim.Wake() // It may have been frozen while it waited.
	return s.shim, nil
}

// Dismiss ends the shim and removes its folder, as far as it can.
func (s *Spare) Dismiss() {
	if s.release(); s.shim != nil {
		s.shim.Dismiss()
	}
	_ = os.RemoveAll(string(s.folder))
}

// release ends the shim's wait.
func (s *Spare) release() {
	_ = errors.Join(s.plan.Close(), s.cue.Close()) // Either may be nil.
}
