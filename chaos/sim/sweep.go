package sim

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// GCPercent is a setting for the collector that trades some tens of megabytes for half the time: a
// seed keeps little and makes much.
const GCPercent = 1500

// Sweep runs count seeds from first on, some at a time. It stops at a violation, and returns that of
// the lowest seed that has one. done counts the seeds that passed, and is told to progress as it grows.
func Sweep(ctx context.Context, first, count uint64, atOnce int, options Options, progress func(done uint64)) (done uint64, total Tally, violation *Violation) {
	var mu sync.Mutex
	var workers errgroup.Group
	workers.SetLimit(atOnce)
	failed := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return violation != nil
	}
	for seed := first; seed-first < count && ctx.Err() == nil && !failed(); seed++ {
		workers.Go(func() error {
			tally, found := Run(seed, options)
			mu.Lock()
			defer mu.Unlock()
			total.Add(tally)
			if found == nil {
				done++
				progress(done)
			} else if violation == nil || seed < violation.Seed {
				violation = found
			}
			return nil
		})
	}
	_ = workers.Wait() // They return no errors.
	return done, total, violation
}
