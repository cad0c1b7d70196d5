package fsm

import (
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Every write to a record goes through a put function here, which takes the old record's part out
// of the derived tables and puts the new one's in. Commands and Restore both use them, so totals
// are never adjusted by hand.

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

// A Backlog is the containers that asks wait for.
type Backlog struct{ Containers, MemoryMiB, VCores int64 }

// Plus returns b with another added to it so many times.
func (b Backlog) Plus(part Backlog, times int64) Backlog {
	return Backlog{b.Containers + times*part.Containers, b.MemoryMiB + times*part.MemoryMiB, b.VCores + times*part.VCores}
}

// BacklogOf returns that of one container.
func BacklogOf(size resources.Resources) Backlog { return Backlog{1, size.MemoryMiB, size.VCores} }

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

func (s *State) putAsks(app ids.App, asks ...*Ask) {
	s.changes.Asks = slices.Grow(s.changes.Asks, len(asks))
	var change tally
	for _, a := range asks {
		s.deriveAsk(s.asks.swap(true, pairOf(app, a.ID), a), a, &change)
	}
	if len(asks) > 0 {
		s.countAsks(app, change)
	}
}

func (s *State) deleteAsk(app ids.App, id ids.Ask) {
	if old := s.asks.swap(false, pairOf(app, id), nil); old != nil {
		var change tally
		s.deriveAsk(old, nil, &change)
		s.countAsks(app, change)
	}
}

func (s *State) countAsks(app ids.App, change tally) {
	s.changes.Apps = append(s.changes.Apps, app)
	s.touch(app, "")
	if now := s.addTally(app, change, in).pending.Containers; now == 0 || now == change.pending.Containers {
		s.fileApp(s.App(app), in)
	}
}

// deriveAsk follows one write, and adds its part of the application's tally to change.
func (s *State) deriveAsk(old, next *Ask, change *tally) {
	// Most writes only count a grant, and leave the ask in its place.
	stays := old.waits() && next.waits() && old.Spec == next.Spec && old.NodeLabel == next.NodeLabel
	derive := func(a *Ask, sign sign) {
		if a != nil {
			change.asks, change.pending = change.asks+int64(sign), change.pending.Plus(BacklogOf(a.Size), int64(sign)*int64(a.Pending()))
		}
		if a.waits() && (!stays || sign == in) {
			s.openAsks.setIf(sign == in, pairOf(a.App, rank(a.Spec.GetPriority(), a.ID)), a)
		}
		if a.waits() && !stays {
			s.wantLabel(a.NodeLabel, sign)
		}
	}
	derive(old, out)
	derive(next, in)
	s.changes.Asks = append(s.changes.Asks, AskChange{old, next})
}

func (a *Ask) waits() bool { return a != nil && a.Pending() > 0 }

func (s *State) putContainer(c Container) {
	s.changes.Nodes = append(s.changes.Nodes, c.Node)
	s.changes.Containers = append(s.changes.Containers, ContainerChange{&c, s.replaceContainer(s.App(c.App), c.ID, &c)})
}

func (s *State) replaceContainer(app *App, id ids.Container, c *Container) (old *Container) {
	s.changes.Apps = append(s.changes.Apps, app.ID)
	derive := func(c *Container, sign sign) {
		switch {
		case c == nil:
		case c.Live():
			s.deriveLiveContainer(app, c, sign)
		default:
			s.deriveEndedContainer(c, sign)
		}
	}
	if old = s.containers.swap(c != nil, id, c); old != nil && c != nil && old.Live() && c.Live() && old.Holds().Equal(c.Holds()) {
		// It was assigned, started or asked to stop, and keeps its room.
		s.touch(app.ID, c.Node, c.Tags...)
		s.liveOnNode.set(pairOf(c.Node, id), c)
		s.unstarted.setIf(c.awaitsStart(), id, none{})
	} else {
		derive(old, out)
		derive(c, in)
	}
	if app.State.Ended() {
		s.fileApp(app, in)
	}
	return old
}

func (s *State) deriveLiveContainer(app *App, c *Container, sign sign) {
	one := []*Container{c}
	s.deriveInApp(app, one, sign)
	s.deriveOnNode(s.Node(c.Node), one, sign)
	s.deriveTags(app, c, sign)
}

// putGranted and seatGranted together are putContainer for many new ones whose tags are counted.
func (s *State) putGranted(app *App, granted []*Container) {
	for _, c := range granted {
		s.changes.Containers = append(s.changes.Containers, ContainerChange{Container: c})
		s.containers.set(c.ID, c)
	}
	s.deriveInApp(app, granted, in)
}

func (s *State) seatGranted(node *Node, granted []*Container) {
	s.changes.Nodes = append(s.changes.Nodes, node.Name)
	s.deriveOnNode(node, granted, in)
}

func (s *State) deriveInApp(app *App, live []*Container, sign sign) {
	s.touch(app.ID, "")
	load := loadOf(live...)
	s.addQueueLoad(app.queue, load, sign)
	addLoad(s.appLoads, app.ID, load, sign)
	for _, c := range live {
		s.live.setIf(sign == in, c.ID, none{})
		if c.awaitsStart() {
			s.unstarted.setIf(sign == in, c.ID, none{})
		}
	}
}

// deriveOnNode takes some containers of one node, whose record only a broken state lacks.
func (s *State) deriveOnNode(node *Node, live []*Container, sign sign) {
	name := live[0].Node
	s.touch("", name)
	addLoad(s.nodeLoads, name, loadOf(live...), sign)
	for _, c := range live {
		s.derivePartition(c, node, sign)
		s.liveOnNode.setIf(sign == in, pairOf(name, c.ID), c)
	}
}

func loadOf(live ...*Container) (sum Load) {
	for _, c := range live {
		sum.Allocated, sum.Containers = sum.Allocated.Add(c.Holds()), sum.Containers+1
		if c.Master {
			sum.Masters = sum.Masters.Add(c.Holds())
		}
	}
	return sum
}

func (c *Container) awaitsStart() bool {
	return c.Started.IsZero() && c.Stop == pb.Cause_CAUSE_UNSPECIFIED
}

func (s *State) deriveEndedContainer(c *Container, sign sign) {
	s.addTally(c.App, tally{ended: 1}, sign)
	s.endedInApp.setIf(sign == in, pairOf(c.App, pairOf(c.Finished.Clock, c.ID)), none{})
	for _, f := range []*pb.StoredFile{c.Results.GetStdout(), c.Results.GetStderr(), c.Results.GetOutputs()} {
		if f != nil {
			s.addTally(c.App, tally{resultBytes: f.GetSizeBytes()}, sign)
			s.referToFile(ids.Digest(f.GetDigest()), f.GetSizeBytes(), sign)
		}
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
