package shim

import "syscall"

// ownSession is how a shim or a starter starts. One that is frozen when its parent dies is woken by the kernel.
// Nobody else could: at first it is on no record, yet it may hold the lock of a container's folder.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGCONT}
}
