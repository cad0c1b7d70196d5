package bench

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachTrialOfAStageHasItsOwnTimeLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, took := Setup{Trials: 20, Notify: func(string) {}}, time.Duration(0)
		slower := func(ctx context.Context) error { took += 3 * time.Minute; return pause(ctx, took) }
		trials := func(ctx context.Context) error { return s.eachTrial(ctx, slower) }

		err := s.inStages(t.Context(), []stage{{what: "timing", do: trials, hasTrials: true}})
		if want := "timing: trial 4: it was not over within 10m0s"; fmt.Sprint(err) != want {
			t.Errorf("got the error %v, want %s", err, want)
		}
		err = s.inStages(t.Context(), []stage{{what: "growing", do: slower}})
		if want := "growing: it was not over within 10m0s"; fmt.Sprint(err) != want {
			t.Errorf("got the error %v, want %s", err, want)
		}
	})
}
