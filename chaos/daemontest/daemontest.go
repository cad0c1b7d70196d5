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

// Ports come in blocks, from below the range that the kernel gives to outgoing connections. They
// are the blocks of a local cluster, or a claim would not keep one off.
const (
	lowestPort = 10000
	blockPorts = 6
	blocks     = 20000 / blockPorts
)

// claims keeps its sockets from the garbage collector.
var claims sync.Map

// Ports returns the first of six loopback ports that stay free while their server is down. It holds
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
		// A probe that listened would live on in any child that is being forked, and take the port itself.
		free := true
		for i := 0; i < blockPorts && free; i++ {
			if probe, err := net.Dial("tcp", address(port+i)); err == nil {
				free, _ = false, probe.Close()
			}
		}
		if free {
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
