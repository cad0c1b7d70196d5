package bench

import (
	"slices"
	"time"
)

// A Sample holds the times of one kind of trial. It must not be empty when it is read.
type Sample []time.Duration

// Median returns the middle time, or the mean of the middle two.
func (s Sample) Median() time.Duration {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Percentile returns the least time that p trials in a hundred did not exceed, for p from 1 to 100.
func (s Sample) Percentile(p int) time.Duration {
	return slices.Sorted(slices.Values(s))[(p*len(s)+99)/100-1]
}

// Worst returns the longest time.
func (s Sample) Worst() time.Duration { return slices.Max(s) }

// less returns what each trial took beyond d.
func (s Sample) less(d time.Duration) (beyond Sample) {
	for _, took := range s {
		beyond = append(beyond, took-d)
	}
	return beyond
}
