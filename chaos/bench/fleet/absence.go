package fleet

import (
	"math/rand/v2"
	"sync"
	"time"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// An absence is the time for which a node stays away once it has lost its leader, as a NodeManager would.
//
// A machine clears up its dead connection at once. Here the first to return would wait until all had
// done so, a second for 10,000. So each does it at the end of its absence, which no replica can tell.
type absence struct {
	mu     sync.Mutex
	within time.Duration
	until  time.Time // zero while it has a leader
}

func (a *absence) setPace(pace time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.within = pb.ReturnWithin(pace)
}

// left begins an absence if there is none, and returns how much of it is left.
func (a *absence) left() time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.until.IsZero() {
		a.until = time.Now().Add(rand.N(a.within + rumourEvery))
	}
	return time.Until(a.until)
}

// rest is left, for a node that then returns.
func (a *absence) rest() time.Duration {
	left := a.left()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.until = time.Time{}
	return left
}
