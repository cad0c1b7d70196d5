package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/rpc/wait"
)

// Snapshot saves the machine's state now and compacts the log.
func (r *Replica[R]) Snapshot() error {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	appended := r.logs.appended.Load()
	settings := r.raft.ReloadableConfig()
	settings.TrailingLogs = trailing(r.cfg, r.raft.LastIndex()-min(r.snapshots.index(), r.raft.LastIndex()), appended-r.snapshotted.Load())
	err := r.raft.ReloadConfig(settings)
	if err == nil {
		err = r.raft.Snapshot().Error()
	}
	if err != nil && !errors.Is(err, raft.ErrNothingNewToSnapshot) {
		return fmt.Errorf("take a snapshot in %s: %w", r.cfg.Dir, err)
	}
	r.snapshotted.Store(appended)
	return nil
}

// trailing returns how many entries a snapshot leaves in the log, given the entries and bytes
// appended since the last one. Where entries are large, it keeps about half of SnapshotBytes.
func trailing(cfg Config, entries, bytes uint64) uint64 {
	average := max(bytes/max(entries, 1), 1)
	return max(min(cfg.TrailingEntries, cfg.SnapshotBytes/2/average), 1)
}

// compact takes a snapshot whenever the log has grown enough. Raft logs the failures.
func (r *Replica[R]) compact(ctx context.Context) {
	for wait.For(ctx, 4*r.cfg.ElectionTimeout) {
		saved, applied := r.snapshots.index(), r.applier.applied.Load()
		snapshotted := r.snapshotted.Load()
		grown := r.logs.appended.Load() - snapshotted
		if applied > saved && (applied-saved >= r.cfg.SnapshotEvery || grown >= r.cfg.SnapshotBytes) {
			_ = r.Snapshot()
		}
	}
}

// A snapshot of a large state is a second's work, which would slow every commit meanwhile. So after each
// stint of it, it rests for several times as long.
const (
	stint         = 4 * time.Millisecond
	restsPerStint = 5
	longestRest   = 50 * time.Millisecond // A stint that waited for the disk has rested enough.
)

// A capture is raft's FSMSnapshot.
type capture struct {
	write   func(io.Writer) error
	closing <-chan struct{}
}

func (c capture) Persist(sink raft.SnapshotSink) error {
	return c.write(&restingWriter{sink, c.closing, time.Now()})
}

func (capture) Release() {}

type restingWriter struct {
	to      io.Writer
	closing <-chan struct{}
	rested  time.Time
}

func (w *restingWriter) Write(p []byte) (int, error) {
	if worked := time.Since(w.rested); worked >= stint {
		select {
		case <-time.After(min(restsPerStint*worked, longestRest)):
		case <-w.closing:
			return 0, errClosed
		}
		w.rested = time.Now()
	}
	return w.to.Write(p)
}
