// Package machine stands between Raft and package fsm. It applies entries to a state of its own,
// publishes a copy after each batch, and wakes those who watch what the batch touched.
package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/replica"
)

// keptAudits is how many audited states a replica remembers. They share most of their memory.
const keptAudits = 8

// A Machine is one replica's copy of the replicated state. An entry's result is its refusal, or nil.
type Machine struct {
	// Observer, if it is set before Raft starts, sees each state before anyone else can.
	Observer Observer
	// Applying, if it is set by then, sees each entry before it is applied.
	Applying func(index, term uint64, data []byte)

	halt    func(error)
	working *fsm.State // belongs to Raft's goroutine
	halted  bool       // likewise
	latest  atomic.Pointer[published]
	watches watches

	mu     sync.Mutex
	audits []*fsm.State
}

// An Observer follows the state from its beginning. It is called on Raft's goroutine, and must be quick.
type Observer interface {
	// Applied is given the state after a batch of entries, and what the batch touched.
	Applied(*fsm.State, fsm.Changes)
	// Restored is given a state that does not follow from the last.
	Restored(*fsm.State)
}

// published is a state, with the local time at which its clock last moved.
type published struct {
	state *fsm.State
	at    time.Time
}

// New returns an empty machine. It calls halt if it meets an entry that it cannot apply, and applies
// nothing after that: going on would make it differ from the other replicas.
func New(halt func(error)) *Machine {
	m := &Machine{halt: halt, working: fsm.New()}
	m.latest.Store(&published{m.working.Clone(), time.Now()})
	return m
}

// State returns the latest state, which never changes. On a follower it may lag.
func (m *Machine) State() *fsm.State { return m.latest.Load().state }

// Clock returns a lower bound on the cluster's clock: its last reading, plus the time since that
// reached this replica. A leader that goes on from here expires nothing early.
func (m *Machine) Clock() time.Duration {
	latest := m.latest.Load()
	return latest.state.Now().Clock + time.Since(latest.at)
}

// Apply is Raft's to call.
func (m *Machine) Apply(entries []replica.Entry) []error {
	results := make([]error, len(entries))
	for i, entry := range entries {
		results[i] = m.apply(entry)
	}
	// Even after a halt: the entries before it took effect, and their proposers are told so.
	changes, state := m.working.TakeChanges(), m.working.Clone()
	if m.Observer != nil {
		m.Observer.Applied(state, changes)
	}
	m.watches.wake(func() { m.publish(state) }, changes)
	return results
}

var errHalted = errors.New("this replica has halted")

func (m *Machine) apply(entry replica.Entry) error {
	if m.halted {
		return errHalted
	}
	if m.Applying != nil {
		m.Applying(entry.Index, entry.Term, entry.Data)
	}
	var cmd *statev1.Command
	if entry.Data != nil {
		cmd = &statev1.Command{}
		if err := proto.Unmarshal(entry.Data, cmd); err != nil {
			return m.stop(fmt.Errorf("log entry %d cannot be read: %w", entry.Index, err))
		}
	}
	err := m.working.Apply(entry.Index, entry.Term, cmd)
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok && refusal.Kind == fsm.TooNew {
		return m.stop(err)
	}
	if cmd.GetAudit() != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.audits = append(m.audits[max(len(m.audits)+1-keptAudits, 0):], m.working.Clone())
	}
	return err
}

func (m *Machine) stop(err error) error {
	m.halted = true
	m.halt(err)
	return err
}

func (m *Machine) publish(state *fsm.State) {
	next := &published{state, time.Now()}
	if last := m.latest.Load(); last.state.Now().Clock == next.state.Now().Clock {
		next.at = last.at
	}
	m.latest.Store(next)
}

// Snapshot is Raft's to call.
func (m *Machine) Snapshot() func(io.Writer) error {
	if m.halted {
		// It would claim entries that were never applied.
		return func(io.Writer) error { return errHalted }
	}
	return m.State().WriteSnapshot
}

// Restore is Raft's to call.
func (m *Machine) Restore(r io.Reader) error {
	if m.halted {
		return errHalted
	}
	state, err := fsm.ReadSnapshot(r)
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok && refusal.Kind == fsm.TooNew {
		return fmt.Errorf("%w: %w", replica.ErrTooNew, refusal)
	} else if err != nil {
		return err
	}
	m.working = state.Clone()
	if m.Observer != nil {
		m.Observer.Restored(state)
	}
	m.watches.wakeAll(func() { m.publish(state) }, state)
	return nil
}

// Await returns the first state at or after an index.
func (m *Machine) Await(ctx context.Context, index uint64) (*fsm.State, error) {
	watch := m.WatchAll()
	defer watch.Close()
	for {
		if state := m.State(); state.Index() >= index {
			return state, nil
		}
		if err := watch.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

// Audited returns the state as it was at an audit entry. It is nil if the entry is not among the
// latest, or if this replica passed over it with a snapshot.
func (m *Machine) Audited(index uint64) *fsm.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, state := range m.audits {
		if state.Index() == index {
			return state
		}
	}
	return nil
}

// LastAudit returns the state at the latest audit entry, or nil.
func (m *Machine) LastAudit() *fsm.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.audits) == 0 {
		return nil
	}
	return m.audits[len(m.audits)-1]
}
