package gossip

import (
	"context"
	"sync"

	"github.com/hashicorp/memberlist"

	"github.com/plyard/plyard/rpc/ids"
)

// relayFanout is how many members each one tells when it hears of a new leader.
const relayFanout = 3

// A Hint says where a leader was. That leader may have died since.
type Hint struct {
	ids.Leadership
	Address string // the leader's gRPC address, as HOST:PORT
}

// Announce tells the cluster that this member leads. It never blocks, and a hint no higher than the
// one already known changes nothing.
//
// The hint travels in three ways. The leader sends it to every member it knows. Each member that
// finds it new sends it to a few more. And it rides on every answer to a probe and on every exchange
// of states, so a member that missed the packets has it a probe later, and a new one on joining.
func (m *Member) Announce(hint Hint) {
	if err := checkAddress(hint.Address); err != nil {
		m.log.Error("cannot announce the leader by gossip", "error", err)
		return
	}
	if m.leader.offer(hint) {
		m.leader.announced.raise()
	}
}

// Leader returns the highest hint that this member has seen, and whether it has seen any.
func (m *Member) Leader() (Hint, bool) { return m.leader.get() }

// LeaderChanged returns a channel, for one receiver, that has a value whenever Leader has changed
// since the last receive.
func (m *Member) LeaderChanged() <-chan struct{} { return m.leader.changed }

// spread sends each new hint at once, where memberlist's own broadcasts would wait for a tick at every hop.
func (m *Member) spread(ctx context.Context) {
	for {
		var targets []string
		select {
		case <-ctx.Done():
			return
		case <-m.leader.announced:
			targets = m.roster.live()
		case <-m.leader.heard:
			targets = sample(m.roster.live(), relayFanout)
		}
		message := m.leader.encoded()
		for _, target := range targets {
			if err := m.list.SendToAddress(memberlist.Address{Addr: target}, message); err != nil {
				m.log.Debug("cannot send the leader hint", "to", target, "error", err)
			}
		}
	}
}

// A leaderHint holds the highest hint seen.
type leaderHint struct {
	changed   signal // for the Member's caller
	announced signal // this member is the source of a new hint
	heard     signal // another member is

	mu   sync.Mutex
	best Hint // without an address until there is one
}

func newLeaderHint() *leaderHint {
	return &leaderHint{changed: newSignal(), announced: newSignal(), heard: newSignal()}
}

func (l *leaderHint) get() (Hint, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.best, l.best.Address != ""
}

// offer keeps hint if it is the highest so far, and reports whether it was.
func (l *leaderHint) offer(hint Hint) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.best.Address != "" && !l.best.Before(hint.Leadership) {
		return false
	}
	l.best = hint
	l.changed.raise()
	return true
}

// hear takes in what another member's encoded returned.
func (l *leaderHint) hear(data []byte) {
	if hint, ok := decodeHint(data); ok && l.offer(hint) {
		l.heard.raise()
	}
}

// encoded returns the hint for the wire, or nothing if there is none.
func (l *leaderHint) encoded() []byte {
	if hint, ok := l.get(); ok {
		return hint.encode()
	}
	return nil
}
