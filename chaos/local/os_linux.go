package local

import (
	"bytes"
	"fmt"
	"os"
	"strings"
)

const bootIDFile = "/proc/sys/kernel/random/boot_id"

// inspect returns when the process that has the pid began, and whether it is a zombie. The moment
// is the boot and the ticks since, which no change of the clock moves.
func inspect(pid int) (start string, ended bool, err error) {
	boot, err := os.ReadFile(bootIDFile)
	if err != nil {
		return "", false, err
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "", false, err
	}
	// Fields 3, 20 and 22 of proc_pid_stat(5), counted from after the name, which may hold anything.
	const state, threads, began = 0, 17, 19
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= began {
		return "", false, fmt.Errorf("/proc/%d/stat has too few fields", pid)
	}
	// The state is the first thread's. Files stay open until the last thread has ended.
	ended = (fields[state] == "Z" || fields[state] == "X") && (fields[threads] == "0" || fields[threads] == "1")
	return fmt.Sprintf("%s/%s", bytes.TrimSpace(boot), fields[began]), ended, nil
}

// startOf spells the start of a process of this boot, in the kernel's own unit, as inspect does.
func startOf(ticks uint64) string {
	boot, _ := os.ReadFile(bootIDFile) // Without it, the result matches no process.
	return fmt.Sprintf("%s/%d", bytes.TrimSpace(boot), ticks)
}

// nodeHost gives each node an address of its own, as if it were another machine.
func nodeHost(number int) string { return fmt.Sprintf("127.0.0.%d", number+1) }
