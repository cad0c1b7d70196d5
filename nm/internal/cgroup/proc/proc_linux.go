package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Fields of /proc/PID/stat, numbered as in proc_pid_stat(5).
const (
	fieldState          = 3
	fieldParent         = 4
	fieldSession        = 6
	fieldUser           = 14
	fieldSystem         = 15
	fieldChildrenUser   = 16
	fieldChildrenSystem = 17
	fieldThreads        = 20
	fieldStart          = 22
	fieldResident       = 24
)

// tick is the unit of times in /proc on every architecture that Go supports.
const tick = 10 * time.Millisecond

// A stat holds the fields from fieldState on.
type stat []string

func readStat(pid int) (stat, error) {
	path := fmt.Sprintf("/proc/%d/stat", pid)
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil, ErrGone
	} else if err != nil {
		return nil, err
	}
	// The program's name comes first, in parentheses, and may hold anything.
	s := stat(strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:])))
	if len(s) <= fieldResident-fieldState {
		return nil, fmt.Errorf("%s has too few fields", path)
	}
	return s, nil
}

func (s stat) number(field int) uint64 {
	n, _ := strconv.ParseUint(s[field-fieldState], 10, 64) // A dying process shows -1 for what it has lost.
	return n
}

// Lookup describes the process that has the pid now, or returns ErrGone.
func Lookup(pid int) (Info, error) {
	s, err := readStat(pid)
	if err != nil {
		return Info{}, err
	}
	return Info{
		ID:      ID{PID: pid, Start: s.number(fieldStart)},
		Parent:  int(s.number(fieldParent)),
		Session: int(s.number(fieldSession)),
		// The state is the first thread's, and others may outlive it.
		Ended: (s[0] == "Z" || s[0] == "X") && s.number(fieldThreads) <= 1,
	}, nil
}

// All describes every process in sight.
func All() ([]Info, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var all []Info
	for _, e := range entries {
		if pid, err := strconv.Atoi(e.Name()); err == nil {
			if info, err := Lookup(pid); err == nil {
				all = append(all, info)
			}
		}
	}
	return all, nil
}

// Use measures the process.
func (id ID) Use() (Use, error) {
	s, err := readStat(id.PID)
	if err != nil {
		return Use{}, err
	}
	if s.number(fieldStart) != id.Start {
		return Use{}, ErrGone
	}
	return Use{
		CPU:           tick * time.Duration(s.number(fieldUser)+s.number(fieldSystem)),
		ChildrenCPU:   tick * time.Duration(s.number(fieldChildrenUser)+s.number(fieldChildrenSystem)),
		ResidentBytes: s.number(fieldResident) * uint64(os.Getpagesize()),
	}, nil
}

// BootID returns a name that changes each time the machine starts.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)), err
}

// Wait returns when the process has ended, whoever its parent is. It fails only when ctx ends.
func (id ID) Wait(ctx context.Context) error {
	// A pidfd turns readable when its process ends. Without one, as before Linux 5.3, Until does it all.
	if fd, err := unix.PidfdOpen(id.PID, 0); err == nil {
		_ = unix.SetNonblock(fd, true) // It cannot fail on an open descriptor.
		pidfd := os.NewFile(uintptr(fd), "pidfd")
		defer pidfd.Close()
		defer context.AfterFunc(ctx, func() { _ = pidfd.SetReadDeadline(time.Unix(1, 0)) })()
		if conn, err := pidfd.SyscallConn(); err == nil {
			_ = conn.Read(func(uintptr) bool { return id.Ended() })
		}
	}
	return Until(ctx, id.Ended)
}
