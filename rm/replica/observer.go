package replica

import "time"

// An Observer is told how long things took. Its methods are called concurrently, and must not block.
type Observer interface {
	// Committed follows a proposal that was committed and applied.
	Committed(time.Duration)
	// Synced follows an append to the log on disk.
	Synced(time.Duration)
	// TookOver is given the time from the last sign of a leader until this replica could serve. It
	// is not called if there was no such sign since Open.
	TookOver(time.Duration)
}

type unobserved struct{}

func (unobserved) Committed(time.Duration) {}
func (unobserved) Synced(time.Duration)    {}
func (unobserved) TookOver(time.Duration)  {}

// noteLeader records that some replica, maybe this one, led just now. Raft's own time of last
// contact will not do, since giving a vote renews it.
func (r *Replica[R]) noteLeader() { r.lastLed.Store(new(time.Now())) }
