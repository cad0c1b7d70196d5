// Package bench measures a cluster that it starts for the purpose, beside a peer in the same run.
// The cluster has the default settings, with TLS and fsync on. It is not API.
package bench

import (
	"context"
	"fmt"
	"time"
)

// These turn work that hangs into an error.
const (
	trialPatience = time.Minute
	stagePatience = 10 * time.Minute // for what a fleet does
)

// A Setup says what to measure with, and how often.
type Setup struct {
	Binary     string // The plyard program.
	Etcd, Srun string // The peers' programs. One that is empty is not measured.
	Replicas   int
	Trials     int
	Notify     func(string) // Is told of progress, and of whatever qualifies the figures.
}

// A Report is what a benchmark has found.
type Report struct {
	Timings    []*Timing
	Footprints []*Footprint
	Figures    []Figure
}

// A Figure is a result that is one number.
type Figure struct {
	Name, What string
	Value      float64
}

func (r *Report) add(name, what string, value float64) {
	r.Figures = append(r.Figures, Figure{name, what, value})
}

// within gives work a time limit, and its errors a name.
func within(ctx context.Context, patience time.Duration, what string, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("it was not over within %s", patience))
	defer cancel()
	if err := work(ctx); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// poll asks a question until it has an answer, or fails.
func poll(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		if err := pause(ctx, every); err != nil {
			return err
		}
	}
}
