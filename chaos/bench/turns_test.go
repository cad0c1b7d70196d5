package bench

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestTrialsTakeTurnsAndAnAbsentPeerIsLeftOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var order string
		taking := func(name string, d time.Duration) measure {
			return timed(func(ctx context.Context) error { order += name; return pause(ctx, d) })
		}
		absent, calm := &Timing{}, &Timing{measure: taking("c", 3)}
		struck := &Timing{measure: taking("s", 10), beyond: calm, Beside: absent}

		var r Report
		err := Setup{Trials: 2, Notify: func(string) {}}.inTurns(t.Context(), &r, time.Second, time.Minute, struck, absent, calm)
		if err != nil || order != "scsc" || !slices.Equal(r.Timings, []*Timing{struck, calm}) {
			t.Fatalf("got %d timings from the trials %q, and the error %v", len(r.Timings), order, err)
		}
		if !slices.Equal(struck.Sample, Sample{7, 7}) || struck.Beside != nil {
			t.Errorf("got %+v, want delays of 7 and nothing to compare with", struck)
		}
	})
}
