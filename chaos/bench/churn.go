package bench

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/plyard/plyard/chaos/bench/fleet"
)

// ChurnParts is the number of equal parts of a run of [Churn].
const ChurnParts = 10

// ChurnOptions describe a run of [Churn].
type ChurnOptions struct {
	Binary     string // The plyard program.
	Nodes      int
	Containers int // in all; a multiple of ChurnParts times PerApp
	PerApp     int
	OnPart     func(done int)
}

// A ChurnPart is one part of a run of [Churn].
type ChurnPart struct {
	Ended int // containers, since the run began
	Took  time.Duration
	// The most that any replica took.
	MemoryBytes, DiskBytes int64
}

// Churn has containers granted, started and ended as fast as the replicas can, in applications that
// come and go too.
func Churn(ctx context.Context, o ChurnOptions) (parts []ChurnPart, err error) {
	err = plot{binary: o.Binary, nodes: o.Nodes, conduct: fleet.Exit}.run(ctx, func(ctx context.Context, s *site) error {
		err := stage(ctx, "add the nodes", func(ctx context.Context) error {
			return s.AddNodes(ctx, o.Nodes, slots(fleet.AtOnce*o.PerApp/o.Nodes+1))
		})
		var ended atomic.Int64
		for err == nil && len(parts) < ChurnParts {
			var part ChurnPart
			if part, err = s.churn(ctx, o, &ended); err == nil {
				parts = append(parts, part)
				o.OnPart(len(parts))
			}
		}
		return err
	})
	return parts, err
}

func (s *site) churn(ctx context.Context, o ChurnOptions, ended *atomic.Int64) (part ChurnPart, err error) {
	began, peaks := time.Now(), s.watchFootprints(ctx)
	err = fleet.Each(ctx, o.Containers/ChurnParts/o.PerApp, func(ctx context.Context, _ int) error {
		return stage(ctx, "run an application", func(ctx context.Context) error { return s.runApp(ctx, o.PerApp, ended) })
	})
	part.Ended, part.Took = int(ended.Load()), time.Since(began)
	for _, peak := range peaks() {
		part.MemoryBytes, part.DiskBytes = max(part.MemoryBytes, peak.MemoryBytes), max(part.DiskBytes, peak.DiskBytes)
	}
	return part, err
}

func (s *site) runApp(ctx context.Context, containers int, ended *atomic.Int64) error {
	master, err := s.AddMaster(ctx, "")
	if err != nil {
		return err
	}
	if err := master.Ask(ctx, 1, containers, slot); err != nil {
		return err
	}
	if err := master.Await(ctx, fleet.Tally{Granted: containers, Ended: containers}); err != nil {
		return err
	}
	ended.Add(int64(containers))
	return master.Finish(ctx)
}
