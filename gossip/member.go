// Package gossip spreads two hints among a cluster's daemons: who leads, and which NodeManagers
// seem to be gone. It owns one hashicorp/memberlist instance and its port, over TCP and UDP.
//
// Gossip is always encrypted, and grants nothing: a caller checks the leader by TLS and by its
// term, and only the leader's committed verdict loses a node. The package touches no file and none
// of the replicated state. It is not API.
package gossip

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/plyard/plyard/rpc/ids"
)

// leaveTimeout bounds how long Close tries to tell the others.
const leaveTimeout = 500 * time.Millisecond

// A Member is one process's place in the gossip. Its methods are safe for concurrent use, and none
// but Close waits for the network.
type Member struct {
	list    *memberlist.Memberlist
	address netip.AddrPort
	log     *slog.Logger
	leader  *leaderHint
	roster  *roster
	joiner  *joiner

	stop    context.CancelFunc
	running sync.WaitGroup
	closing sync.Once
}

// Start binds the gossip port and returns at once. It needs no seed to be in reach: the member
// joins in the background, and joins again whenever it loses sight of anyone.
func Start(config Config) (*Member, error) {
	if err := config.check(); err != nil {
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	port, address, err := listen(config)
	if err != nil {
		return nil, fmt.Errorf("start gossip: %w", err)
	}

	// memberlist refuses a crashed member's name at a new address for over a minute, so each start
	// of a process is a new member.
	name := config.Name + "/" + rand.Text()[:10]
	ctx, stop := context.WithCancel(context.Background())
	m := &Member{
		address: address,
		log:     config.Logger,
		leader:  newLeaderHint(),
		roster:  newRoster(),
		stop:    stop,
	}
	hooks := &delegate{self: name, card: config.card().encode(), leader: m.leader, roster: m.roster}

	settings := tuned()
	settings.Name = name
	settings.SecretKey = config.Key
	settings.Transport = transport{port, ctx}
	settings.AdvertiseAddr, settings.AdvertisePort = address.Addr().String(), int(address.Port())
	settings.Delegate, settings.Events, settings.Ping = hooks, hooks, hooks
	settings.Logger = log.New(debugWriter{ctx, config.Logger}, "", 0)

	if m.list, err = memberlist.Create(settings); err != nil {
		stop()
		_ = port.Shutdown() // the error above is the one to report
		return nil, fmt.Errorf("start gossip on %s: %w", address, err)
	}
	m.joiner = newJoiner(m.list, m.roster, address, config)
	m.running.Go(func() { m.joiner.run(ctx) })
	m.running.Go(func() { m.spread(ctx) })
	return m, nil
}

// Address returns the address that others use as a seed to reach this member.
func (m *Member) Address() string { return m.address.String() }

// AddSeeds adds gossip addresses to join, and tries them soon. It skips one that is not HOST:PORT,
// with a warning.
func (m *Member) AddSeeds(seeds ...string) { m.joiner.add(seeds) }

// Peers returns the sorted gossip addresses of the other members, live or lost within the last day,
// for the caller to keep as the next start's seeds. While it knows of none it returns the seeds, so
// that a start in isolation does not wipe what the caller kept.
func (m *Member) Peers() []string {
	if peers := m.roster.remembered(); len(peers) > 0 {
		return peers
	}
	return m.joiner.seedList()
}

// Replicas returns the sorted gRPC addresses of the other live members that are replicas.
func (m *Member) Replicas() []string { return m.roster.replicas() }

// Suspects returns, sorted, the NodeManagers that this member has seen alive and now holds as failed
// or departed. A NodeManager leaves the list when it is heard again or has restarted, or after a day.
//
// memberlist keeps its own "suspect" state to itself, so a crash shows here only once that
// suspicion has gone unrefuted, after a few seconds. A NodeManager that died before this member
// joined never shows.
func (m *Member) Suspects() []ids.Node { return m.roster.suspects() }

// SuspectsChanged returns a channel, for one receiver, that has a value whenever Suspects has
// changed since the last receive.
func (m *Member) SuspectsChanged() <-chan struct{} { return m.roster.changed }

// Close tells the others that the member leaves, for at most half a second, and frees the port.
// Closing again does nothing.
func (m *Member) Close() error {
	var err error
	m.closing.Do(func() {
		m.stop()
		m.running.Wait()
		if err := m.list.Leave(leaveTimeout); err != nil {
			m.log.Debug("left gossip unheard; the others will find out by probing", "error", err)
		}
		err = m.list.Shutdown()
	})
	return err
}

// A signal wakes one receiver, and never blocks whoever raises it.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
