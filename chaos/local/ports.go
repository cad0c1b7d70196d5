package local

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
)

// A portKind is a port's place among the consecutive ones of a process.
type portKind int

const (
	grpcPort portKind = iota
	raftPort
	gossipPort
	metricsPort
	hadoopPort
	hadoopRESTPort
	portsEach
)

// Ports come from below the range that the kernel gives to outgoing connections, one of which
// would otherwise take the port of a process that is down.
const (
	lowestPort  = 10000
	highestPort = 29999
	portTries   = 200
)

const loopback = "127.0.0.1"

func (p *member) port(kind portKind) int { return p.Port + int(kind) }

// bound returns where the process listens.
func (p *member) bound(kind portKind) string {
	return net.JoinHostPort(p.Host, strconv.Itoa(p.port(kind)))
}

// address returns where the others reach it.
func (p *member) address(kind portKind) string {
	return net.JoinHostPort(cmp.Or(p.Front, p.Host), strconv.Itoa(p.port(kind)))
}

// claimPorts gives the process free ports. Until the claim is closed no other launcher on the
// machine takes them, though the process has yet to start or is down. The claim is the UDP twin of
// the gRPC port: daemons have no use for it, and it ends with its holder.
func (p *member) claimPorts() (claim io.Closer, err error) {
	for range portTries {
		p.Port = lowestPort + int(portsEach)*rand.N((highestPort+1-lowestPort)/int(portsEach))
		if claim, err = net.ListenPacket("udp", net.JoinHostPort(loopback, strconv.Itoa(p.Port))); err != nil {
			continue
		}
		if err = p.probePorts(); err == nil {
			return claim, nil
		}
		err = errors.Join(err, claim.Close())
	}
	return nil, fmt.Errorf("found no free ports from %d to %d for %s: %w", lowestPort, highestPort, p.Name, err)
}

func (p *member) probePorts() error {
	release := func(socket io.Closer, err error) error {
		if err != nil {
			return err
		}
		return socket.Close()
	}
	err := release(net.ListenPacket("udp", p.bound(gossipPort)))
	for kind := range portsEach {
		err = errors.Join(err, release(net.Listen("tcp", p.bound(kind))))
	}
	return err
}

func (c *Cluster) releasePorts() {
	for _, claim := range c.claims {
		_ = claim.Close() // It may be closed already.
	}
}
