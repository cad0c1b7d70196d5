package bench

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/chaos/bench/fleet"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// leadIn is how many entries before a snapshot the timed commits begin.
	leadIn  = 50
	fillers = 64
	// lookEvery lies between two looks at the replicas.
	lookEvery = 400 * time.Millisecond
)

// timeSnapshots has one master commit at a steady pace: from just before the leader's next snapshot
// is due until after it has compacted its log, and then in peace. Nothing makes a replica take a
// snapshot but its log's growth, so other masters fill the log in between.
func (s *scale) timeSnapshots(ctx context.Context) error {
	calm, slowest := &Timing{Name: "calmCommit", What: "A commit"}, &Timing{Name: "snapshotCommit", What: "The slowest commit during a snapshot"}
	err := s.eachTrial(ctx, func(ctx context.Context) error {
		if err := s.fillLog(ctx); err != nil {
			return err
		}
		runtime.GC() // Or the fleet may collect its garbage on the cores that the replicas need.
		before, err := s.reports(ctx)
		if err != nil {
			return err
		}
		began := time.Now()
		waits, err := s.asker.timeCommits(ctx, func() error { return s.awaitSnapshots(ctx, before) })
		if err != nil {
			return err
		}
		slowest.Sample = append(slowest.Sample, waits.Worst())
		// As long as that, so that both are as likely to meet a collection of garbage.
		took := time.Since(began)
		if waits, err = s.asker.timeCommits(ctx, func() error { return pause(ctx, took) }); err != nil {
			return err
		}
		calm.Sample = append(calm.Sample, waits...)
		return nil
	})
	if err != nil {
		return err
	}
	s.report.Timings = append(s.report.Timings, calm, slowest)
	s.report.add("snapshotRatio", "The slowest commit of any snapshot, against the calm 99th percentile", float64(slowest.Sample.Worst())/float64(calm.Sample.Percentile(99)))
	return nil
}

// awaitSnapshots returns when the leader has taken another, no replica owes one, and their logs are compacted.
func (s *scale) awaitSnapshots(ctx context.Context, before []*pb.GetReplicaStatusResponse) error {
	err := poll(ctx, lookEvery, func() (bool, error) {
		now, err := s.reports(ctx)
		return err == nil && now[0].GetSnapshotIndex() != before[0].GetSnapshotIndex() && !slices.ContainsFunc(now, s.owesSnapshot), err
	})
	return cmp.Or(err, pause(ctx, lookEvery))
}

func (s *scale) owesSnapshot(r *pb.GetReplicaStatusResponse) bool { return s.untilSnapshot(r) <= 0 }

func (s *scale) untilSnapshot(r *pb.GetReplicaStatusResponse) int {
	return int(r.GetSnapshotIndex()+s.SnapshotEvery) - int(r.GetAppliedIndex())
}

// fillLog returns when the leader's next snapshot is at most leadIn away.
func (s *scale) fillLog(ctx context.Context) error {
	return poll(ctx, 10*time.Millisecond, func() (bool, error) {
		reports, err := s.reports(ctx)
		if err != nil || s.owesSnapshot(reports[0]) {
			return false, err
		}
		lacking := s.untilSnapshot(reports[0]) - leadIn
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
