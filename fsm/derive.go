package fsm

import (
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// Every write to a record goes through a put function of the derive files, which takes the old
// record's part out of the derived tables and puts the new one's in. Commands and Restore both use
// them, so totals are never adjusted by hand.

// A Load is what live containers hold on a node, in a queue or for an application. A node's and a
// queue's include the room held for dead masters' successors.
type Load struct {
	Allocated  resources.Resources
	Masters    resources.Resources // the part of Allocated that masters hold
	Containers int64
}

// A tally counts what belongs to one application.
type tally struct {
	asks            int64
	pending         Backlog
	ended           int64
	checkpointBytes int64
	resultBytes     int64
}

// A file is in the store for as long as a lease, a live application or a container's results name it.
type file struct {
	sizeBytes  int64
	references int64
}

// A sign says whether a record's part is being put in or taken out.
type sign int64

const (
	in  sign = 1
	out sign = -1
)

// replace stores a record, or deletes it if it is nil, and keeps derive's tables in step.
func replace[K, V any](t table[K, *V], key K, record *V, derive func(*V, sign)) (old *V) {
	if old = t.swap(record != nil, key, record); old != nil {
		derive(old, out)
	}
	if record != nil {
		derive(record, in)
	}
	return old
}

func (s *State) replaceNode(name ids.Node, n *Node) {
	s.changes.Nodes = append(s.changes.Nodes, name)
	s.touch("", name)
	replace(s.nodes, name, n, func(n *Node, sign sign) {
		if !n.DrainDeadline.IsZero() && !n.evicted {
			s.timers.setIf(sign == in, timer{at: n.DrainDeadline.Clock, kind: drainTimer, node: name}, none{})
		}
	})
}

func (s *State) putQueue(q Queue) { s.replaceQueue(q.Path, &q) }

func (s *State) replaceQueue(path ids.Queue, q *Queue) {
	s.changes.Queues = true
	replace(s.queues, path, q, func(q *Queue, sign sign) {
		s.children.setIf(sign == in, pairOf(path.Parent(), path), none{})
		if q.expires != 0 {
			s.timers.setIf(sign == in, timer{at: q.expires, kind: queueTimer, queue: path}, none{})
		}
	})
}

func (s *State) putApp(a App) { s.replaceApp(a.ID, &a) }

func (s *State) replaceApp(id ids.App, a *App) {
	s.changes.Apps = append(s.changes.Apps, id)
	s.touch(id, "")
	old := s.apps.get(id)
	if old == nil || a == nil || old.LastEvent != a.LastEvent || old.Attempt().ID != a.Attempt().ID || old.Attempt().State != a.Attempt().State {
		s.changes.Masters = append(s.changes.Masters, id)
	}
	wasLive, isLive := old != nil && !old.State.Ended(), a != nil && !a.State.Ended()
	// Most writes only move a counter, so the files, of which there may be many, are left alone.
	switch {
	case isLive && !wasLive:
		s.deriveLiveApp(a, in)
	case wasLive && !isLive:
		s.deriveLiveApp(old, out)
	case isLive && old.queue != a.queue:
		s.deriveLiveApp(old, out)
		s.deriveLiveApp(a, in)
	}
	s.deriveShuffles(id, old, a)
	if wasLive && isLive && old.filedLike(a) {
		s.apps.set(id, a)
		return
	}
	replace(s.apps, id, a, func(a *App, sign sign) {
		if a.request != "" {
			s.submissions.setIf(sign == in, pairOf(a.User, a.request), id)
		}
		if a.BackoffUntil != 0 {
			s.timers.setIf(sign == in, timer{at: a.BackoffUntil, kind: backoffTimer, app: id}, none{})
		}
		if a.HeldNode != "" {
			held := Load{Allocated: a.MasterSize(), Masters: a.MasterSize()}
			s.touch("", a.HeldNode)
			addLoad(s.nodeLoads, a.HeldNode, held, sign)
			s.addQueueLoad(a.queue, held, sign)
			s.heldOnNode.setIf(sign == in, pairOf(a.HeldNode, id), none{})
		}
		if a.NeedsMaster() {
			s.wantLabel(a.MasterLabel, sign)
		}
		s.fileApp(a, sign)
	})
}

// filedLike reports whether two records of a live application have the same part in the derived tables.
func (a *App) filedLike(b *App) bool {
	return a.queue == b.queue && a.priority == b.priority && a.BackoffUntil == b.BackoffUntil && a.HeldNode == "" && b.HeldNode == "" &&
		!a.NeedsMaster() && !b.NeedsMaster()
}

func (s *State) deriveLiveApp(a *App, sign sign) {
	s.liveApps.setIf(sign == in, a.ID, none{})
	for path := range a.queue.Lineage() {
		addCount(s.queueApps, path, sign)
	}
	addCount(s.userApps, pairOf(a.queue, a.User), sign)
	s.vacate(a.queue)
	if deadline := a.Deadline(); !deadline.IsZero() {
		s.timers.setIf(sign == in, timer{at: deadline.Clock, kind: timeoutTimer, app: a.ID}, none{})
	}
	for _, f := range a.Submission.GetFiles() {
		s.referToStaged(Caller(a.User), ids.Digest(f.GetDigest()), f.GetSizeBytes(), sign)
	}
}

// fileApp keeps an application's place among those that wait and those that can be pruned. Both
// depend on its asks and containers too.
func (s *State) fileApp(a *App, sign sign) {
	waits := a.NeedsMaster() || s.Backlog(a.ID).Containers > 0
	s.waitingApps.setIf(sign == in && waits, pairOf(a.Queue(), rank(a.priority, a.ID)), none{})
	if a.State.Ended() {
		key := pairOf(a.Finished.Clock, a.ID)
		s.settledBytes -= s.settledApps.get(key)
		s.settledApps.setIf(sign == in && s.AppLoad(a.ID).Containers == 0, key, s.tallies.get(a.ID).resultBytes)
		s.settledBytes += s.settledApps.get(key)
	}
}

func (s *State) replaceLease(key pair[ids.Digest, Caller], l *lease) {
	replace(s.leases, key, l, func(l *lease, sign sign) {
		s.timers.setIf(sign == in, timer{at: l.until, kind: leaseTimer, lease: key}, none{})
		s.referToStaged(key.item, key.owner, l.sizeBytes, sign)
	})
}

func (s *State) putCheckpoint(app ids.App, key string, value []byte) {
	s.deleteCheckpoint(app, key)
	s.checkpoint.set(pairOf(app, key), value)
	s.addTally(app, tally{checkpointBytes: s.checkpointBytes(app, key)}, in)
}

func (s *State) deleteCheckpoint(app ids.App, key string) {
	s.addTally(app, tally{checkpointBytes: s.checkpointBytes(app, key)}, out)
	s.checkpoint.delete(pairOf(app, key))
}

// checkpointBytes returns what one entry counts towards the limit on a checkpoint.
func (s *State) checkpointBytes(app ids.App, key string) int64 {
	if !s.checkpoint.has(pairOf(app, key)) {
		return 0
	}
	return int64(len(key) + len(s.checkpoint.get(pairOf(app, key))))
}

func (s *State) putRequest(key pair[Caller, ids.Request], index uint64) {
	s.requests.set(key, index)
	s.requestsByAge.set(index, key)
}

func (s *State) addQueueLoad(leaf ids.Queue, part Load, sign sign) {
	for path := range leaf.Lineage() {
		addLoad(s.queueLoads, path, part, sign)
	}
	if sign == out {
		s.vacate(leaf)
	}
}

func addCount[K any](counts table[K, int64], key K, sign sign) {
	counts.change(key, func(count int64) (int64, bool) { return count + int64(sign), count != -int64(sign) })
}

func addLoad[K any](loads table[K, Load], key K, part Load, sign sign) {
	loads.change(key, func(load Load) (Load, bool) {
		load = load.plus(part, sign)
		return load, load.Containers != 0 || !load.Allocated.IsZero()
	})
}

func (l Load) plus(part Load, sign sign) Load {
	add := resources.Resources.Add
	if sign == out {
		add = resources.Resources.Sub
	}
	return Load{add(l.Allocated, part.Allocated), add(l.Masters, part.Masters), l.Containers + int64(sign)*part.Containers}
}

func (s *State) addTally(app ids.App, part tally, sign sign) (sum tally) {
	s.tallies.change(app, func(was tally) (tally, bool) {
		sum = was.plus(part, sign)
		return sum, sum != tally{}
	})
	return sum
}

func (t tally) plus(part tally, sign sign) tally {
	n := int64(sign)
	return tally{t.asks + n*part.asks, t.pending.Plus(part.pending, n), t.ended + n*part.ended, t.checkpointBytes + n*part.checkpointBytes, t.resultBytes + n*part.resultBytes}
}

func (s *State) referToFile(digest ids.Digest, sizeBytes int64, sign sign) {
	before := s.files.get(digest).references
	after := before + int64(sign)
	s.files.setIf(after > 0, digest, file{sizeBytes, after})
	if before == 0 || after == 0 {
		s.fileBytes += int64(sign) * sizeBytes
		s.changes.Files, s.relisted = true, append(s.relisted, digest)
	}
}
