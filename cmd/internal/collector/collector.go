// Package collector sets how much garbage a process may gather before Go collects it.
//
// Go's rule is as much again as is live, and it begins at the last moment. A small replica in a burst would then
// spend a sixth of its time collecting to save a few megabytes. A large one would take twice the memory that it needs,
// and every call would have to help to finish in time, for two seconds in which commits queue behind them.
package collector

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/rpc/wait"
)

const (
	lookEvery = 250 * time.Millisecond
	// wantedRest is the time between collections for which a small replica gathers more than is live.
	wantedRest = 2 * time.Second
	// cheapBytes is how much garbage is not worth saving.
	cheapBytes                = 256 << 20
	leastPercent, mostPercent = 100, 400
	// earlyPercent is where a large replica begins to collect, with the rest of leastPercent to finish in.
	earlyPercent = 35
	// latePercent is short of where Go may begin by itself. A collection that is asked for during another follows it at
	// once, and first sweeps the whole heap without a pause, which holds up Raft's heartbeats.
	latePercent = 60
	// lateAfter is likewise short of the two minutes after which Go begins one whatever has gathered.
	lateAfter = 110 * time.Second
)

// Steer is for a replica that has settled, and runs until ctx ends. It does nothing if GOGC or GOMEMLIMIT is set.
func Steer(ctx context.Context) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var early errgroup.Group // A collection returns seconds after it has ended, and its garbage counts from the end.
	early.SetLimit(1)
	defer func() { _ = early.Wait() }()
	current, last := 100, read()
	for collected := last; wait.For(ctx, lookEvery); {
		now := read()
		// Each change stops the world for a moment, and a cut could start a collection in the next burst.
		if next := percent(now.live, (now.allocated-last.allocated)*uint64(wantedRest/lookEvery)); next != current {
			current = max(next, current-current/10)
			debug.SetGCPercent(current)
		}
		if last = now; now.cycles != collected.cycles {
			collected = now
		} else if dueEarly(now.live, now.allocated-collected.allocated, now.at.Sub(collected.at)) {
			early.TryGo(func() error { runtime.GC(); return nil })
		}
	}
}

// A reading is Go's account of its heap, in bytes, and of its collections so far.
type reading struct {
	live, allocated, cycles uint64
	at                      time.Time
}

func read() reading {
	s := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/cycles/total:gc-cycles"}}
	metrics.Read(s)
	return reading{s[0].Value.Uint64() + s[1].Value.Uint64(), s[2].Value.Uint64(), s[3].Value.Uint64(), time.Now()}
}

// percent returns GOGC, in tens, for a heap in which so much garbage would gather during the wanted rest.
func percent(live, gathering uint64) int {
	return min(max(int(min(gathering, cheapBytes)*10/max(live, 1))*10, leastPercent), mostPercent)
}

// dueEarly reports whether a heap is large, and has gathered enough since it was last collected, but not so much
// or for so long that Go may be at it already.
func dueEarly(live, gathered uint64, since time.Duration) bool {
	return live > cheapBytes && gathered > max(live*earlyPercent/100, cheapBytes/2) && gathered < live*latePercent/100 && since < lateAfter
}
