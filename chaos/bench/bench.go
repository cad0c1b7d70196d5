// Package bench measures a cluster that it starts for the purpose, beside a peer in the same run.
// The cluster has the default settings, with TLS and fsync on. It is not API.
package bench

import (
	"context"
	"slices"
	"time"
)

// trialPatience turns a trial that hangs into an error.
const trialPatience = time.Minute

// A Sample holds the times of one kind of trial.
type Sample []time.Duration

// Median returns the middle time, or the mean of the middle two. The sample must not be empty.
func (s Sample) Median() time.Duration {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Worst returns the longest time.
func (s Sample) Worst() time.Duration { return slices.Max(s) }

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// poll asks a question until it has an answer, or fails.
func poll(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pause(ctx, every); err != nil {
			return err
		}
	}
}
