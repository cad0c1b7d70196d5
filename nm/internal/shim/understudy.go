package shim

import (
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/starter"
)

const diedEarly = "its process died before the command could run"

// An understudy is a starter that waits for its cue.
type understudy struct {
	lock, plan  *os.File
	process     *os.Process // nil once it has had its cue
	id          proc.ID
	cue, report *os.File
}

func newUnderstudy(lock, plan *os.File) (*understudy, error) {
	cued, cue, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer cued.Close()
	report, reporter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reporter.Close()
	u := &understudy{lock: lock, plan: plan, cue: cue, report: report}
	u.process, u.id, err = spawn([]string{os.Args[0], starter.Command}, os.Stderr, lock, plan, cued, reporter)
	return u, err
}

// start returns when the starter has become the task, or has given up with a failure, or has died.
func (u *understudy) start() (task proc.ID, failure *starter.Failure, err error) {
	if u.id.Ended() { // It may have waited for days.
		u.dismiss()
		if u, err = newUnderstudy(u.lock, u.plan); err != nil {
			return proc.ID{}, nil, err
		}
	}
	_, _ = u.cue.Write([]byte{0}) // If it has just died, its records will show that.
	stopWaking := keepAwake(u.process)
	crashpoint.Reach("shim.start.forked")
	report, err := io.ReadAll(u.report)
	stopWaking()
	_ = u.process.Release()
	u.process = nil
	if string(report) == starter.Preparing {
		failure = &starter.Failure{Code: starter.CodeNone, Message: diedEarly}
	}
	_ = json.Unmarshal(report, &failure) // Most hold none.
	return u.id, failure, errors.Join(err, u.cue.Close(), u.report.Close(), u.plan.Close())
}

// dismiss does nothing to one that has had its cue.
func (u *understudy) dismiss() {
	if u.process != nil {
		_ = errors.Join(u.cue.Close(), u.report.Close(), u.process.Kill())
		_, _ = u.process.Wait()
		u.process = nil
	}
}
