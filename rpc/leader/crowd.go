package leader

import (
	"math/rand/v2"
	"time"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// A crowd is how a Conn spares a leader that has thousands of callers. Conn.mu guards it.
type crowd struct {
	pace      time.Duration // how often the caller hears from the leader anyway
	spread    time.Duration // the longest hold
	heldUntil time.Time     // zero until an outage
	hurried   int           // callers for whom there is no hold
}

// Pace says that the caller has just heard from the leader, and will every so often. A slower pace
// than the usual one marks a large cluster: the Conn then asks the leader for signs of life as much
// more seldom, and bears its silence as much longer. After a failover it stays away for a random time,
// so that thousands do not shake hands with the new leader at once.
func (c *Conn) Pace(every time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.crowd.heldUntil) {
		c.nudge()
	}
	c.crowd = crowd{pace: every, spread: plyardv1.ReturnWithin(every), hurried: c.crowd.hurried}
}

// Hurry keeps the Conn from staying away, until the function that it returns is called.
func (c *Conn) Hurry() (done func()) {
	count := func(delta int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.crowd.hurried += delta; c.crowd.spread > 0 && delta > 0 {
			c.announce(nil)
			c.nudge()
		}
	}
	count(+1)
	return func() { count(-1) }
}

// stretch lengthens a wait that suits the usual pace.
func (c *crowd) stretch(d time.Duration) time.Duration {
	return time.Duration(float64(d) * max(c.pace.Seconds()/plyardv1.UsualPace.Seconds(), 1))
}

// patience lengthens the usual one. A search connects to every replica, which is the last thing that a
// leader needs who is slow because of the crowd.
func (c *crowd) patience(usual time.Duration) time.Duration {
	if c.hurried > 0 {
		return c.stretch(usual)
	}
	return max(c.stretch(usual), c.spread/2)
}

// awayFrom has the hold of an outage count from its first sign, so that it holds the wait for an answer
// too. The leader's timeouts allow for the one or the other.
func (c *crowd) awayFrom(began time.Time) { c.hold(began) }

// hold returns how much longer to stay away from the replicas. The first call in an outage draws that time.
func (c *crowd) hold(now time.Time) time.Duration {
	if c.hurried > 0 {
		return 0
	}
	if c.spread > 0 && c.heldUntil.IsZero() {
		c.heldUntil = now.Add(rand.N(c.spread))
	}
	return max(c.heldUntil.Sub(now), 0)
}

// renew has a hold that is over drawn again. After a long outage, all would hear of its end at one moment.
func (c *crowd) renew(now time.Time) {
	if now.After(c.heldUntil) {
		c.heldUntil = time.Time{}
	}
}
