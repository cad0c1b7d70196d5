// Package daemontest serves tests that run daemons in their own process. It is not API.
package daemontest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// Ports come in blocks, from below the range that the kernel gives to outgoing connections.
const (
	lowestPort = 10000
	blockPorts = 4
	blocks     = 5000
)

// claims keeps its sockets from the garbage collector.
var claims sync.Map

// Ports returns the first of four loopback ports that stay free while their server is down. It holds
// the first one's UDP twin until the process ends, which is how tests and local clusters keep off
// each other's ports.
func Ports() int {
	address := func(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
	for {
		port := lowestPort + blockPorts*rand.N(blocks)
		claim, err := net.ListenPacket("udp", address(port))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		for i := 0; i < blockPorts && err == nil; i++ {
			var probe net.Listener
			if probe, err = net.Listen("tcp", address(port+i)); err == nil {
				err = probe.Close()
			}
		}
		if err == nil {
			return port
		}
	}
}

// Main runs a package's tests, and fails them if a goroutine outlives them. A probe that memberlist
// has begun runs on to its timeout, so the check has to wait.
func Main(m *testing.M) { goleak.VerifyTestMain(patient{m}) }

type patient struct{ *testing.M }

func (p patient) Run() int {
	status := p.M.Run()
	for deadline := time.Now().Add(time.Minute); status == 0 && goleak.Find() != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	return status
}
