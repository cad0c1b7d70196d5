package gossip

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/plyard/plyard/rpc/auth"
)

const (
	// The pause between rounds of joins doubles from the first to one of the other two.
	firstPause   = 50 * time.Millisecond
	cutOffPause  = 500 * time.Millisecond
	settledPause = 3 * time.Second

	joinsPerRound = 8
	// Daemons start in any order, so failing to join is worth a warning only after this long.
	patience = 15 * time.Second
)

// A joiner keeps joining the seeds and the remembered peers that are not live members. memberlist
// stops talking to a member soon after it fails, so without this the halves of a partition never merge.
type joiner struct {
	list   *memberlist.Memberlist
	roster *roster
	self   netip.AddrPort
	role   auth.Role
	log    *slog.Logger
	added  signal

	mu    sync.Mutex
	seeds []string
}

func newJoiner(list *memberlist.Memberlist, roster *roster, self netip.AddrPort, config Config) *joiner {
	return &joiner{
		list: list, roster: roster, self: self, role: config.Role, log: config.Logger,
		added: newSignal(), seeds: sortedSet(tidySeeds(config.Seeds)),
	}
}

func (j *joiner) add(seeds []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, seed := range tidySeeds(seeds) {
		if err := checkAddress(seed); err != nil {
			j.log.Warn("skipping a gossip seed", "error", err)
		} else if i, known := slices.BinarySearch(j.seeds, seed); !known {
			j.seeds = slices.Insert(j.seeds, i, seed)
			j.added.raise()
		}
	}
}

func (j *joiner) seedList() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.seeds)
}

type joinResult struct {
	address string
	err     error
}

// run gives each join its own goroutine, so that a frozen seed holds up no other.
func (j *joiner) run(ctx context.Context) {
	results := make(chan joinResult)
	busy := map[string]bool{}
	pause := firstPause
	lastInTouch, warned := time.Now(), false
	round := time.After(0)
	for {
		select {
		case <-ctx.Done():
			for range busy {
				<-results
			}
			return

		case <-j.added:
			pause, round = firstPause, time.After(0)

		case result := <-results:
			delete(busy, result.address)
			if result.err != nil && ctx.Err() == nil && !warned && time.Since(lastInTouch) > patience {
				warned = true
				j.log.Warn("cannot join the cluster's gossip, and keep trying: check the address, the firewall (TCP and UDP), and that the credentials are this cluster's",
					"address", result.address, "error", result.err)
			}

		case now := <-round:
			j.roster.forget(now)
			absent := slices.DeleteFunc(j.absent(), func(address string) bool { return busy[address] })
			for _, address := range sample(absent, joinsPerRound) {
				busy[address] = true
				go func() { results <- joinResult{address, j.join(ctx, address)} }()
			}
			longest := cutOffPause
			if j.inTouch() {
				longest, lastInTouch, warned = settledPause, now, false
			}
			pause = min(2*pause, longest)
			round = time.After(pause)
		}
	}
}

// inTouch reports whether the member has company that includes a replica, be it the member itself.
// NodeManagers that see only each other will hear of no leader.
func (j *joiner) inTouch() bool {
	return slices.ContainsFunc(j.roster.boots(), func(b boot) bool {
		return b.role == auth.RoleRM || j.role == auth.RoleRM
	})
}

// absent returns the known addresses at which there is no live member.
func (j *joiner) absent() []string {
	return j.withoutPresent(sortedSet(append(j.seedList(), j.roster.remembered()...)))
}

func (j *joiner) withoutPresent(addresses []string) []string {
	live := j.roster.live()
	return slices.DeleteFunc(addresses, func(address string) bool {
		_, isLive := slices.BinarySearch(live, address)
		return isLive || address == j.self.String()
	})
}

// join resolves the address itself, because memberlist's lookup cannot be cancelled.
func (j *joiner) join(ctx context.Context, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return err
	}
	targets := make([]string, len(ips))
	for i, ip := range ips {
		targets[i] = net.JoinHostPort(ip.Unmap().WithZone("").String(), port)
	}
	_, err = j.list.Join(j.withoutPresent(targets))
	return cmp.Or(errors.Unwrap(err), err) // memberlist lists even one failure on several lines.
}

// sample reorders addresses, and returns up to n of them at random.
func sample(addresses []string, n int) []string {
	rand.Shuffle(len(addresses), func(a, b int) { addresses[a], addresses[b] = addresses[b], addresses[a] })
	return addresses[:min(n, len(addresses))]
}
