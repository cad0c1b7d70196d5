package replica

import (
	"sync"
	"time"
)

// followers is what a leader has learnt from replies in its latest term.
type followers struct {
	replied signal

	mu    sync.Mutex
	term  uint64
	round uint64 // rises whenever someone wants replies to requests not yet sent
	byID  map[ID]follower
}

type follower struct {
	heard time.Time
	round uint64 // the latest in which a request was sent that it answered in our term
	match uint64 // its log is known to equal ours up to here

	refused uint64 // the latest round in which a request was sent that it refused from a later term
}

func (f *followers) currentRound() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.round
}

// newRound returns a number that only requests sent from now on will carry.
func (f *followers) newRound() uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.round++
	return f.round
}

// record notes that a follower acknowledged this leader's term.
func (f *followers) record(id ID, term, round, match uint64) {
	f.update(id, term, func(known *follower) {
		known.heard, known.round, known.match = time.Now(), max(known.round, round), max(known.match, match)
	})
}

// recordRefusal notes that a follower has left this leader's term behind.
func (f *followers) recordRefusal(id ID, term, round uint64) {
	f.update(id, term, func(known *follower) { known.refused = max(known.refused, round) })
}

func (f *followers) update(id ID, term uint64, change func(*follower)) {
	defer f.replied.raise()
	f.mu.Lock()
	defer f.mu.Unlock()
	if term > f.term {
		f.term, f.byID = term, map[ID]follower{}
	}
	if term == f.term {
		known := f.byID[id]
		change(&known)
		f.byID[id] = known
	}
}

func (f *followers) get(id ID, term uint64) follower {
	f.mu.Lock()
	defer f.mu.Unlock()
	if term != f.term {
		return follower{}
	}
	return f.byID[id]
}

// answered reports whether a quorum of the voters among members, counting the leader, has
// answered in the given round or a later one.
func (f *followers) answered(members []Member, leader ID, term, round uint64) bool {
	voters, answers := 0, 0
	for _, m := range members {
		if m.Voter {
			voters++
			if m.ID == leader || f.get(m.ID, term).round >= round {
				answers++
			}
		}
	}
	return answers > voters/2
}
