package bench

import (
	"testing"
	"time"
)

func TestASampleInAnyOrderGivesItsMedianAndItsWorst(t *testing.T) {
	for _, c := range []struct {
		sample        Sample
		median, worst time.Duration
	}{
		{Sample{7}, 7, 7},
		{Sample{90, 10, 20}, 20, 90},
		{Sample{40, 10, 900, 20}, 30, 900},
	} {
		if median, worst := c.sample.Median(), c.sample.Worst(); median != c.median || worst != c.worst {
			t.Errorf("%v has the median %v and the worst %v, want %v and %v", c.sample, median, worst, c.median, c.worst)
		}
	}
}
