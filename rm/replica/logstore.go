package replica

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/plyard/plyard/chaos/crashpoint"
)

// droppedAtOnce keeps a transaction of a compaction about as short as one that appends.
const droppedAtOnce = 1024

// A logStore is raft's LogStore. Its entries never have a gap, and never contradict the snapshot.
type logStore struct {
	db   *bbolt.DB
	path string
	disk *disk

	appended atomic.Uint64 // bytes of data, since the snapshot that Open found
	covered  atomic.Uint64 // the index of the snapshot on disk

	writing   sync.Mutex  // orders appends and compactions
	appending atomic.Bool // raft waits for an append

	mu    sync.RWMutex // never held during a write
	span  span
	cache logCache
}

func (s *logStore) extent() span {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.span
}

func (s *logStore) FirstIndex() (uint64, error) {
	if e := s.extent(); !e.empty() {
		return e.first, nil
	}
	return 0, nil
}

func (s *logStore) LastIndex() (uint64, error) {
	if e := s.extent(); !e.empty() {
		return e.last, nil
	}
	return 0, nil
}

func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	s.mu.RLock()
	held, cached := s.span.holds(index), s.cache.get(index)
	s.mu.RUnlock()
	if !held {
		return raft.ErrLogNotFound
	}
	if cached != nil {
		*entry = *cached
		return nil
	}
	switch err := readEntry(s.db, index, entry); {
	case err == nil:
		return nil
	case !s.extent().holds(index): // compacted meanwhile
		return raft.ErrLogNotFound
	default:
		return damaged(s.path, "entry %d: %w", index, err)
	}
}

// hasEntry reports whether the log holds an entry of the given index and term.
func (s *logStore) hasEntry(index, term uint64) bool {
	var entry raft.Log
	return s.GetLog(index, &entry) == nil && entry.Term == term
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	s.appending.Store(true)
	defer s.appending.Store(false)
	s.writing.Lock()
	defer s.writing.Unlock()
	e := s.extent()
	if entries[0].Index != e.last+1 {
		return fmt.Errorf("%s: entry %d does not follow entry %d", s.path, entries[0].Index, e.last)
	}
	e.last = entries[len(entries)-1].Index
	defer func(began time.Time) { s.disk.observer.Synced(time.Since(began)) }(time.Now())
	return s.write(e, entries)
}

func (s *logStore) write(e span, entries []*raft.Log) error {
	if err := s.disk.insist(s.path, func() error { return writeEntries(s.db, e, entries) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.span = e
	for _, entry := range entries {
		s.appended.Add(uint64(len(entry.Data)))
		s.cache.put(*entry) // on a leader, entry is part of a future that also holds the result
	}
	return nil
}

// DeleteRange drops either a head that the snapshot covers or a tail that a new leader overrules.
func (s *logStore) DeleteRange(from, to uint64) error {
	if to <= s.covered.Load() {
		return s.dropInSlices(to)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	// Later appends overwrite the tail.
	return s.write(span{s.extent().first, from - 1}, nil)
}

// adopt fits the log to a snapshot that the machine has restored. Unless the log leads up to that
// snapshot, its entries may be ones that never committed. Raft would keep them as trailing
// entries, and as a leader hand them to followers.
func (s *logStore) adopt(index, term uint64) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.hasEntry(index, term) {
		return nil
	}
	return s.dropThrough(index)
}

// dropInSlices lets appends in between.
func (s *logStore) dropInSlices(index uint64) (err error) {
	for through := uint64(0); through < index && err == nil; {
		s.writing.Lock()
		if e := s.extent(); e.first+droppedAtOnce < e.last {
			through = min(e.first+droppedAtOnce, index)
		} else {
			through = index
		}
		err = s.dropThrough(through)
		s.writing.Unlock()
	}
	return err
}

func (s *logStore) dropThrough(index uint64) error {
	e := s.extent()
	if index < e.first {
		return nil
	}
	if err := s.write(span{index + 1, max(e.last, index)}, nil); err != nil {
		return err
	}
	crashpoint.Reach("rm.log.shortened")
	return s.disk.insist(s.path, func() error { return deleteEntries(s.db, index) })
}
