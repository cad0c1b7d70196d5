package starter

import "golang.org/x/sys/unix"

// forgetParent keeps the signal that a starter gets at its shim's death from reaching the task.
func forgetParent() error { return unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0) }
