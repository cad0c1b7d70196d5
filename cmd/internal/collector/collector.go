// Package collector sets how much garbage a process may gather before Go collects it.
//
// Go's rule is as much again as is live, and it begins at the last moment. A small replica in a burst would then
// spend a sixth of its time collecting to save a few megabytes. A large one would take twice the memory that it needs,
// and every call would have to help to finish in time, while commits and Raft's heartbeats queue behind them.
// A lower GOGC alone makes that worse, since Go then has at most 30% of that room to finish in. So a large
// replica begins early, and sets how much room is left.
package collector

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/plyard/plyard/rpc/wait"
)

const (
	lookEvery, lookAtLargeEvery = 250 * time.Millisecond, 50 * time.Millisecond
	// wantedRest is the time between collections for which a small replica gathers more than is live.
	wantedRest = 2 * time.Second
	// forgottenBytes is how much less it gathers after each look, once a burst is over.
	forgottenBytes = 2 << 20
	// A small replica is in a lull once it has needed less than one part in lullShare of its room for lullLooks, which
	// is longer than a failover. It then collects, if it has filled more than such a part.
	lullShare, lullLooks = 4, 3
	// cheapBytes is how much garbage is not worth saving. A heap that holds more than this is large.
	cheapBytes = 256 << 20
	// Values of GOGC: for a very large heap, Go's own, and the most for a small heap.
	largePercent, usualPercent, mostPercent = 50, 100, 400
	// earlyShare is the part of its room, in percent, that a large heap fills before it is collected. Go sweeps up after
	// the last collection as that room fills. If it is asked much sooner, or during a collection, it first sweeps
	// the heap without a pause, which holds up Raft's heartbeats. From 70 on it may begin by itself.
	earlyShare = 45
	// runwayShare is how much more it may gather until the collection ends. The less that is, the more its calls help.
	runwayShare = 42
)

// Steer is for a replica that has settled, and runs until ctx ends. It does nothing if GOGC or GOMEMLIMIT is set.
func Steer(ctx context.Context) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var collections sync.WaitGroup // Each returns only when its garbage is swept up, long after it has ended.
	defer collections.Wait()
	for c := newCourse(read()); wait.For(ctx, c.pause()); {
		collect := c.look(read())
		debug.SetGCPercent(c.percent)
		if collect {
			collections.Go(runtime.GC)
		}
	}
}

// A reading is Go's account of its heap, in bytes, and of its collections so far.
type reading struct {
	live, allocated uint64
	cycles, pauses  uint64 // A collection pauses the program as it begins and as it ends.
}

func read() reading {
	s := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"},
		{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/sched/pauses/stopping/gc:seconds"},
	}
	metrics.Read(s)
	r := reading{live: s[0].Value.Uint64() + s[1].Value.Uint64(), allocated: s[2].Value.Uint64(), cycles: s[3].Value.Uint64()}
	for _, count := range s[4].Value.Float64Histogram().Counts {
		r.pauses += count
	}
	return r
}

func (r reading) large() bool { return r.live > cheapBytes }

// A course is what has been decided so far.
type course struct {
	percent   int    // GOGC
	wanted    uint64 // the garbage that a small heap may gather
	calm      int    // the latest looks at which it needed little of that
	last      reading
	collected reading  // the first after the latest collection
	began     *reading // the first of a collection of a large heap, while that lasts
	// floating is what was allocated during the latest. Go counts it as live, and most of it is not.
	floating uint64
}

func newCourse(now reading) *course { return &course{percent: usualPercent, last: now, collected: now} }

func (c *course) pause() time.Duration {
	if c.last.large() {
		return lookAtLargeEvery
	}
	return lookEvery
}

// look sets the percent, and reports whether to begin a collection.
func (c *course) look(now reading) (collect bool) {
	last := c.last
	if c.last = now; now.cycles != last.cycles {
		c.collected, c.floating, c.began = now, now.allocated-cmp.Or(c.began, &now).allocated, nil
	}
	switch {
	case !now.large():
		return c.lookAtSmall(now, (now.allocated-last.allocated)*uint64(wantedRest/lookEvery))
	case c.began == nil:
		usual := max(cheapBytes, (now.live-min(c.floating, now.live))*largePercent/100)
		room, gathered := usual-min(c.floating, usual/2), now.allocated-c.collected.allocated
		room = max(room, (2*cheapBytes-min(now.live, 2*cheapBytes))*100/earlyShare) // It may grow as far as a small heap may.
		underWay := now.pauses > c.collected.pauses
		if collect = !underWay && gathered > room*earlyShare/100; collect || underWay {
			room, c.began = gathered+usual*runwayShare/100, &now
		}
		c.percent = int(room * 100 / now.live)
	}
	return collect
}

// lookAtSmall is given the room that the heap would need at its present pace.
func (c *course) lookAtSmall(now reading, needed uint64) (collect bool) {
	// A burst is forgotten slowly, or its memory would go back to the system and the next would fault it in again.
	c.wanted = min(max(needed, c.wanted-min(c.wanted, forgottenBytes)), cheapBytes)
	c.percent = min(max(int(c.wanted*100/max(now.live, 1)), usualPercent), mostPercent)

	// In a lull a collection holds up nobody, and the next burst has all the room.
	little := now.live * uint64(c.percent) / 100 / lullShare
	if c.calm++; needed >= little {
		c.calm = 0
	}
	gathered, underWay := now.allocated-c.collected.allocated, now.pauses > c.collected.pauses
	return c.percent > usualPercent && c.calm >= lullLooks && gathered > little && !underWay
}
