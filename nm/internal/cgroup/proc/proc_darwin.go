package proc

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

const stateZombie = 5 // SZOMB

func describe(k *unix.KinfoProc) Info {
	pid := int(k.Proc.P_pid)
	session, _ := unix.Getsid(pid) // A zombie has none.
	return Info{
		ID:      ID{PID: pid, Start: uint64(k.Proc.P_starttime.Nano())},
		Parent:  int(k.Eproc.Ppid),
		Session: session,
		Ended:   k.Proc.P_stat == stateZombie,
	}
}

// Lookup describes the process that has the pid now, or returns ErrGone.
func Lookup(pid int) (Info, error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return Info{}, err
	}
	if len(found) == 0 {
		return Info{}, ErrGone
	}
	return describe(&found[0]), nil
}

// All describes every process in sight.
func All() ([]Info, error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	all := make([]Info, len(found))
	for i := range found {
		all[i] = describe(&found[i])
	}
	return all, err
}

// Use measures the process. macOS does not tell what its children used.
func (id ID) Use() (Use, error) {
	if id.Ended() {
		return Use{}, ErrGone
	}
	p := process.Process{Pid: int32(id.PID)}
	times, err := p.Times()
	if err != nil {
		return Use{}, err
	}
	memory, err := p.MemoryInfo()
	if err != nil {
		return Use{}, err
	}
	return Use{CPU: time.Duration((times.User + times.System) * float64(time.Second)), ResidentBytes: memory.RSS}, nil
}

// BootID returns a name that changes each time the machine starts.
func BootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

// Wait returns when the process has ended, whoever its parent is. It fails only when ctx ends.
func (id ID) Wait(ctx context.Context) error { return Until(ctx, id.Ended) }

// Status tells how the process ended, if it is a zombie child of this one, and reaps it: on macOS
// no other process of ours could inherit the status.
func (id ID) Status() (Status, bool) {
	if !id.isZombieChild() {
		return Status{}, false
	}
	var status syscall.WaitStatus
	_, err := syscall.Wait4(id.PID, &status, 0, nil)
	if status.Signaled() {
		return Status{Signal: status.Signal()}, err == nil
	}
	return Status{Code: status.ExitStatus()}, err == nil
}

// AdoptOrphans is not supported: macOS gives every orphan to launchd.
func AdoptOrphans() error { return errors.ErrUnsupported }

// CanTellOrphans is not supported, like AdoptOrphans.
func CanTellOrphans() error { return errors.ErrUnsupported }

// ReapAllBut has nothing to do where no orphan is adopted.
func ReapAllBut(ID) {}

// Orphans finds none where no orphan is adopted.
func Orphans() ([]ID, error) { return nil, nil }
