package bench

import (
	"testing"
	"time"
)

func TestAPercentileIsATimeOfTheSample(t *testing.T) {
	var sample Sample
	for i := range 200 {
		sample = append(sample, time.Duration(200-i))
	}
	for p, want := range map[float64]time.Duration{0: 1, 50: 100, 99: 198, 99.9: 200, 100: 200} {
		if got := sample.Percentile(p); got != want {
			t.Errorf("percentile %v of 1 to 200 is %d, want %d", p, got, want)
		}
	}
}
