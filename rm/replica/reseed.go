package replica

import (
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"
)

// Seed is [Bootstrap] for a cluster that begins with a state: what write writes, as of an index.
// Its one voter has a new id, so no replica of an earlier cluster will talk to it.
func Seed(dir, advertise string, index uint64, write func(io.Writer) error) error {
	return begin(dir, advertise, func(f folder, first ballot, members raft.Configuration) ([]*raft.Log, error) {
		store := &snapshotStore{folder: f, disk: newDisk(Config{}.withDefaults()), onSaved: func(uint64) {}}
		sink, err := store.Create(raft.SnapshotVersionMax, index, first.Term, members, index, nil)
		if err != nil {
			return nil, err
		}
		if err := write(sink); err != nil {
			return nil, errors.Join(err, sink.Cancel())
		}
		return nil, sink.Close()
	})
}

// A Position is where a log ends. Of two replicas, the one with the higher term, and then the higher
// index, has more of what was committed.
type Position struct{ Term, Index uint64 }

// Salvage gives m all that a stopped replica's folder holds, and calls then while it still holds the
// folder. With no quorum to say which entries were committed it applies them all, as any of them may
// have been acknowledged.
func Salvage[R any](dir string, m Machine[R], then func(Position) error) (err error) {
	if !HasState(dir) {
		return fmt.Errorf("%s holds no replica's log", dir)
	}
	r := &Replica[R]{cfg: Config{Dir: dir}.withDefaults()}
	if r.folder, err = lockFolder(dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.release()) }()
	if err := r.load(m); err != nil {
		return err
	}
	var end Position
	if meta := r.snapshots.newest.Load(); meta != nil {
		end = Position{meta.Term, meta.Index}
	}
	for end.Index < r.logs.extent().last {
		entry := new(raft.Log)
		if err := r.logs.GetLog(end.Index+1, entry); err != nil {
			return err
		}
		if entry.Type == raft.LogCommand {
			r.applier.Apply(entry)
		}
		end = Position{entry.Term, entry.Index}
	}
	return then(end)
}
