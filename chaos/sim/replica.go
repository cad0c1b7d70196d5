package sim

import (
	"bytes"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
)

// snapshotEvery is how many entries a replica applies between snapshots, on average.
const snapshotEvery = 150

// A replica is a ResourceManager's machine.
type replica struct {
	w    *world
	host *host
	// Its disk also holds a part of the log, which the model takes from the one that is committed.
	snapshot      []byte
	snapshotIndex uint64

	process   *process
	state     *fsm.State
	clockAt   time.Duration // when the state's clock last moved
	leader    *leader       // its own term, for as long as it believes that it leads
	follows   *replica
	straggler *statev1.Command
}

func (w *world) addReplica(name string) {
	r := &replica{w: w, host: w.addHost(name)}
	w.replicas = append(w.replicas, r)
	r.start()
}

func (r *replica) start() {
	r.process = r.w.spawn(r.host.name, r.host)
	r.process.replica, r.state, r.clockAt = r, fsm.New(), r.w.now
	if r.snapshot != nil {
		r.restore()
	}
}

func (r *replica) crash() {
	r.process.kill()
	if r.leader != nil {
		r.leader.over = true
	}
	r.leader, r.follows, r.straggler = nil, nil, nil
}

func (r *replica) restore() {
	state, err := fsm.ReadSnapshot(bytes.NewReader(r.snapshot))
	if err != nil {
		panic(err)
	}
	r.w.note(nil, "%s restores the snapshot of entry %d", r.host.name, state.Index())
	r.state, r.clockAt = state, r.w.now
	r.w.compareHash(r)
}

// serving returns the term under which the replica lets calls in, or nil.
func (r *replica) serving() *leader {
	if r.leader != nil && r.leader.open {
		return r.leader
	}
	return nil
}

// follow brings the replica up to its leader, by a snapshot if that has dropped the entries.
func (r *replica) follow(l *leader) {
	if r.leader != nil {
		r.leader.stepDown()
	}
	r.follows = l.replica
	if from := l.replica; from.snapshotIndex > r.state.Index() && r.w.chance(0.5) {
		r.snapshot, r.snapshotIndex = from.snapshot, from.snapshotIndex
		r.restore()
	}
	r.catchUp(l.replica.state.Index())
}

func (r *replica) catchUp(index uint64) {
	for r.state.Index() < index {
		_, _ = r.applyNext() // Nobody here waits for the outcome.
	}
}

func (r *replica) applyNext() (fsm.Changes, error) {
	w, index, clock := r.w, r.state.Index()+1, r.state.Now().Clock
	e := w.log[index-1]
	refusal := r.state.Apply(index, e.term, e.cmd)
	changes := r.state.TakeChanges()
	if r.state.Now().Clock != clock {
		r.clockAt = w.now
	}
	w.observe(r, applied{e, r.state, changes, refusal})
	if w.IntN(snapshotEvery) == 0 {
		var snapshot bytes.Buffer
		if err := r.state.WriteSnapshot(&snapshot); err != nil {
			panic(err)
		}
		r.snapshot, r.snapshotIndex = snapshot.Bytes(), index
		w.compareHash(r)
	}
	return changes, refusal
}
