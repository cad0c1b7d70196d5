package bench

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/plyard/plyard/chaos/bench/fleet"
)

// ChurnParts is the number of equal parts of a run of [Churn].
const ChurnParts = 10

// ChurnOptions describe a run of [Churn].
type ChurnOptions struct {
	Nodes      int
	Containers int // in all; a multiple of ChurnParts times PerApp
	PerApp     int
}

// Churn has containers granted, started and ended as fast as the replicas can, in applications that
// come and go too.
func Churn(ctx context.Context, setup Setup, o ChurnOptions) (*Report, error) {
	return plot{nodes: o.Nodes, conduct: fleet.Exit}.run(ctx, setup, func(ctx context.Context, s *site, r *Report) error {
		if err := s.addNodes(ctx, o.Nodes, fleet.AtOnce*o.PerApp/o.Nodes+1); err != nil {
			return err
		}
		var ended atomic.Int64
		parts := &Timing{Name: "part", What: "A tenth of the containers", Count: o.Containers / ChurnParts}
		parts.measure = timed(func(ctx context.Context) error {
			return fleet.Each(ctx, parts.Count/o.PerApp, func(ctx context.Context, _ int) error {
				return within(ctx, stagePatience, "run an application", func(ctx context.Context) error { return s.runApp(ctx, o.PerApp, &ended) })
			})
		})
		for part := 1; part <= ChurnParts; part++ {
			peak := &Footprint{Name: fmt.Sprint("part", part)}
			if err := s.watchReplicas(ctx, peak, func() error { return parts.try(ctx) }); err != nil {
				return err
			}
			peak.What = fmt.Sprintf("A replica's peak, up to %d containers", ended.Load())
			r.Footprints = append(r.Footprints, peak)
			s.Notify(fmt.Sprintf("part %d of %d is done", part, ChurnParts))
		}
		r.Timings = []*Timing{parts}
		r.add("containers", "Containers that have ended", float64(ended.Load()))
		r.add("memoryGrowth", "Memory in the last three parts, against the three before", growth(r.Footprints, func(f *Footprint) uint64 { return f.ResidentBytes }))
		r.add("diskGrowth", "Disk, the same", growth(r.Footprints, func(f *Footprint) uint64 { return f.DiskBytes }))
		return nil
	})
}

// growth returns the peak of the last three parts, as a multiple of that of the three before them.
func growth(parts []*Footprint, of func(*Footprint) uint64) float64 {
	last := parts[len(parts)-6:]
	return float64(max(of(last[3]), of(last[4]), of(last[5]))) / float64(max(of(last[0]), of(last[1]), of(last[2]), 1))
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
