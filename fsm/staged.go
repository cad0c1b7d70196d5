package fsm

import (
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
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

func (s *State) leaseFile(holder Caller, op *statev1.LeaseFile) error {
	key := pairOf(ids.Digest(op.GetDigest()), holder)
	if size, ok := s.File(key.owner); ok && size != op.GetSizeBytes() {
		return refuse(Invalid, "file %s has %d bytes, not %d", key.owner, size, op.GetSizeBytes())
	}
	if !s.leases.has(key) {
		if err := limits.Check("files staged in the last hour", s.leases.len()+1, limits.Leases); err != nil {
			return exhausted(err)
		}
	}
	s.replaceLease(key, &lease{sizeBytes: op.GetSizeBytes(), until: later(s.now.Clock, op.GetDuration().AsDuration())})
	return nil
}

// CheckStaged refuses a submission unless its user holds a lease on each of its files.
func (s *State) CheckStaged(user ids.User, submission *pb.Submission) error {
	for _, f := range submission.GetFiles() {
		if !s.Leased(ids.Digest(f.GetDigest()), f.GetSizeBytes(), Caller(user)) {
			return NotStaged(f)
		}
	}
	return nil
}

// NotStaged refuses a submission for one of its files.
func NotStaged(f *pb.File) error {
	return refuse(Conflict, "file %q is not staged, or was staged too long ago: upload it again", f.GetName())
}
