// Package collector sets how much garbage a process may gather before Go collects it.
//
// Go's rule is as much again as is live. A small replica in a burst would then spend a sixth of its time
// collecting to save a few megabytes, and a large one would take twice the memory that it needs.
package collector

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/plyard/plyard/rpc/wait"
)

const (
	lookEvery = 250 * time.Millisecond
	// wantedRest is the time between collections for which a small replica gathers more than is live.
	wantedRest = 2 * time.Second
	// cheapBytes is how much garbage is not worth saving, in a replica that stays within twice as much.
	cheapBytes                = 256 << 20
	leastPercent, mostPercent = 40, 400
)

// Steer is for a replica that has settled, and runs until ctx ends. It does nothing if GOGC is set.
func Steer(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	current, allocated := 100, uint64(0)
	for wait.For(ctx, lookEvery) {
		metrics.Read(samples)
		live, total := samples[0].Value.Uint64()+samples[1].Value.Uint64(), samples[2].Value.Uint64()
		// Each change stops the world for a moment, and a cut could start a collection in the next burst.
		if next := percent(live, (total-allocated)*uint64(wantedRest/lookEvery)); next != current {
			current = max(next, current-current/10)
			debug.SetGCPercent(current)
		}
		allocated = total
	}
}

// percent returns GOGC, in tens, for a heap in which so much garbage would gather during the wanted rest.
func percent(live, gathering uint64) int {
	garbage := min(max(gathering, live), cheapBytes, 2*cheapBytes-min(live, 2*cheapBytes))
	return min(max(int(garbage*10/max(live, 1))*10, leastPercent), mostPercent)
}
