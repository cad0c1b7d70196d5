package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"testing"
)

const mib = 1 << 20

func TestGarbageIsGatheredWhereItIsCheapAndTimeIsShort(t *testing.T) {
	for name, test := range map[string]struct {
		live, allocated uint64 // the second since the last look
		want            int
	}{
		"idle":             {5 * mib, mib / 100, 100},
		"small, in a rush": {20 * mib, 60 * mib, 400},
		"middling, idle":   {128 * mib, mib / 10, 100},
		"middling, busy":   {128 * mib, 60 * mib, 200},
		"large":            {400 * mib, 60 * mib, 64},
		"very large":       {1000 * mib, 60 * mib, 50},
	} {
		c := newCourse(reading{live: test.live})
		if c.look(reading{live: test.live, allocated: test.allocated}) || c.percent != test.want {
			t.Errorf("%s: GOGC is %d, want %d and no collection", name, c.percent, test.want)
		}
	}
}

func TestABurstIsForgottenInTimeAndNeverBuysMoreThanIsCheap(t *testing.T) {
	c := newCourse(reading{})
	after := func(looks int, live uint64) int {
		for range looks {
			c.look(reading{live: live, allocated: 100 * mib})
		}
		return c.percent
	}
	if burst, grown, soon, later := after(1, 40*mib), after(1, 200*mib), after(40, 40*mib), after(80, 40*mib); burst != 400 || grown != 127 || soon != 400 || later != 100 {
		t.Errorf("GOGC is %d in a burst, %d if the heap grows, %d soon after and %d later", burst, grown, soon, later)
	}
}

func TestASmallHeapIsCollectedOnceInTheLullAfterABurst(t *testing.T) {
	c := newCourse(reading{live: 50 * mib})
	for _, step := range []struct {
		what              string
		allocated, pauses uint64
		collect           bool
	}{
		{"a burst begins", 60, 0, false},
		{"it goes on", 120, 0, false},
		{"a failover holds it up", 120, 0, false},
		{"for long", 120, 0, false},
		{"it goes on again", 140, 0, false},
		{"it is over", 140, 0, false},
		{"that may be another failover", 140, 0, false},
		{"it is a lull", 141, 0, true},
		{"the collection is under way", 142, 1, false},
		{"it has ended", 143, 2, false},
		{"a short burst", 163, 2, false},
		{"it is over too", 163, 2, false},
		{"and stays so", 163, 2, false},
		{"but it has left too little", 164, 2, false},
	} {
		if got := c.look(reading{live: 50 * mib, allocated: step.allocated * mib, cycles: step.pauses / 2, pauses: step.pauses}); got != step.collect {
			t.Fatalf("%s: collect is %t", step.what, got)
		}
	}
}

func TestOnlyALargeHeapIsCollectedEarly(t *testing.T) {
	for _, test := range []struct {
		live, gathered uint64
		want           bool
	}{
		{100 * mib, 130 * mib, false}, {260 * mib, 240 * mib, false}, {260 * mib, 260 * mib, true},
		{420 * mib, 110 * mib, false}, {420 * mib, 130 * mib, true}, {1000 * mib, 200 * mib, false}, {1000 * mib, 250 * mib, true},
	} {
		if got := newCourse(reading{live: test.live}).look(reading{live: test.live, allocated: test.gathered}); got != test.want {
			t.Errorf("with %d MiB live and %d gathered it is %t", test.live/mib, test.gathered/mib, got)
		}
	}
}

func TestALargeHeapHasRoomWhileItIsCollectedAndIsNeverAskedTwice(t *testing.T) {
	c := newCourse(reading{live: 1000 * mib})
	for _, step := range []struct {
		what              string
		allocated, pauses uint64
		collect           bool
		percent           int
	}{
		{"it gathers", 100, 0, false, 50},
		{"it is due, and has 210 MiB to finish in", 250, 0, true, 46},
		{"the collection has yet to begin", 260, 0, false, 46},
		{"it is under way", 340, 1, false, 46},
		{"it has ended, and kept the 100 MiB that came meanwhile", 350, 2, false, 35},
		{"so the next is due sooner", 510, 2, true, 34},
		{"that one has kept nothing", 510, 4, false, 50},
		{"Go has begun one by itself", 900, 5, false, 60},
		{"it has kept more than the room", 1400, 6, false, 12},
	} {
		now := reading{live: 1000 * mib, allocated: step.allocated * mib, cycles: step.pauses / 2, pauses: step.pauses}
		if collect := c.look(now); collect != step.collect || c.percent != step.percent {
			t.Fatalf("%s: collect is %t and GOGC %d, want %t and %d", step.what, collect, c.percent, step.collect, step.percent)
		}
	}
}

func TestAReadingCountsACollectionAndItsPausesAndNoOthers(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	before := read()
	debug.SetGCPercent(-1)
	if after := read(); after.pauses != before.pauses {
		t.Errorf("setting GOGC counts as %d pauses of a collection", after.pauses-before.pauses)
	}
	runtime.GC()
	if after := read(); after.cycles != before.cycles+1 || after.pauses < before.pauses+2 {
		t.Errorf("a collection took the reading from %+v to %+v", before, after)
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
