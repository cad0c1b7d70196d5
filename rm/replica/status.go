package replica

import (
	"time"

	"github.com/hashicorp/raft"
)

// A State is a replica's role.
type State string

// The roles. A leader that has stepped aside, and a closed replica, count as followers.
const (
	Follower  State = "follower"
	Candidate State = "candidate"
	Leader    State = "leader"
)

// Status is what a replica knows of itself. Its fields are read one after another.
type Status struct {
	State  State
	Term   uint64
	Leader ID // empty if none is known

	LastIndex     uint64
	CommitIndex   uint64
	AppliedIndex  uint64 // of the last entry that the machine has seen; it sees no barriers
	SnapshotIndex uint64

	LastContact time.Time // with a leader: now on the leader itself, zero if there was none
	DiskError   error     // why the disk takes no writes, if it refuses or stalls
}

// Status never waits for the disk or for raft.
func (r *Replica[R]) Status() Status {
	_, leader := r.raft.LeaderWithID()
	s := Status{
		State: Follower, Term: r.raft.CurrentTerm(), Leader: ID(leader),
		SnapshotIndex: r.snapshots.index(), AppliedIndex: r.applier.applied.Load(),
		CommitIndex: r.raft.CommitIndex(), LastIndex: r.raft.LastIndex(),
		LastContact: r.raft.LastContact(), DiskError: r.disk.trouble(),
	}
	if t := r.roles.tenure(); t != nil {
		s.State, s.Term, s.Leader, s.LastContact = Leader, t.term, r.id, time.Now()
		return s
	}
	if r.raft.State() == raft.Candidate {
		s.State = Candidate
	}
	if s.Leader == r.id {
		s.Leader = ""
	}
	return s
}

// Progress is what a leader knows of another member.
type Progress struct {
	LastContact time.Time // zero if it has not answered in this term
	MatchIndex  uint64    // how much of the leader's log it is known to hold
}

// Followers returns the progress of every other member, or nil if this replica does not lead.
func (r *Replica[R]) Followers() map[ID]Progress {
	t := r.roles.tenure()
	if t == nil {
		return nil
	}
	all := map[ID]Progress{}
	for _, m := range r.Members() {
		if m.ID != r.id {
			f := r.transport.followers.get(m.ID, t.term)
			all[m.ID] = Progress{f.heard, f.match}
		}
	}
	return all
}
