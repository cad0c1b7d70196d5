package netproxy

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
)

// callers finds out which host a TCP connection comes from. On loopback all have one source address,
// so it goes from the ports to the socket, and from there to the process that holds it.
type callers struct {
	residents func() map[int]string

	scanning sync.Mutex
	latest   atomic.Pointer[census]
}

// A census knows every connection that was open when it began.
type census struct {
	began time.Time
	hosts map[ports]string
}

type ports struct{ from, to uint64 }

// hostOf returns nothing for a caller that is on no host.
func (c *callers) hostOf(caller net.Conn, accepted time.Time) string {
	return c.since(accepted).hosts[ports{uint64(caller.RemoteAddr().(*net.TCPAddr).Port), uint64(caller.LocalAddr().(*net.TCPAddr).Port)}]
}

// since returns a census that began after a moment. Taking one costs milliseconds, so they are shared.
func (c *callers) since(moment time.Time) *census {
	fresh := func() bool { return c.latest.Load() != nil && c.latest.Load().began.After(moment) }
	if !fresh() {
		c.scanning.Lock()
		defer c.scanning.Unlock()
		if !fresh() {
			began := time.Now()
			c.latest.Store(&census{began, c.scan()})
		}
	}
	return c.latest.Load()
}

// scan passes over what it cannot read: a process or a socket that has just gone.
func (c *callers) scan() map[ports]string {
	hosts := map[ports]string{}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	holders := map[string]string{}
	for pid, host := range c.residents() {
		if process, err := proc.Proc(pid); err == nil {
			files, _ := process.FileDescriptorTargets()
			for _, file := range files {
				holders[file] = host
			}
		}
	}
	sockets, _ := proc.NetTCP() //nolint:staticcheck // Netlink would be faster, and is not in every kernel.
	for _, socket := range sockets {
		if host, held := holders[fmt.Sprintf("socket:[%d]", socket.Inode)]; held {
			hosts[ports{socket.LocalPort, socket.RemPort}] = host
		}
	}
	return hosts
}
