package collector

import (
	"os"
	"runtime/debug"
	"testing"
	"time"
)

const mib = 1 << 20

func TestGarbageIsGatheredWhereItIsCheapAndTimeIsShort(t *testing.T) {
	for name, test := range map[string]struct {
		live, gathering uint64
		want            int
	}{
		"idle":             {5 * mib, mib / 10, 100},
		"small, in a rush": {20 * mib, 500 * mib, 400},
		"middling, idle":   {128 * mib, mib, 100},
		"middling, busy":   {128 * mib, 500 * mib, 200},
		"large":            {1000 * mib, 500 * mib, 100},
	} {
		if got := percent(test.live, test.gathering); got != test.want {
			t.Errorf("%s: GOGC is %d, want %d", name, got, test.want)
		}
	}
}

func TestOnlyALargeHeapIsCollectedEarlyAndNeverOnTopOfGo(t *testing.T) {
	for _, test := range []struct {
		live, gathered uint64
		want           bool
	}{
		{100 * mib, 250 * mib, false}, {300 * mib, 120 * mib, false}, {300 * mib, 130 * mib, true},
		{1000 * mib, 300 * mib, false}, {1000 * mib, 400 * mib, true}, {1000 * mib, 700 * mib, false},
	} {
		if got := dueEarly(test.live, test.gathered, time.Minute); got != test.want || dueEarly(test.live, test.gathered, 2*time.Minute) {
			t.Errorf("with %d MiB live and %d gathered it is %t", test.live/mib, test.gathered/mib, got)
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

func TestARuleThatACommandSetsWhileItStartsOutlastsTheStart(t *testing.T) {
	Settle()
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	settle := start()
	debug.SetGCPercent(40)
	settle()
	if got := debug.SetGCPercent(100); got != 40 {
		t.Errorf("GOGC is %d, want 40", got)
	}
}
