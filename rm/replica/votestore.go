package replica

import (
	"fmt"
	"sync"

	"go.etcd.io/bbolt"
)

// The keys under which raft keeps its numbers.
const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
)

// A voteStore is raft's StableStore. Only raft's main goroutine writes to it.
//
// Raft records a vote in two steps, its term and then its candidate. A crash between them would
// give the new term's vote to the previous candidate, so the two are written as one.
type voteStore struct {
	db   *bbolt.DB
	path string
	disk *disk

	nextVoteTerm uint64

	mu     sync.Mutex // never held during a write
	ballot ballot
}

func (s *voteStore) current() ballot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ballot
}

func (s *voteStore) write(b ballot) error {
	if err := s.disk.insist(s.path, func() error { return writeBallot(s.db, b) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ballot = b
	return nil
}

func (s *voteStore) SetUint64(key []byte, value uint64) error {
	switch b := s.current(); string(key) {
	case voteTermKey:
		s.nextVoteTerm = value
	case termKey:
		if b.Term != value {
			b.Term = value
			// Raft would panic at an error. The write fails only on a sealed disk, when the
			// replica is cut off and can neither vote nor append in the term it thinks it has.
			_ = s.write(b)
		}
	default:
		return fmt.Errorf("raft stores an unknown key, %q", key)
	}
	return nil
}

func (s *voteStore) GetUint64(key []byte) (uint64, error) {
	if string(key) == termKey {
		return s.current().Term, nil
	}
	return s.current().VoteTerm, nil
}

// Set and Get serve raft's only key that is not a number: the candidate.
func (s *voteStore) Set(_, candidate []byte) error {
	b := s.current()
	b.VoteTerm, b.VoteFor = s.nextVoteTerm, candidate
	return s.write(b)
}

func (s *voteStore) Get([]byte) ([]byte, error) { return s.current().VoteFor, nil }
