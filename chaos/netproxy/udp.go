package netproxy

import (
	"bytes"
	"context"
	"net"
	"net/netip"
	"time"
)

func (n *Network) listenUDP(h *host) (err error) {
	if h.udp, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(h.Front, h.UDPPort))); err == nil {
		context.AfterFunc(n.ctx, func() { h.udp.Close() })
	}
	return err
}

// forwardUDP sends each datagram on from its sender's front, so that a reply comes back this way too.
func (n *Network) forwardUDP(to *host) {
	senders := map[netip.AddrPort]*host{}
	for _, h := range n.hosts {
		senders[netip.AddrPortFrom(h.Real, h.UDPPort)] = h
	}
	buffer := make([]byte, 64<<10)
	for {
		size, source, err := to.udp.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		from := senders[source]
		if from == nil {
			continue
		}
		if f := n.decide(func() (string, string) { return from.Name, to.Name }); !f.cut && !f.lost {
			datagram := bytes.Clone(buffer[:size])
			time.AfterFunc(f.delay, func() {
				_, _ = from.udp.WriteToUDPAddrPort(datagram, netip.AddrPortFrom(to.Real, to.UDPPort)) // UDP promises nothing.
			})
		}
	}
}
