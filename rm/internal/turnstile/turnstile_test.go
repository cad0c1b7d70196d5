package turnstile_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/plyard/plyard/rm/internal/turnstile"
)

// The wait is counted in the crowd's turns, so a slow machine changes nothing.
func TestACrowdIsOvertakenByWhoeverIsNotInItsLane(t *testing.T) {
	t.Run("raft", func(t *testing.T) { overtake(t, runtime.Gosched) }) // To the back of the queue, where the network's news also goes.
	t.Run("a master", func(t *testing.T) { overtake(t, turnstile.Others.Pass) })
}

func overtake(t *testing.T, wait func()) {
	const crowd = 50_000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	var ready, finished sync.WaitGroup
	var served atomic.Int64
	burst := make(chan struct{})
	ready.Add(crowd)
	for range crowd {
		finished.Go(func() {
			ready.Done()
			<-burst
			turnstile.Nodes.Pass()
			served.Add(1)
		})
	}
	ready.Wait()
	close(burst)
	wait()
	if before := served.Load(); before > crowd/2 {
		t.Errorf("%d of %d were served first", before, crowd)
	}
	finished.Wait()
}
