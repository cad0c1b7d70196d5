package shim

import "syscall"

// ownSession is how a shim or a starter starts.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
