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

func TestAPercentileIsTheTimeOfATrial(t *testing.T) {
	for _, c := range []struct {
		trials, p int
		want      time.Duration
	}{{1, 90, 1}, {9, 90, 9}, {10, 90, 9}, {11, 90, 10}, {30, 90, 27}, {200, 99, 198}, {200, 100, 200}, {3, 1, 1}} {
		var sample Sample
		for took := c.trials; took > 0; took-- {
			sample = append(sample, time.Duration(took))
		}
		if got := sample.Percentile(c.p); got != c.want {
			t.Errorf("percentile %d of the times 1 to %d is %d, want %d", c.p, c.trials, got, c.want)
		}
	}
}
