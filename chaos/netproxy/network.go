// Package netproxy is a faulty network between processes on one Linux machine, which needs no root.
// Each host listens on one loopback address and is dialled on another, where the proxy forwards its
// TCP and UDP. It knows nothing of what it carries. It is not API.
package netproxy

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Host is a machine as the network sees it.
type Host struct {
	Name string
	// It listens on Real, and is dialled on Front at the same ports. It sends UDP from its own port.
	Real, Front netip.Addr
	TCPPorts    []uint16
	UDPPort     uint16
}

// A Rule is what the network does to the messages that it selects. Those to and from processes that
// are on no host, such as clients, are never touched.
type Rule struct {
	Selects func(from, to string) bool
	// Cut drops datagrams, and holds a stream's bytes as TCP does until the rule is lifted.
	Cut bool
	// Delay holds each message for at least this long.
	Delay time.Duration
	// Loss is the share of datagrams to drop, and of a stream's messages to hold for a retransmission.
	Loss float64

	touched atomic.Int64
}

// retransmission is the least time after which Linux sends a lost segment again.
const retransmission = 200 * time.Millisecond

// A Network is safe for concurrent use.
type Network struct {
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	callers *callers
	hosts   map[string]*host

	mu     sync.Mutex
	rules  []*Rule
	lifted chan struct{} // Closed and replaced when a rule is lifted.
}

// Start forwards to the hosts. residents returns the host of each process that is on one, by pid.
func Start(hosts []Host, residents func() map[int]string) (*Network, error) {
	n := &Network{callers: &callers{residents: residents}, hosts: map[string]*host{}, lifted: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	for _, h := range hosts {
		n.hosts[h.Name] = &host{Host: h}
	}
	for name, h := range n.hosts {
		if err := errors.Join(n.listenUDP(h), n.Plug(name)); err != nil {
			n.Close()
			return nil, err
		}
	}
	for _, h := range n.hosts {
		n.workers.Go(func() { n.forwardUDP(h) })
	}
	return n, nil
}

// Close ends all forwarding.
func (n *Network) Close() {
	n.cancel()
	for name := range n.hosts {
		n.Unplug(name)
	}
	n.workers.Wait()
}

// Impose puts a rule in force. lift ends it, and returns how many messages it has touched.
func (n *Network) Impose(rule *Rule) (lift func() int64) {
	n.callers.since(time.Now()) // So that no message on an open connection waits for a census.
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rules = append(slices.Clone(n.rules), rule)
	return func() int64 {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.rules = slices.DeleteFunc(slices.Clone(n.rules), func(r *Rule) bool { return r == rule })
		close(n.lifted)
		n.lifted = make(chan struct{})
		return rule.touched.Load()
	}
}

// A fate is what the rules in force do to one message.
type fate struct {
	cut, lost bool
	delay     time.Duration
	lifted    <-chan struct{}
}

// decide calls ends only if there is a rule, since finding a connection's caller is costly.
func (n *Network) decide(ends func() (from, to string)) fate {
	n.mu.Lock()
	rules, f := n.rules, fate{lifted: n.lifted}
	n.mu.Unlock()
	for _, rule := range rules {
		if from, to := ends(); from == "" || to == "" || from == to || !rule.Selects(from, to) {
			continue
		}
		lost := rand.Float64() < rule.Loss
		f.cut, f.lost, f.delay = f.cut || rule.Cut, f.lost || lost, f.delay+rule.Delay
		if rule.Cut || lost || rule.Delay > 0 {
			rule.touched.Add(1)
		}
	}
	return f
}
