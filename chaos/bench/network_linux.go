package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// A network is a namespace with nothing but loopback. One thread is in it, and starts its processes.
type network struct {
	work  chan func()
	inode uint64
}

func newNetwork() (*network, error) {
	n := &network{work: make(chan func())}
	go func() {
		runtime.LockOSThread() // For good: the thread ends with the goroutine.
		for work := range n.work {
			work()
		}
	}()
	if err := n.do(n.enter); err != nil {
		close(n.work)
		return nil, err
	}
	return n, nil
}

func (n *network) do(work func() error) error {
	done := make(chan error)
	n.work <- func() { done <- work() }
	return <-done
}

func (n *network) start(cmd *exec.Cmd) error { return n.do(cmd.Start) }

func (n *network) enter() error {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return err
	}
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/thread-self/ns/net", &namespace); err != nil {
		return err
	}
	n.inode = namespace.Ino
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	loopback, _ := unix.NewIfreq("lo") // It fails only for a long name.
	loopback.SetUint16(unix.IFF_UP)
	// The C library resolves no address on a machine that has only 127.0.0.1.
	alias, _ := unix.NewIfreq("lo:1")
	return cmp.Or(
		unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback),
		alias.SetInet4Addr([]byte{127, 0, 0, 2}),
		unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias),
	)
}

// close kills every process in the namespace: those that it started, and their descendants, which
// may have left their parents.
func (n *network) close() {
	defer close(n.work)
	for killed := true; killed; {
		killed = false
		all, _ := procfs.AllProcs() // The namespace could not have been made without /proc.
		for _, p := range all {
			process, _ := os.FindProcess(p.PID) // It never fails, and keeps the pid from being mistaken.
			var namespace unix.Stat_t
			if unix.Stat(fmt.Sprintf("/proc/%d/ns/net", p.PID), &namespace) == nil && namespace.Ino == n.inode && p.PID != os.Getpid() {
				killed = process.Kill() == nil || killed
			}
			_ = process.Release()
		}
	}
}
