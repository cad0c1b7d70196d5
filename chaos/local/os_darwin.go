package local

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// inspect returns when the process that has the pid began, and whether it is a zombie.
func inspect(pid int) (start string, ended bool, err error) {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return "", false, err
	}
	return strconv.FormatInt(info.Proc.P_starttime.Nano(), 10), info.Proc.P_stat == zombie, nil
}

// startOf spells the start of a process, in the kernel's own unit, as inspect does.
func startOf(nanoseconds uint64) string { return strconv.FormatUint(nanoseconds, 10) }

// nodeHost is the same for all: macOS has one loopback address.
func nodeHost(int) string { return loopback }
