package replica

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/chaos/crashpoint"
)

// An Entry is one committed record of the log. Indexes rise but may skip.
type Entry struct {
	Index, Term uint64
	Data        []byte // nil for a change of membership; not to be modified
}

// A Machine is the replicated state. Its methods are called one at a time.
type Machine[R any] interface {
	// Apply applies a batch and returns one result for each entry.
	Apply(entries []Entry) []R
	// Snapshot captures the state in constant time. The function it returns writes that state
	// while Apply carries on.
	Snapshot() func(io.Writer) error
	// Restore replaces the state with a snapshot's, or fails and changes nothing.
	Restore(io.Reader) error
}

// An applier is raft's FSM. It drives the machine and knows how far the machine has really come.
type applier[R any] struct {
	machine   Machine[R]
	logs      *logStore
	snapshots *snapshotStore
	log       *slog.Logger
	closing   <-chan struct{}

	applied  atomic.Uint64
	busy     atomic.Bool
	advanced signal
}

func (a *applier[R]) Apply(entry *raft.Log) any { return a.ApplyBatch([]*raft.Log{entry})[0] }

func (a *applier[R]) ApplyBatch(batch []*raft.Log) []any {
	a.busy.Store(true)
	defer a.busy.Store(false)
	entries := make([]Entry, len(batch))
	for i, entry := range batch {
		entries[i] = Entry{Index: entry.Index, Term: entry.Term}
		if entry.Type == raft.LogCommand {
			entries[i].Data = entry.Data
		}
	}
	results := make([]any, 0, len(batch))
	for _, result := range a.machine.Apply(entries) {
		results = append(results, result)
	}
	a.advance(batch[len(batch)-1].Index)
	return results
}

func (a *applier[R]) advance(index uint64) {
	a.applied.Store(index)
	a.advanced.raise()
}

// reached reports whether the machine has applied all it will see of the log up to a committed
// index that this replica holds. It never sees no-ops and barriers.
func (a *applier[R]) reached(index uint64) bool {
	for ; index > a.applied.Load(); index-- {
		var entry raft.Log
		if err := a.logs.GetLog(index, &entry); err != nil {
			return index < a.logs.extent().first
		}
		if entry.Type != raft.LogNoop && entry.Type != raft.LogBarrier {
			return false
		}
	}
	return true
}

func (a *applier[R]) Snapshot() (raft.FSMSnapshot, error) {
	return capture{a.machine.Snapshot(), a.closing}, nil
}

// Restore is handed the store's newest snapshot, the only one there is.
func (a *applier[R]) Restore(state io.ReadCloser) error {
	meta := a.snapshots.newest.Load()
	if err := a.machine.Restore(state); errors.Is(err, ErrTooNew) {
		return fmt.Errorf("%s %w", a.snapshots.folder.path(snapshotFile), err)
	} else if err != nil {
		return damaged(a.snapshots.folder.path(snapshotFile), "%w", err)
	}
	crashpoint.Reach("rm.snapshot.restored")
	a.log.Info("loaded a snapshot", "index", meta.Index, "from", a.applied.Load())
	a.advance(meta.Index)
	return a.logs.adopt(meta.Index, meta.Term)
}

// restoreAtStart loads the folder's snapshot, if it has one. Raft would do so too, but it only
// logs the reason for a failure.
func (a *applier[R]) restoreAtStart() error {
	if a.snapshots.index() == 0 {
		return nil
	}
	_, state, err := a.snapshots.Open(snapshotFile)
	if err != nil {
		return err
	}
	return errors.Join(a.Restore(state), state.Close())
}
