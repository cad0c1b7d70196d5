package gate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/plyard/plyard/rpc/auth"
)

// burst is how far ahead of the rate a user may get.
const burst = time.Second

// A Throttle holds each user to a rate of calls to the leader. It spares admins, who must be able
// to act in a flood; daemons and masters, whose silence ends containers; and the calls that find
// the leader, or a throttled client would take it for dead. It is safe for concurrent use.
type Throttle struct {
	rate int

	mu sync.Mutex
	// paidUntil is when each user's calls so far would have been made at the rate. It grows with
	// the identities, which are bounded.
	paidUntil map[string]time.Time
}

// NewThrottle returns a throttle for so many calls a second, or with 0 for any number.
func NewThrottle(rate int) *Throttle { return &Throttle{rate: rate, paidUntil: map[string]time.Time{}} }

// Admit counts a call, or refuses it.
func (t *Throttle) Admit(ctx context.Context, method string) error {
	return t.admit(auth.Caller(ctx), method, time.Now())
}

func (t *Throttle) admit(caller auth.Identity, method string, now time.Time) error {
	if t.rate <= 0 || caller.Role != auth.RoleUser || !leaderOnly(method) {
		return nil
	}
	wait := t.take(caller.Name, now)
	if wait == 0 {
		return nil
	}
	return tryLater(fmt.Sprintf("%s is past the limit of %d calls a second (--user-rate)", caller.Name, t.rate), wait)
}

// take counts one call, or returns how much too early it comes. A refused call costs nothing.
func (t *Throttle) take(user string, now time.Time) (wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ahead := max(t.paidUntil[user].Sub(now), 0) + time.Second/time.Duration(t.rate)
	if ahead > burst {
		return ahead - burst
	}
	t.paidUntil[user] = now.Add(ahead)
	return 0
}
