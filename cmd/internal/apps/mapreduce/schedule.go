package mapreduce

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// patience is how long a task waits for a better node than the one at hand, and how long lost
	// maps wait for room before reducers make it.
	patience = 2 * time.Second
	// mostShunned keeps an ask within its limit.
	mostShunned = 32

	// A run is a straggler once it has taken so many times as long as the others, and no less than leastStraggle.
	straggleFactor = 3
	leastStraggle  = 10 * time.Second
	// copyShare of a job's containers may run second copies.
	copyShare = 10
)

func (j *Job) askID(home int) ids.Ask { return ids.Ask(j.Prefix + "workers/" + strconv.Itoa(home)) }

// reducersMayStart is the rule by which reducers never take the room that maps need.
func (j *Job) reducersMayStart() bool { return j.tasks.mapsDone == j.state.Maps }

// homeOf returns where an idle worker is expected to find its task.
func (j *Job) homeOf(w *worker) *home {
	if !w.worked && w.askedFor < len(j.backlog.homes) {
		return j.backlog.homes[w.askedFor]
	}
	return cmp.Or(j.backlog.byNode[w.node], j.backlog.anywhere())
}

// countSpares counts the idle workers at each home. Those that it does not need could go anywhere.
func (j *Job) countSpares() {
	for _, h := range j.backlog.homes {
		h.spare = 0
	}
	for w := range j.idle {
		if h := j.homeOf(w); h.spare < h.maps {
			h.spare++
		} else {
			j.backlog.anywhere().spare++
		}
	}
}

// need returns how many more workers a home could use, as of countSpares.
func (j *Job) need(h *home) int {
	need := h.maps - h.spare
	if h == j.backlog.anywhere() && j.reducersMayStart() {
		need += j.backlog.waitingReducers
	}
	return max(need, 0)
}

func (j *Job) room() int {
	return int(cmp.Or(j.Job.GetMaxContainers(), limits.Workers)) - len(j.workers)
}

// ask wants a container for each waiting task that no worker is about to take. If the job may not
// hold so many, the homes get equal shares.
func (j *Job) ask() {
	j.countSpares()
	room, needy := j.room(), 0
	if j.now < j.restUntil {
		room = 0
	}
	for _, h := range j.backlog.homes {
		needy += min(j.need(h), 1)
	}
	for _, h := range j.backlog.homes {
		want := 0
		if need := j.need(h); need > 0 && room > 0 {
			want = min(need, (room+needy-1)/needy)
			room, needy = room-want, needy-1
		}
		if want != h.asked {
			ask := &plyardv1.Ask{Id: string(j.askID(h.number)), Resources: j.Job.GetResources(), Shuffle: j.Job.GetReducers() > 0}
			if h.node != "" {
				ask.PreferredNodes = []string{string(h.node)}
			} else {
				for _, node := range slices.Sorted(maps.Keys(j.shunned)) {
					ask.AvoidNodes = append(ask.AvoidNodes, string(node))
				}
			}
			if j.Place != nil {
				j.Place(ask)
			}
			h.asked = want
			j.app.Want(want, ask)
		}
	}
}

// shun has the next containers granted on other nodes, if one of those has room soon.
func (j *Job) shun(node ids.Node) {
	if len(j.shunned) < mostShunned && j.backlog != nil {
		j.shunned[node], j.backlog.anywhere().asked = j.now+patience, -1
	}
}

func (j *Job) pardon() {
	for node, until := range j.shunned {
		if until <= j.now {
			delete(j.shunned, node)
			j.backlog.anywhere().asked = -1
		}
	}
}

// pick takes the task that an idle worker should run next.
func (j *Job) pick(w *worker) (task int, ok bool) {
	b, waited := j.backlog, j.now-w.since >= patience
	suits := func(task int) bool {
		risky := j.faulty[task] == w.node || slices.ContainsFunc(j.runs[task], func(other *worker) bool { return other.node == w.node })
		return !risky || j.shunned[w.node] == 0 && !j.worksElsewhere(w.node)
	}
	if j.reducersMayStart() {
		return b.take(&b.reducers, suits)
	}
	queues := []*queue{&b.anywhere().own}
	if h := b.byNode[w.node]; h != nil {
		queues = []*queue{&h.own, &h.shared, &b.anywhere().own}
	}
	// If it was granted for another node, the scheduler has waited for that one already.
	for _, q := range append(queues, &j.homeOf(w).own) {
		if task, ok = b.take(q, suits); ok {
			return task, true
		}
	}
	if !waited && !w.roams {
		return 0, false
	}
	j.countSpares()
	for _, sameRack := range []bool{true, false} {
		for _, h := range b.homes {
			if j.need(h) > 0 && j.sameRack(h.node, w.node) == sameRack {
				if task, ok = b.take(&h.own, suits); ok {
					return task, true
				}
			}
		}
	}
	return 0, false
}

func (j *Job) worksElsewhere(node ids.Node) bool {
	for _, w := range j.workers {
		if w.node != node && !w.Dismissed {
			return true
		}
	}
	return false
}

// speculate has stragglers run a second time, once half of their kind show how long they should take.
func (j *Job) speculate() {
	if j.Job.GetNoSpeculation() {
		return
	}
	done, all, spent, waiting := j.tasks.mapsDone, j.state.Maps, j.counters[wire.MapMilliseconds], j.backlog.waitingMaps
	if j.reducersMayStart() {
		done, all, spent, waiting = j.tasks.reducersDone, int(j.Job.GetReducers()), j.counters[wire.ReduceMilliseconds], j.backlog.waitingReducers
	}
	if waiting > 0 || done == 0 || 2*done < all {
		return
	}
	tooLong, room := max(straggleFactor*time.Duration(spent/int64(done))*time.Millisecond, leastStraggle), 1+len(j.workers)/copyShare
	var stragglers []int
	for task, runs := range j.runs {
		if w := runs[0]; len(runs) > 1 {
			room--
		} else if (task >= j.state.Maps) == j.reducersMayStart() && j.now-w.since > tooLong && !w.stalled && !w.Leaving {
			stragglers = append(stragglers, task)
		}
	}
	slices.Sort(stragglers)
	for _, task := range stragglers[:min(max(room, 0), len(stragglers))] {
		j.Log.Printf("%s is slow on %s, so a copy is to run beside it", j.describe(task), j.runs[task][0].node)
		j.shun(j.runs[task][0].node)
		j.backlog.addAt(task, j.backlog.anywhere())
		j.wake()
	}
}

// makeRoomForMaps takes workers from reducers that wait for maps which get no container. It takes
// half at a time, and the youngest first, since a reducer loses what it has fetched.
func (j *Job) makeRoomForMaps() {
	if j.backlog.waitingMaps == 0 {
		j.lastMap = j.now
	}
	if j.now-j.lastMap < patience {
		return
	}
	var stalled []*worker
	for _, w := range j.workers {
		if w.stalled {
			stalled = append(stalled, w)
		}
	}
	slices.SortFunc(stalled, func(a, b *worker) int { return b.id.Compare(a.id) })
	for _, w := range stalled[:min((len(stalled)+1)/2, j.backlog.waitingMaps)] {
		j.Log.Printf("%s gives its container to the maps that it waits for", j.describe(w.Run.Task))
		j.endRun(w)
		j.lastMap = j.now
	}
}

// wake has the idle workers ask again.
func (j *Job) wake() {
	close(j.newWork)
	j.newWork = make(chan struct{})
}
