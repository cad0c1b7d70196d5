package fsm

import (
	"time"

	"github.com/plyard/plyard/rpc/ids"
)

// referToStaged is referToFile for a file that is in the store on one caller's behalf.
func (s *State) referToStaged(holder Caller, digest ids.Digest, sizeBytes int64, sign sign) {
	s.referToFile(digest, sizeBytes, sign)
	key := pairOf(holder, digest)
	before := s.staged.get(key)
	after := before + int64(sign)
	s.staged.setIf(after > 0, key, after)
	if before == 0 || after == 0 {
		total := s.stagedBytes.get(holder) + int64(sign)*sizeBytes
		s.stagedBytes.setIf(total != 0, holder, total)
	}
}

// StagedBytes returns the size of the files that a caller's leases and live applications name, each
// counted once.
func (s *State) StagedBytes(holder Caller) int64 { return s.stagedBytes.get(holder) }

// Staged reports whether a file counts towards a caller's StagedBytes.
func (s *State) Staged(holder Caller, digest ids.Digest) bool {
	return s.staged.has(pairOf(holder, digest))
}

// NextLapse returns the cluster time at which a caller's StagedBytes next falls by itself. ok is
// false if live applications name all of its files.
func (s *State) NextLapse(holder Caller) (at time.Duration, ok bool) {
	for digest, references := range under(s.staged, holder) {
		if l := s.leases.get(pairOf(digest, holder)); l != nil && references == 1 && (!ok || l.until < at) {
			at, ok = l.until, true
		}
	}
	return at, ok
}
