package sim

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
)

var errTermEnded = status.Error(codes.Unavailable, "this replica is no longer the leader")

// raft is what Raft promises, without its messages: one log of committed entries, and at most one
// leader that can add to it. It keeps what makes life hard above Raft. A deposed leader goes on
// serving until it notices, and what it had proposed may or may not be committed by its successor.
type raft struct {
	replicas []*replica
	log      []*entry // The first has index 1.
	newest   *leader
	slowDisk time.Duration // the most that a round of replication takes beyond the usual
}

type entry struct {
	term uint64
	cmd  *statev1.Command // nil for the entry with which a term begins
}

// A proposal waits for its entry to be applied.
type proposal struct {
	*entry
	committed bool
	then      func(error)
}

func (w *world) watchForElections() {
	var since time.Duration // when the followers last heard from a leader
	w.every(nil, 200*time.Millisecond, func() {
		switch l := w.newest; {
		case l != nil && !l.over && l.hasQuorum():
			since = w.now
		case l == nil || l.process.dead || w.now-since > w.between(300*time.Millisecond, time.Second):
			w.elect()
		}
	})
}

// elect makes a leader of some replica that reaches a quorum, and reports whether there is one.
func (w *world) elect() bool {
	r := pick(w, slices.DeleteFunc(slices.Clone(w.replicas), func(r *replica) bool { return !r.reachesQuorum() })...)
	if r == nil {
		return false
	}
	term := uint64(1)
	if last := w.newest; last != nil {
		term = last.term + 1
		for _, p := range last.uncommitted[:w.IntN(len(last.uncommitted)+1)] {
			w.note(nil, "the log keeps, unknown to its proposer, %v", p.cmd)
			w.log = append(w.log, p.entry)
		}
	}
	if r.leader != nil {
		r.leader.stepDown()
	}
	w.log = append(w.log, &entry{term: term})
	if r.straggler != nil {
		w.log, r.straggler = append(w.log, &entry{term, r.straggler}), nil
	}
	w.newest = newLeader(r, term)
	r.leader, r.follows = w.newest, r
	return true
}

func (r *replica) reaches(other *replica) bool {
	return other.process.running() && r.w.outage(r.host, other.host) == 0 && r.w.outage(other.host, r.host) == 0
}

func (r *replica) reachesQuorum() bool {
	reached := 0
	for _, other := range r.w.replicas {
		if r.reaches(other) {
			reached++
		}
	}
	return r.process.running() && 2*reached > len(r.w.replicas)
}

func (l *leader) hasQuorum() bool { return l.w.newest == l && l.replica.reachesQuorum() }

// propose commits a command. then is given its refusal, or an error that leaves the outcome open.
func (l *leader) propose(cmd *statev1.Command, then func(error)) {
	cmd.Term, cmd.At, cmd.Version = l.term, l.now().Proto(), fsm.Version
	// The log holds bytes, so the state shares nothing with whoever proposed.
	stored := &statev1.Command{}
	data, err := proto.Marshal(cmd)
	if err = cmp.Or(err, proto.Unmarshal(data, stored)); err != nil {
		panic(err)
	}
	l.w.note(l.process, "proposes %v", stored)
	// Each proposer is a goroutine, so the log's order need not be that of the decisions.
	l.w.soon(l.process, func() { l.enqueue(&proposal{entry: &entry{l.term, stored}, then: then}) })
}

// confirm calls then with nil once the state holds everything committed before the call. It writes
// nothing, so it overtakes proposals that wait for a disk.
func (l *leader) confirm(then func(error)) {
	w := l.w
	w.after(l.process, w.between(200*time.Microsecond, 5*time.Millisecond), func() {
		switch {
		case l.over:
			then(errTermEnded)
		case !l.hasQuorum():
			w.after(l.process, 100*time.Millisecond, func() { l.confirm(then) })
		case l.state().Index() < uint64(len(w.log)):
			l.confirm(then)
		default:
			then(nil)
		}
	})
}

func (l *leader) enqueue(p *proposal) {
	if l.over {
		p.then(errTermEnded)
		return
	}
	l.uncommitted, l.unanswered = append(l.uncommitted, p), append(l.unanswered, p)
	l.replicate()
}

// replicate begins a round that commits what has been proposed so far, if a quorum answers.
func (l *leader) replicate() {
	w, count := l.w, len(l.uncommitted)
	if l.replicating || count == 0 {
		return
	}
	l.replicating = true
	l.after(w.between(500*time.Microsecond, 5*time.Millisecond+w.slowDisk), func() {
		if l.replicating = false; !l.hasQuorum() {
			return // The next pulse tries again.
		}
		for _, p := range l.uncommitted[:count] {
			w.log, p.committed = append(w.log, p.entry), true
			w.note(l.process, "commits entry %d", len(w.log))
		}
		l.uncommitted = l.uncommitted[count:]
		w.soon(l.process, l.answer)
		l.replicate()
	})
}

// answer applies what is committed, and then tells the proposers. So the state that one of them
// reads may be further along than its own entry.
func (l *leader) answer() {
	for !l.over && len(l.unanswered) > 0 && l.unanswered[0].committed {
		p := l.unanswered[0]
		l.unanswered = l.unanswered[1:]
		changes, refusal := l.replica.applyNext()
		l.changed(changes)
		l.w.soon(l.process, func() { p.then(refusal) })
	}
}

// pulse stands for Raft's heartbeats.
func (l *leader) pulse() {
	w := l.w
	if !l.hasQuorum() {
		if w.now-l.lastQuorum > l.lease {
			l.stepDown()
		}
		return
	}
	l.lastQuorum = w.now
	l.replicate()
	for _, r := range w.replicas {
		if r != l.replica && l.replica.reaches(r) {
			r.follow(l)
		}
	}
}

func (l *leader) stepDown() {
	l.w.note(l.process, "no longer leads in term %d", l.term)
	l.over, l.replica.leader, l.replica.follows = true, nil, nil
	// A command may be held up between its stamp and the log until its replica leads again.
	if last := len(l.uncommitted) - 1; l.w.newest == l && last >= 0 && l.w.chance(0.5) {
		l.replica.straggler, l.uncommitted = l.uncommitted[last].cmd, l.uncommitted[:last]
	}
	for _, p := range l.unanswered {
		p.then(errTermEnded)
	}
	for _, e := range l.process.ends {
		e.close(errTermEnded)
	}
}
