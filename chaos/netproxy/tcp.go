package netproxy

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"time"
)

type host struct {
	Host
	udp *net.UDPConn

	mu        sync.Mutex
	listeners []*net.TCPListener
}

// Unplug has a host's ports refuse connections, as those of a dead process do. A proxy that accepted
// and then hung up would hide the very sign by which a dead leader is noticed.
func (n *Network) Unplug(name string) {
	h := n.hosts[name]
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, listener := range h.listeners {
		listener.Close()
	}
	h.listeners = nil
}

// Plug undoes Unplug.
func (n *Network) Plug(name string) error {
	h := n.hosts[name]
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, port := range h.TCPPorts[len(h.listeners):] {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(h.Front, port)))
		if err != nil {
			return err
		}
		h.listeners = append(h.listeners, listener)
		n.workers.Go(func() {
			for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
				n.workers.Go(func() { n.forwardTCP(caller, h.Name, netip.AddrPortFrom(h.Real, port)) })
			}
		})
	}
	return nil
}

func (n *Network) forwardTCP(caller net.Conn, host string, address netip.AddrPort) {
	ctx, hangUp := context.WithCancel(n.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { caller.Close() })
	accepted := time.Now()
	from := sync.OnceValue(func() string { return n.callers.hostOf(caller, accepted) })
	there := func() (string, string) { return from(), host }
	back := func() (string, string) { return host, from() }
	if !n.carry(ctx, there) || !n.carry(ctx, back) { // The handshake.
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { callee.Close() })
	n.workers.Go(func() { n.pump(ctx, callee, caller, back, hangUp) })
	n.pump(ctx, caller, callee, there, hangUp)
	<-ctx.Done()
}

// pump copies one direction. A hang-up is a message too, and waits like any other. So a failed write
// ends nothing here: the other direction will bring the news.
func (n *Network) pump(ctx context.Context, source, sink net.Conn, ends func() (from, to string), hangUp func()) {
	buffer := make([]byte, 64<<10)
	for {
		size, err := source.Read(buffer)
		if !n.carry(ctx, ends) || err != nil {
			hangUp()
			return
		}
		if _, err := sink.Write(buffer[:size]); err != nil {
			return
		}
	}
}

// carry waits until a stream's message would have arrived, and returns false if ctx ends first.
func (n *Network) carry(ctx context.Context, ends func() (from, to string)) bool {
	for ctx.Err() == nil {
		var wait <-chan time.Time
		f := n.decide(ends)
		switch {
		case f.cut:
		case f.lost:
			wait = time.After(retransmission)
		case f.delay > 0:
			wait = time.After(f.delay)
		default:
			return true
		}
		select {
		case <-wait:
			if !f.lost {
				return true
			}
		case <-f.lifted:
		case <-ctx.Done():
		}
	}
	return false
}
