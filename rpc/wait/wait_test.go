package wait_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plyard/plyard/rpc/wait"
)

func TestAWaitEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		began := time.Now()
		if !wait.For(ctx, time.Second) || time.Since(began) != time.Second {
			t.Errorf("a wait of a second took %s, or failed", time.Since(began))
		}
		if err := wait.Sleep(ctx, time.Hour); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Minute {
			t.Errorf("got %v after %s, want the deadline after a minute", err, time.Since(began))
		}
		if wait.For(ctx, 0) {
			t.Error("a loop that never has to wait would outlive its context")
		}
	})
}

func TestDoublingStopsAtTheLongest(t *testing.T) {
	for times, want := range map[int]float64{-1: 3, 0: 3, 1: 6, 2: 12, 3: 20, 62: 20, math.MaxInt: 20} {
		if got := wait.Doubled(3*time.Second, times, 20*time.Second); got.Seconds() != want {
			t.Errorf("doubled %d times: got %s, want %gs", times, got, want)
		}
	}
}
