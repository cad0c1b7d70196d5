package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// A Timing is one kind of trial, with its times.
type Timing struct {
	Name, What string
	Sample     Sample
	Count      int     // How many tasks or grants one trial has, if it is about a rate.
	Beside     *Timing // What it is to be compared with, if anything.

	measure measure // Nil if this machine cannot make the trial.
	beyond  *Timing // Its median is taken off each time.
}

// A measure makes one trial, and heals whatever it broke.
type measure func(context.Context) (time.Duration, error)

func timed(work func(context.Context) error) measure {
	return func(ctx context.Context) (time.Duration, error) {
		began := time.Now()
		err := work(ctx)
		return time.Since(began), err
	}
}

// leastRest lets what a trial has left behind finish before the next.
const leastRest = 250 * time.Millisecond

// inTurns makes one trial of each kind in each round, so that a change in the machine's speed falls on
// all alike. Each begins at a random moment within spread. It reports the timings that could be made.
func (s Setup) inTurns(ctx context.Context, r *Report, spread, patience time.Duration, timings ...*Timing) error {
	timings = slices.DeleteFunc(timings, func(t *Timing) bool { return t.measure == nil })
	for round := 1; round <= s.Trials; round++ {
		for _, t := range timings {
			if err := pause(ctx, leastRest+rand.N(spread)); err != nil {
				return err
			}
			if err := within(ctx, patience, fmt.Sprintf("round %d, %s", round, t.Name), t.try); err != nil {
				return err
			}
		}
		s.Notify(fmt.Sprintf("round %d of %d is done", round, s.Trials))
	}
	r.Timings = append(r.Timings, timings...)
	for _, t := range timings {
		if t.beyond != nil {
			t.Sample = t.Sample.less(t.beyond.Sample.Median())
		}
		if !slices.Contains(r.Timings, t.Beside) {
			t.Beside = nil
		}
	}
	return nil
}

func (t *Timing) try(ctx context.Context) error {
	took, err := t.measure(ctx)
	t.Sample = append(t.Sample, took)
	return err
}
