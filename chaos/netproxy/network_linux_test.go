package netproxy_test

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/netproxy"
)

// A pair is two hosts. The test's process is on "a", so all that it dials comes from there.
type pair struct {
	*netproxy.Network
	t        *testing.T
	a, b     *net.UDPConn
	listener net.Listener // b's.
}

var inner, front = netip.MustParseAddr("127.0.9.1"), netip.MustParseAddr("127.1.9.1")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func portOf(address net.Addr) uint16 { return netip.MustParseAddrPort(address.String()).Port() }

func frontOf(address net.Addr) netip.AddrPort { return netip.AddrPortFrom(front, portOf(address)) }

func newPair(t *testing.T, resident bool) pair {
	udp := func() *net.UDPConn { return must(net.ListenUDP("udp", &net.UDPAddr{IP: inner.AsSlice()})) }
	p := pair{t: t, a: udp(), b: udp(), listener: must(net.Listen("tcp", inner.String()+":0"))}
	p.Network = must(netproxy.Start([]netproxy.Host{
		{Name: "a", Real: inner, Front: front, UDPPort: portOf(p.a.LocalAddr())},
		{Name: "b", Real: inner, Front: front, UDPPort: portOf(p.b.LocalAddr()), TCPPorts: []uint16{portOf(p.listener.Addr())}},
	}, func() map[int]string { return map[bool]map[int]string{true: {os.Getpid(): "a"}}[resident] }))
	t.Cleanup(func() {
		p.Close()
		p.a.Close()
		p.b.Close()
		p.listener.Close()
	})
	return p
}

func (p pair) connect() (a, b net.Conn) {
	a = must(net.Dial("tcp", frontOf(p.listener.Addr()).String()))
	b = must(p.listener.Accept())
	p.t.Cleanup(func() { a.Close(); b.Close() })
	return a, b
}

func send(conn net.Conn, text string) { must(conn.Write([]byte(text))) }

func (p pair) receives(conn net.Conn, want string) {
	p.t.Helper()
	buffer := make([]byte, 100)
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	if n, err := conn.Read(buffer); string(buffer[:n]) != want || want == "" && !errors.Is(err, io.EOF) {
		p.t.Fatalf("received %q and %v, want %q", buffer[:n], err, want)
	}
}

// hearsNothing cannot fail by being slow: it can only miss a leak.
func (p pair) hearsNothing(conn net.Conn) {
	p.t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(200 * time.Millisecond))
	if n, err := conn.Read(make([]byte, 100)); !errors.Is(err, os.ErrDeadlineExceeded) {
		p.t.Fatalf("%d bytes came through a cut, with %v", n, err)
	}
}

// fromA aims a rule at the messages from a. It returns a channel that tells when it has met one.
func fromA(rule *netproxy.Rule) (_ *netproxy.Rule, met <-chan struct{}) {
	seen := make(chan struct{}, 100)
	rule.Selects = func(from, _ string) bool {
		if from == "a" {
			seen <- struct{}{}
		}
		return from == "a"
	}
	return rule, seen
}

func TestAOneWayCutHoldsAStreamAndItsHangUpUntilItIsLifted(t *testing.T) {
	p := newPair(t, true)
	a, b := p.connect()
	rule, met := fromA(&netproxy.Rule{Cut: true})
	lift := p.Impose(rule)
	send(b, "back")
	p.receives(a, "back")
	send(a, "there")
	a.Close()
	<-met
	p.hearsNothing(b)

	lift()
	p.receives(b, "there")
	p.receives(b, "")
}

func TestACutDropsDatagramsForGoodAndRepliesComeBackThroughTheFront(t *testing.T) {
	p := newPair(t, true)
	rule, met := fromA(&netproxy.Rule{Cut: true})
	lift := p.Impose(rule)
	must(p.a.WriteToUDPAddrPort([]byte("dropped"), frontOf(p.b.LocalAddr())))
	<-met
	lift()

	must(p.a.WriteToUDPAddrPort([]byte("ping"), frontOf(p.b.LocalAddr())))
	buffer := make([]byte, 100)
	n, source, err := p.b.ReadFromUDPAddrPort(buffer)
	if string(buffer[:n]) != "ping" || source != frontOf(p.a.LocalAddr()) {
		t.Fatalf("received %q from %s: %v", buffer[:n], source, err)
	}
	if touched := p.Impose(rule)(); touched != 1 {
		t.Errorf("the rule has touched %d messages, want 1", touched)
	}
}

func TestDelayAndLossSlowAStreamAndKeepItWhole(t *testing.T) {
	p := newPair(t, true)
	a, b := p.connect()
	const delay = 100 * time.Millisecond
	rule, _ := fromA(&netproxy.Rule{Delay: delay, Loss: 0.3})
	p.Impose(rule)
	for _, word := range []string{"one", "two", "three"} {
		sent := time.Now()
		send(a, word)
		if p.receives(b, word); time.Since(sent) < delay {
			t.Fatalf("%q arrived after only %s", word, time.Since(sent))
		}
	}
}

func TestAClientOnNoHostPassesEveryCut(t *testing.T) {
	p := newPair(t, false)
	lift := p.Impose(&netproxy.Rule{Cut: true, Selects: func(string, string) bool { return true }})
	a, b := p.connect()
	send(a, "hello")
	if p.receives(b, "hello"); lift() != 0 {
		t.Error("the rule has touched a client's message")
	}
}

func TestAnUnpluggedHostRefusesConnections(t *testing.T) {
	p := newPair(t, true)
	p.Unplug("b")
	if _, err := net.Dial("tcp", frontOf(p.listener.Addr()).String()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("dialling gave %v", err)
	}
	if err := p.Plug("b"); err != nil {
		t.Fatal(err)
	}
	a, b := p.connect()
	send(a, "again")
	p.receives(b, "again")
}
