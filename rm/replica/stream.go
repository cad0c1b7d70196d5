package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

// After the TLS handshake the caller sends greetingVersion and its id, and the called replica
// answers in kind. The caller hangs up on anyone but the replica it wants: one that lost its data
// and came back at the same address must not vote or acknowledge in its predecessor's name.
const greetingVersion = 1

var errWrongReplica = errors.New("another replica answers there")

// A stream is raft's StreamLayer: mutual TLS between replicas that know each other's id.
type stream struct {
	listener  net.Listener
	advertise string
	tls       *tls.Config
	self      ID
	timeout   time.Duration
	hangups   chan ID // callers whose connection has ended

	ctx    context.Context
	cancel context.CancelFunc

	mu   sync.Mutex
	open map[*conn]struct{}
}

func newStream(cfg Config, self ID) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	return &stream{
		listener: cfg.Listener, advertise: cfg.Advertise, tls: cfg.TLS, self: self, timeout: cfg.callTimeout(),
		hangups: make(chan ID, 64), ctx: ctx, cancel: cancel, open: map[*conn]struct{}{},
	}
}

// route packs an id and an address into the one string that raft's transport hands to Dial.
func route(id raft.ServerID, address raft.ServerAddress) raft.ServerAddress {
	return raft.ServerAddress(id) + "@" + address
}

func (s *stream) Dial(to raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	id, address, _ := strings.Cut(string(to), "@")
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	plain, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := s.track(tls.Client(plain, s.tls))
	peer, err := c.greet(timeout)
	if err == nil && peer != ID(id) {
		err = fmt.Errorf("replica %s is not at %s: %w, %s", id, address, errWrongReplica, peer)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Accept leaves the handshakes to the connection's first Read, so a silent caller delays nobody.
func (s *stream) Accept() (net.Conn, error) {
	plain, err := s.listener.Accept()
	if err != nil {
		return nil, err
	}
	return &inboundConn{conn: s.track(tls.Server(plain, s.tls))}, nil
}

func (s *stream) Addr() net.Addr { return advertised(s.advertise) }

// Close shuts the port first, so that a follower which sees its connection end finds it shut.
func (s *stream) Close() error {
	err := s.listener.Close()
	s.cancel()
	s.disconnect()
	return err
}

func (s *stream) disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.open {
		c.NetConn().Close()
	}
	clear(s.open)
}

// track comes before the handshake, or a certificate that passes just before a disconnect would outlast it.
func (s *stream) track(secured *tls.Conn) *conn {
	c := &conn{secured, s}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		c.NetConn().Close()
	} else {
		s.open[c] = struct{}{}
	}
	return c
}

type advertised string

func (advertised) Network() string { return "tcp" }

func (a advertised) String() string { return string(a) }

type conn struct {
	*tls.Conn
	stream *stream
}

// Close skips TLS's goodbye, which can wait for seconds on a frozen peer.
func (c *conn) Close() error {
	c.stream.mu.Lock()
	delete(c.stream.open, c)
	c.stream.mu.Unlock()
	return c.NetConn().Close()
}

func (c *conn) greet(timeout time.Duration) (ID, error) {
	if err := c.SetDeadline(time.Now().Add(timeout)); err != nil {
		return "", err
	}
	greeting := append([]byte{greetingVersion}, c.stream.self...)
	if _, err := c.Write(greeting); err != nil {
		return "", err
	}
	if _, err := io.ReadFull(c.Conn, greeting); err != nil {
		return "", err
	}
	if greeting[0] != greetingVersion {
		return "", fmt.Errorf("%s speaks version %d on the Raft port, not %d", c.RemoteAddr(), greeting[0], greetingVersion)
	}
	return ID(greeting[1:]), c.SetDeadline(time.Time{})
}

// An inboundConn is used by one goroutine, which reads before it writes.
type inboundConn struct {
	*conn
	caller ID
}

func (c *inboundConn) Read(p []byte) (n int, err error) {
	if c.caller == "" {
		if c.caller, err = c.greet(c.stream.timeout); err != nil {
			return 0, fmt.Errorf("greet %s: %w", c.RemoteAddr(), err)
		}
	}
	return c.conn.Read(p)
}

func (c *inboundConn) Close() error {
	if c.caller != "" {
		select {
		case c.stream.hangups <- c.caller:
		default: // only a hint: the election timeout stands behind it
		}
	}
	return c.conn.Close()
}
