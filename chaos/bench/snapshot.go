package bench

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/chaos/bench/fleet"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// A stretch is so many commits, one after another, between two looks at the replicas.
	stretch       = 50
	calmStretches = 4 // in each trial
	commitPause   = 5 * time.Millisecond
	fillers       = 64
)

// timeSnapshots has one master commit at a steady pace: from just before the leader's next snapshot
// is due until after it has compacted its log, and then in peace. Nothing makes a replica take a
// snapshot but its log's growth, so other masters fill the log in between.
func (s *scale) timeSnapshots(ctx context.Context) error {
	calm, slowest := &Timing{Name: "calmCommit", What: "A commit"}, &Timing{Name: "snapshotCommit", What: "The slowest commit during a snapshot"}
	for range s.Trials {
		if err := s.fillLog(ctx); err != nil {
			return err
		}
		waits, err := s.commitThroughSnapshot(ctx)
		if err != nil {
			return err
		}
		slowest.Sample = append(slowest.Sample, waits.Worst())
		for range calmStretches {
			if err := s.commitStretch(ctx, &calm.Sample); err != nil {
				return err
			}
		}
	}
	s.report.Timings = append(s.report.Timings, calm, slowest)
	s.report.add("snapshotRatio", "The slowest commit of any snapshot, against the calm 99th percentile", float64(slowest.Sample.Worst())/float64(calm.Sample.Percentile(99)))
	return nil
}

func (s *scale) commitThroughSnapshot(ctx context.Context) (waits Sample, err error) {
	before, err := s.reports(ctx)
	if err != nil {
		return nil, err
	}
	for pending := true; pending; {
		if err := s.commitStretch(ctx, &waits); err != nil {
			return nil, err
		}
		now, err := s.reports(ctx)
		if err != nil {
			return nil, err
		}
		pending = now[0].GetSnapshotIndex() == before[0].GetSnapshotIndex() || slices.ContainsFunc(now, s.owesSnapshot)
	}
	// The log is compacted after the snapshot is there.
	err = s.commitStretch(ctx, &waits)
	return waits, err
}

func (s *scale) owesSnapshot(r *pb.GetReplicaStatusResponse) bool { return s.untilSnapshot(r) <= 0 }

func (s *scale) untilSnapshot(r *pb.GetReplicaStatusResponse) int {
	return int(r.GetSnapshotIndex()+s.SnapshotEvery) - int(r.GetAppliedIndex())
}

func (s *scale) commitStretch(ctx context.Context, waits *Sample) error {
	for range stretch {
		began := time.Now()
		if err := s.masters[0].Checkpoint(ctx); err != nil {
			return err
		}
		*waits = append(*waits, time.Since(began))
		if err := pause(ctx, commitPause); err != nil {
			return err
		}
	}
	return nil
}

// fillLog returns when the leader's next snapshot is at most a stretch away.
func (s *scale) fillLog(ctx context.Context) error {
	return poll(ctx, 10*time.Millisecond, func() (bool, error) {
		reports, err := s.reports(ctx)
		if err != nil || s.owesSnapshot(reports[0]) {
			return false, err
		}
		lacking := s.untilSnapshot(reports[0]) - stretch
		var filling errgroup.Group
		masters := s.masters[:min(len(s.masters), fillers)]
		for i, master := range masters {
			filling.Go(func() error { return checkpoints(ctx, master, (lacking+i)/len(masters)) })
		}
		return lacking <= 0, filling.Wait()
	})
}

func checkpoints(ctx context.Context, master *fleet.Master, n int) (err error) {
	for ; n > 0 && err == nil; n-- {
		err = master.Checkpoint(ctx)
	}
	return err
}

// reports returns what the replicas say of themselves, the leader first.
func (s *scale) reports(ctx context.Context) (reports []*pb.GetReplicaStatusResponse, err error) {
	status, err := s.leader(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range status.Replicas {
		if r.Name == status.Leader {
			reports = slices.Insert(reports, 0, r.Report)
		} else if r.Report != nil {
			reports = append(reports, r.Report)
		}
	}
	return reports, nil
}
