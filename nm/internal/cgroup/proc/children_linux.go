package proc

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// childInfo is how siginfo_t begins when it describes a child.
type childInfo struct {
	_      [2]int32
	code   int32
	_      [0]uintptr // What follows is aligned like a pointer.
	pid    int32
	_      uint32
	status int32
}

const codeExited = 1 // CLD_EXITED

// peek describes an ended child and leaves it a zombie. The pid is zero if there is none.
func peek(idType, id int) childInfo {
	var raw struct {
		_    [0]uintptr
		info unix.Siginfo
	}
	if unix.Waitid(idType, id, &raw.info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return childInfo{}
	}
	return *(*childInfo)(unsafe.Pointer(&raw))
}

// Status tells how the process ended, if it is a zombie child of this one. It stays a zombie, so
// that the status passes to the next parent if this one dies before it has made a note.
func (id ID) Status() (Status, bool) {
	if !id.isZombieChild() {
		return Status{}, false
	}
	child := peek(unix.P_PID, id.PID)
	if child.code == codeExited {
		return Status{Code: int(child.status)}, true
	}
	return Status{Signal: syscall.Signal(child.status)}, child.pid != 0
}

// AdoptOrphans makes this process the parent of each descendant whose own parent dies.
func AdoptOrphans() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// ReapAllBut frees zombie children until there is none, or the next one is keep.
func ReapAllBut(keep ID) {
	for {
		pid := int(peek(unix.P_ALL, 0).pid)
		if pid == 0 || pid == keep.PID || reap(pid) == 0 {
			return
		}
	}
}

// CanTellOrphans returns an error if Orphans would take the children of os/exec for orphans.
func CanTellOrphans() error {
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	defer func() { _ = self.Release() }()
	if err := self.WithHandle(func(uintptr) {}); err != nil {
		return fmt.Errorf("pidfds, which came with Linux 5.4, do not work here: %w", err)
	}
	return nil
}

// Orphans lists the zombie children that nothing in this process will wait for. Package os holds a
// pidfd for each child that it starts, from the fork until the wait, and that tells the two apart.
func Orphans() ([]ID, error) {
	if peek(unix.P_ALL, 0).pid == 0 {
		return nil, nil
	}
	all, err := All()
	if err != nil {
		return nil, err
	}
	held, err := heldByPidfd() // After All, so that it covers every child listed there.
	if err != nil {
		return nil, err
	}
	var orphans []ID
	self := os.Getpid()
	for _, p := range all {
		if p.Ended && p.Parent == self && !held[p.PID] {
			orphans = append(orphans, p.ID)
		}
	}
	return orphans, nil
}

func heldByPidfd() (map[int]bool, error) {
	const dir = "/proc/self/fdinfo/"
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	held := map[int]bool{}
	for _, e := range entries {
		text, err := os.ReadFile(dir + e.Name())
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		_, rest, _ := strings.Cut(string(text), "\nPid:\t")
		number, _, _ := strings.Cut(rest, "\n")
		if pid, err := strconv.Atoi(number); err == nil {
			held[pid] = true
		}
	}
	return held, nil
}
