package scheduler

import (
	"math"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// wishes are the least that some applications wait for, or the room that there is for such. A
// master's successor counts as a task: the limits on starting applications are not about it.
type wishes struct {
	tasks, masters bound
	lines          lineSet // in which they wait
}

var (
	noWishes = wishes{tasks: nothing, masters: nothing}
	anyRoom  = wishes{tasks: unbounded, masters: unbounded}
)

func (w wishes) merge(v wishes) wishes {
	return wishes{tasks: w.tasks.min(v.tasks), masters: w.masters.min(v.masters), lines: w.lines | v.lines}
}

func (w *wishes) admit(v *wishes) bool { return v.tasks.fitsIn(w.tasks) || v.masters.fitsIn(w.masters) }

// within leaves out the kind of container of which not even the least has room.
func (w wishes) within(room wishes) wishes {
	if !w.tasks.fitsIn(room.tasks) {
		w.tasks = nothing
	}
	if !w.masters.fitsIn(room.masters) {
		w.masters = nothing
	}
	return w
}

func wishesOf[T any](x *index[T, wishes]) wishes {
	if x.root == nil {
		return noWishes
	}
	return x.root.all
}

// file gives an item its turn if it wishes for anything.
func file[T any](x *index[T, wishes], s *slot[T, wishes], item T, w wishes, turn func() rank) {
	if w.tasks == nothing && w.masters == nothing {
		x.remove(s)
	} else {
		x.put(s, item, turn(), w)
	}
}

func (m *Memo) indexOf(a *app) *index[*app, wishes] {
	if a.orphan {
		return &m.orphans
	}
	return &a.user.waitingApps
}

func (m *Memo) unfileApp(a *app) { m.indexOf(a).remove(&a.turn) }

// fileApp puts an application in its turn, and so its user and each queue above it.
func (m *Memo) fileApp(a *app) {
	for a.next < len(a.demands) && (a.demands[a.next].count == 0 || a.demands[a.next].unmet) {
		a.next++
	}
	w := noWishes
	switch {
	case a.next == len(a.demands):
	case a.demands[a.next].master() && a.started == 0:
		w.masters, w.lines = a.demands[a.next].least, noLine
	case a.demands[a.next].master() || a.eventRoom > 0:
		w.tasks, w.lines = a.demands[a.next].least, a.demands[a.next].lines
	}
	file(m.indexOf(a), &a.turn, a, w, func() rank { return m.rankApp(a) })
	m.fileUser(a.user)
}

func (m *Memo) fileUser(u *user) {
	file(&u.leaf.waitingUsers, &u.turn, u, wishesOf(&u.waitingApps), func() rank { return u.waitingApps.head().rank })
	m.fileQueue(u.leaf)
}

// fileQueue leaves out a queue that its own limits hold back. They move only when its own usage
// does, so no pass needs to look at it until then.
func (m *Memo) fileQueue(q *queue) {
	for ; q.parent != nil; q = q.parent {
		w := wishesOf(&q.waitingChildren).within(q.room())
		if q.Leaf() {
			w = m.admittedIn(q)
		}
		file(&q.parent.waitingChildren, &q.turn, q, w, func() rank { return rank{m.policy.rank(m, q), string(q.Path)} })
	}
}

// admittedIn returns those wishes of a leaf for which some user has room.
func (m *Memo) admittedIn(q *queue) wishes {
	all, room := wishesOf(&q.waitingUsers), q.room()
	some := func(room wishes) (found bool) {
		q.waitingUsers.scan(room.admit, func(u *slot[*user, wishes]) bool {
			own := room.merge(m.userRoom(u.item))
			found = own.admit(&u.own)
			return !found
		})
		return found
	}
	if !some(wishes{tasks: room.tasks, masters: shut}) {
		all.tasks = nothing
	}
	if !some(wishes{tasks: shut, masters: room.masters}) {
		all.masters = nothing
	}
	return all
}

// rankApp follows the leaf's ordering. Ties go to the oldest, which has the shortest id or the least.
func (m *Memo) rankApp(a *app) rank {
	spec, r := a.user.leaf.Spec, rank{name: string(a.ID)}
	switch weight := appWeight(a); {
	case a.orphan || spec.GetOrdering() != pb.Ordering_ORDERING_FAIR && spec.GetOrdering() != pb.Ordering_ORDERING_DRF:
		r.keys[0] = -float64(a.Priority())
	case spec.GetOrdering() == pb.Ordering_ORDERING_FAIR:
		r.keys[0] = float64(a.used.MemoryMiB) / weight
	default:
		_, first, second := m.dominant(a.used)
		r.keys[0], r.keys[1] = first/weight, second/weight
	}
	r.keys[2] = float64(len(a.ID))
	return r
}

func appWeight(a *app) float64 {
	if !a.user.leaf.Spec.GetSizeBasedWeight() {
		return 1
	}
	return math.Log2(1 + float64(max(a.used.MemoryMiB+a.pending.MemoryMiB, 1)))
}

// nextApp returns the first application in or below a queue that may have a use for some room, or
// nil. Room only shrinks during a pass, so a queue that has none is not asked again.
func (p *pass) nextApp(q *queue, room wishes) *app {
	room = room.merge(q.room())
	if q.Leaf() {
		return p.nextInLeaf(q, room)
	}
	for {
		child := q.waitingChildren.first(func(w *wishes) bool { return p.worthALook(&room, w) })
		if child == nil {
			return nil
		}
		if a := p.nextApp(child, room); a != nil {
			return a
		}
		q.waitingChildren.remove(&child.turn)
		p.staleQueues = append(p.staleQueues, child)
	}
}

// nextInLeaf asks about each user every time, since a grant to one raises the limit on the others.
func (p *pass) nextInLeaf(q *queue, room wishes) (best *app) {
	least := wishesOf(&q.waitingUsers).masters
	// If any master can start, all get their turn: one that cannot may hold back those behind it.
	if q.nextMaster == nil && least.fitsIn(room.masters) && least.fitsIn(p.masterLimit(q).room(q.masters)) {
		room.masters = unbounded
	} else {
		room.masters = shut
	}
	q.waitingUsers.scan(func(w *wishes) bool { return p.worthALook(&room, w) }, func(u *slot[*user, wishes]) bool {
		if best != nil && best.turn.rank.compare(&u.rank) < 0 {
			return false
		}
		own := room.merge(p.userRoom(u.item))
		if p.runsEnough(u.item) {
			own.masters = shut
		}
		a := u.item.waitingApps.first(func(w *wishes) bool { return p.worthALook(&own, w) })
		if a != nil && (best == nil || a.turn.rank.compare(&best.turn.rank) < 0) {
			best = a
		}
		return true
	})
	return best
}
