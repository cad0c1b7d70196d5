// Package wait is how a loop rests between its tries.
package wait

import (
	"context"
	"time"
)

// Sleep returns after d, or as soon as ctx ends. The error is the context's.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// For is Sleep for a loop's condition: it reports whether ctx has lasted.
func For(ctx context.Context, d time.Duration) bool { return Sleep(ctx, d) == nil }

// Doubled returns first, doubled so many times, but no more than longest.
func Doubled(first time.Duration, times int, longest time.Duration) time.Duration {
	if times = max(times, 0); first > longest>>times {
		return longest
	}
	return first << times
}
