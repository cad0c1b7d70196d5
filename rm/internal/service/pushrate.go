package service

import (
	"math"
	"sync"
	"time"
)

const (
	// rateWindow is the time over which a pushRate forgets.
	rateWindow = 100 * time.Millisecond
	// calmPushes is how many pushes a window may hold before any node rests.
	calmPushes  = 50
	restPerPush = time.Millisecond
	longestRest = 250 * time.Millisecond
)

// A pushRate counts the recent pushes to all nodes. A message costs several times as much as a grant in it, so
// in a rush each node rests after a push, and its next one carries more. No first push is ever delayed.
type pushRate struct {
	mu     sync.Mutex
	recent float64
	at     time.Time
}

// note counts a push, and returns how long its node is to rest.
func (r *pushRate) note(now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent = 1 + r.recent*math.Exp(-max(now.Sub(r.at).Seconds(), 0)/rateWindow.Seconds())
	r.at = now
	return min(time.Duration(max(r.recent-calmPushes, 0))*restPerPush, longestRest)
}
