package replica

import (
	"context"
	"errors"
	"fmt"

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
