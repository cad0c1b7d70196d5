package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/semaphore"

	"github.com/plyard/plyard/rpc/wait"
)

// A Replica is one member of a cluster. R is what its machine returns for an entry.
// Its methods may be called concurrently.
type Replica[R any] struct {
	cfg Config
	id  ID

	folder    folder
	disk      *disk
	logs      *logStore
	votes     *voteStore
	snapshots *snapshotStore
	applier   *applier[R]
	transport *transport
	raft      *raft.Raft
	raftLog   *raftLog
	roles     roles

	room          *semaphore.Weighted // for proposals, in bytes
	requests      requests
	reconfiguring *semaphore.Weighted
	hurry         chan struct{} // asks for heartbeats
	catchUpTo     atomic.Uint64 // the first commit index learnt since Open
	canvassed     atomic.Uint64 // the term of the last request for a vote that raft has taken
	lastLed       atomic.Pointer[time.Time]
	snapshotting  sync.Mutex
	snapshotted   atomic.Uint64 // logs.appended at the last snapshot

	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	workers sync.WaitGroup
	close   func() error
}

// Open starts the replica that lives in cfg.Dir, restoring m from the folder's snapshot. The rest of
// the log is applied as a leader declares it committed: see CaughtUp.
//
// Open never starts a cluster. In an empty folder it mints an id and waits to be added.
// It returns ErrLocked if another process holds the folder, and a *DamageError if it is damaged.
func Open[R any](cfg Config, m Machine[R]) (_ *Replica[R], err error) {
	r := &Replica[R]{
		cfg:           cfg.withDefaults(),
		room:          semaphore.NewWeighted(maxBytesInFlight),
		reconfiguring: semaphore.NewWeighted(1),
		hurry:         make(chan struct{}, 1),
	}
	defer func() {
		if err != nil && cfg.Listener != nil {
			cfg.Listener.Close()
		}
	}()
	if err := r.cfg.validate(); err != nil {
		return nil, err
	}
	if r.folder, err = lockFolder(cfg.Dir); err != nil {
		return nil, err
	}
	if err = r.load(m); err == nil {
		err = r.start()
	}
	if err != nil {
		_ = r.release()
		return nil, err
	}
	return r, nil
}

func (r *Replica[R]) load(m Machine[R]) (err error) {
	r.disk = newDisk(r.cfg)
	if r.id, err = r.folder.identify(); err != nil {
		return err
	}
	if r.snapshots, err = openSnapshots(r.folder, r.disk); err != nil {
		return err
	}
	if r.logs, r.votes, err = recoverLog(r.folder, r.id, r.snapshots.index(), r.disk); err != nil {
		return err
	}
	r.logs.covered.Store(r.snapshots.index())
	r.snapshots.onSaved = r.logs.covered.Store
	r.applier = &applier[R]{machine: m, logs: r.logs, snapshots: r.snapshots, log: r.cfg.Logger, closing: r.disk.sealed}
	return r.applier.restoreAtStart()
}

func (r *Replica[R]) start() (err error) {
	r.raftLog = newRaftLog(r.cfg)
	r.transport = newTransport(r.cfg, r.id, r.logs, r.raftLog)
	r.raft, err = raft.NewRaft(r.cfg.forRaft(r.id, r.raftLog), r.applier, r.logs, r.votes, r.snapshots, r.transport)
	if err != nil {
		r.transport.Close()
		return fmt.Errorf("start Raft in %s: %w", r.cfg.Dir, err)
	}
	r.transport.raft = r.raft
	close(r.transport.started)
	r.roles.raft, r.roles.log = r.raft, r.cfg.Logger
	r.roles.observe()

	r.ctx, r.stop = context.WithCancel(context.Background())
	r.close = sync.OnceValue(r.shutDown)
	for _, work := range []func(context.Context){r.relay, r.watchLeader, r.watchCommits, r.watchContact, r.hurryHeartbeats, r.compact} {
		r.workers.Go(func() { work(r.ctx) })
	}
	return nil
}

// ID returns the id that was minted with the data folder.
func (r *Replica[R]) ID() ID { return r.id }

// Reconnect drops every connection on the Raft port, so that each peer's certificate is checked
// anew. Peers that still pass are back at once.
func (r *Replica[R]) Reconnect() {
	r.transport.stream.disconnect()
	r.transport.CloseStreams()
}

// Close stops the replica; a leader first tries to hand over. If a write hangs, Close gives up
// waiting and says so, and the folder stays locked until that write returns.
func (r *Replica[R]) Close() error { return r.close() }

func (r *Replica[R]) shutDown() error {
	if len(voters(r.Members(), r.id)) > 0 {
		ctx, cancel := context.WithTimeout(r.ctx, r.cfg.answerLimit())
		if err := r.Transfer(ctx, ""); err == nil {
			r.cfg.Logger.Info("handed over before stopping", "leader", r.Status().Leader)
			// A voter that saw this port close before it heard from the heir would call an election.
			wait.For(r.ctx, min(r.cfg.ElectionTimeout/2, time.Second))
		} else if !errors.Is(err, ErrNotLeader) {
			r.cfg.Logger.Warn("stopping with no successor; the other replicas will hold an election", "error", err)
		}
		cancel()
	}
	r.roles.close()
	r.stop()
	r.transport.Close()
	close(r.disk.sealed) // only now that nothing leaves this replica

	done := make(chan error, 1)
	go func() {
		r.requests.drain() // cut off, raft soon stops leading and answers them all
		_ = r.raft.Shutdown().Error()
		r.workers.Wait()
		done <- r.release()
	}()
	limit := 2 * r.cfg.callTimeout()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("the replica in %s has not stopped within %v; its disk may be stalled", r.cfg.Dir, limit)
	}
}

func (r *Replica[R]) release() error {
	defer r.folder.unlock()
	if r.logs == nil {
		return nil
	}
	return r.logs.db.Close()
}
