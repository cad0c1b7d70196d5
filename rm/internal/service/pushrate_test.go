package service

import (
	"testing"
	"time"
)

func TestNodesRestOnlyDuringARush(t *testing.T) {
	var r pushRate
	now := time.Now()
	after := func(perSecond int) (rest time.Duration) {
		for range perSecond {
			now = now.Add(time.Second / time.Duration(perSecond))
			rest = r.note(now)
		}
		return rest
	}
	if calm, rush, flood, again := after(400), after(1500), after(100_000), after(10); calm != 0 || rush < 90*time.Millisecond || rush > 110*time.Millisecond || flood != longestRest || again != 0 {
		t.Errorf("nodes rest for %v, %v, %v and %v", calm, rush, flood, again)
	}
}
