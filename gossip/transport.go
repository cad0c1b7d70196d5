package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/memberlist"
)

// A free TCP port may be taken for UDP, so picking one can take several tries.
const freePortTries = 10

// listen binds the gossip port, and returns it with the address to advertise.
func listen(config Config) (*memberlist.NetTransport, netip.AddrPort, error) {
	bind, err := resolveOwn(config.Bind)
	if err != nil {
		return nil, netip.AddrPort{}, fmt.Errorf("bind address %w", err)
	}
	advertise := bind
	if config.Advertise != "" {
		if advertise, err = resolveOwn(config.Advertise); err != nil {
			return nil, netip.AddrPort{}, fmt.Errorf("advertised address %w", err)
		}
	}
	// Debian gives a machine's own name a loopback address. Others look the name up for themselves
	// when they dial it, but gossip carries addresses.
	if host, _, _ := net.SplitHostPort(config.Advertise); bind.Addr().IsUnspecified() && advertise.Addr().IsLoopback() && net.ParseIP(host) == nil {
		advertise = netip.AddrPortFrom(cmp.Or(outwardAddress(), advertise.Addr()), advertise.Port())
	}
	if advertise.Addr().IsUnspecified() {
		return nil, netip.AddrPort{}, fmt.Errorf("%s stands for every interface, so others cannot reach it: advertise one of this machine's addresses", advertise)
	}
	port, err := bindPort(bind, config.Logger)
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	if advertise.Port() == 0 {
		advertise = netip.AddrPortFrom(advertise.Addr(), uint16(port.GetAutoBindPort()))
	}
	return port, advertise, nil
}

// resolveOwn reads one of the member's own addresses. An empty host stands for every interface.
func resolveOwn(address string) (netip.AddrPort, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return netip.AddrPort{}, fmt.Errorf("%.80q is not HOST:PORT", address)
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%.80q: %w", address, err)
	}
	if resolved.Zone != "" {
		return netip.AddrPort{}, fmt.Errorf("%.80q has a zone, which gossip cannot carry: use an address that is not link-local", address)
	}
	if resolved.IP == nil {
		resolved.IP = net.IPv4zero
	}
	return netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), uint16(resolved.Port)), nil
}

// outwardAddress returns the first address of the machine that others could reach, if it has one.
func outwardAddress() netip.Addr {
	addresses, _ := net.InterfaceAddrs() // Failing that, it has none.
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
			return prefix.Addr()
		}
	}
	return netip.Addr{}
}

func bindPort(bind netip.AddrPort, logger *slog.Logger) (*memberlist.NetTransport, error) {
	for try := 1; ; try++ {
		port, err := memberlist.NewNetTransport(&memberlist.NetTransportConfig{
			BindAddrs: []string{bind.Addr().String()},
			BindPort:  int(bind.Port()),
			Logger:    slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
		})
		// memberlist flattens the cause into text.
		if err == nil || !strings.Contains(err.Error(), syscall.EADDRINUSE.Error()) {
			return port, err
		}
		if bind.Port() != 0 || try == freePortTries {
			return nil, fmt.Errorf("%s: %w (gossip needs the port for both TCP and UDP): stop what holds it, or choose another port", bind, syscall.EADDRINUSE)
		}
	}
}

// A transport ends its outgoing streams with ctx. memberlist has no way to cancel a join, and
// Close would wait out the timeout of one with a frozen or unreachable seed.
type transport struct {
	*memberlist.NetTransport
	ctx context.Context
}

func (t transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	conn, err := dialer.DialContext(t.ctx, "tcp", to.Addr)
	if err != nil {
		return nil, err
	}
	return stream{conn, context.AfterFunc(t.ctx, func() { _ = conn.Close() })}, nil
}

type stream struct {
	net.Conn
	release func() bool
}

func (s stream) Close() error {
	s.release()
	return s.Conn.Close()
}

// A debugWriter passes memberlist's log on at debug level: what it calls errors, such as a peer that
// does not answer, are routine here. It falls silent with ctx, since memberlist's timers outlive it.
type debugWriter struct {
	ctx context.Context
	log *slog.Logger
}

func (w debugWriter) Write(line []byte) (int, error) {
	if w.ctx.Err() == nil {
		w.log.Debug(strings.TrimSpace(string(line)))
	}
	return len(line), nil
}
