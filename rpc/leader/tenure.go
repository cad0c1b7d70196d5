package leader

import (
	"context"
	"time"

	"github.com/plyard/plyard/rpc/ids"
)

// The ways to find a leader.
const (
	byGossip   = "gossip"
	byRedirect = "redirect"
	byPeers    = "peers"
)

// A tenure is the time for which a Conn sends its calls to one leader.
type tenure struct {
	address string
	foundBy string

	ctx context.Context // ends with the tenure, and takes its calls along
	end context.CancelFunc

	// Conn.mu guards the rest.
	leadership ids.Leadership
	failed     bool      // a call got UNAVAILABLE, and the leader has not vouched for itself since
	heard      time.Time // when it last answered
	owed       time.Time // when it was first sent something after that; zero if it owes nothing
}

func (t *tenure) hear(now time.Time) { t.heard, t.owed = now, time.Time{} }

func (t *tenure) expect(now time.Time) {
	if t.owed.IsZero() {
		t.owed = now
	}
}

// news wakes the calls that wait for a leader.
type news struct {
	arrived chan struct{}
	refusal error // set if waiting is of no use
}

func newNews() *news { return &news{arrived: make(chan struct{})} }

// announce needs c.mu.
func (c *Conn) announce(refusal error) {
	c.news.refusal = refusal
	close(c.news.arrived)
	c.news = newNews()
}

// follow ends the current tenure and begins another. It needs c.mu.
func (c *Conn) follow(address string, l ids.Leadership, foundBy string) {
	if c.current != nil {
		c.current.end()
	}
	t := &tenure{address: address, leadership: l, foundBy: foundBy}
	t.ctx, t.end = context.WithCancel(c.open)
	c.current = t
	c.announce(nil)
	c.nudge()
}

// weigh acts on what one replica says. It needs c.mu.
func (c *Conn) weigh(a answer, now time.Time) {
	c.answers[a.from] = a
	if c.vouched.Before(a.leadership) {
		c.vouched = a.leadership
	}
	t := c.current
	if a.err != nil || t != nil && a.leadership.Before(t.leadership) {
		return
	}
	c.setReplicas(a.replicas)
	newer := t == nil || t.leadership.Before(a.leadership)
	switch {
	case a.leader == "":
	case a.leader != a.from:
		// Followers go on naming a dead leader for a while, so their word restores no trust.
		if newer {
			c.follow(a.leader, a.leadership, byRedirect)
		}
	case newer || a.leader != t.address:
		c.follow(a.leader, a.leadership, byPeers)
		c.current.hear(now)
	default:
		t.hear(now)
		t.failed = false
		c.announce(nil)
	}
}

// doubt makes new calls wait until t's leader vouches for itself or is replaced.
func (c *Conn) doubt(t *tenure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t.failed = true
	c.nudge()
}
