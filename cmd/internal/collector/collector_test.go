package collector

import (
	"os"
	"runtime/debug"
	"testing"
)

func TestGarbageIsGatheredWhereItIsCheapAndTimeIsShort(t *testing.T) {
	const mib = 1 << 20
	for name, test := range map[string]struct {
		live, gathering uint64
		want            int
	}{
		"idle":             {5 * mib, mib / 10, 100},
		"small, in a rush": {20 * mib, 500 * mib, 400},
		"middling, idle":   {128 * mib, mib, 100},
		"middling, busy":   {128 * mib, 500 * mib, 200},
		"largish":          {340 * mib, 500 * mib, 50},
		"large":            {1000 * mib, 500 * mib, 40},
	} {
		if got := percent(test.live, test.gathering); got != test.want {
			t.Errorf("%s: GOGC is %d, want %d", name, got, test.want)
		}
	}
}

func TestGosRuleHoldsOnceAProcessHasSettled(t *testing.T) {
	if os.Getenv("GOGC") != "" {
		t.Skip("GOGC is set, and replaces the rule")
	}
	Settle()
	if got := debug.SetGCPercent(100); got != 100 {
		t.Errorf("GOGC is left at %d", got)
	}
}
