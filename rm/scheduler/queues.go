package scheduler

import (
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A queue is as a pass has left it so far.
type queue struct {
	*fsm.Queue
	parent   *queue
	children []*queue
	usage    // of everything in and below it

	guarantee resources.Resources
	scales    []float64 // for measureIn, by the memo's kinds
	// maximum binds only in the resources of which it is less than its parent's. So the queue that
	// refuses a container is the one whose setting is to blame, and the containers of a node that is
	// draining, which no longer counts, hold up nobody.
	maximum limit
	// masterLimit is set if it follows from the settings alone.
	masterLimit limit
	// fairShare holds while its parent's sharedAt is the memo's activity.
	fairShare resources.Resources
	sharedAt  uint64

	users  map[ids.User]*user
	active contention

	// What waits in it, by turn.
	waitingChildren index[*queue, wishes]
	waitingUsers    index[*user, wishes]
	turn            slot[*queue, wishes]
	// nextMaster is the one that no new master may overtake in this pass.
	nextMaster *app
}

// contention is about a leaf's users who wait for tasks. One who waits only for a master does not
// count, or the others would be held to a slice on behalf of someone who cannot use the rest.
type contention struct {
	users  int
	weight int64 // in thousandths, so that taking a user out leaves no trace
	used   resources.Resources
}

// A user is one user's applications in one leaf.
type user struct {
	name   ids.User
	leaf   *queue
	weight float64
	usage
	waitingApps index[*app, wishes]
	turn        slot[*user, wishes]
}

// usage adds up applications.
type usage struct {
	used    resources.Resources
	masters resources.Resources // the part of used that masters hold
	pending resources.Resources
	apps    int // that have not ended or still hold containers
	live    int
	started int // of the live ones
	asking  int // for tasks
}

func (u *usage) add(part *usage, sign int) {
	add := resources.Resources.Add
	if sign < 0 {
		add = resources.Resources.Sub
	}
	*u = usage{
		add(u.used, part.used), add(u.masters, part.masters), add(u.pending, part.pending),
		u.apps + sign*part.apps, u.live + sign*part.live, u.started + sign*part.started, u.asking + sign*part.asking,
	}
}

func (u *usage) demand() resources.Resources { return u.used.Add(u.pending) }

// plant builds the tree of queues, without applications, for a cluster of some size. It returns them
// each after its parent.
func (m *Memo) plant(p policy, total resources.Resources) (all []*queue) {
	m.policy, m.revision, m.settings = p, m.state.QueueRevision(), m.state.Scheduling()
	m.total, m.kinds = total, kindsOf(total)
	m.counted, m.step = m.kinds, resources.FromProto(m.settings.GetMinContainer())
	if m.memoryOnly {
		m.counted = m.kinds[:1]
	}
	m.queues, m.apps, m.running = map[ids.Queue]*queue{}, map[ids.App]*app{}, map[ids.User]int{}
	m.orphans, m.taskSizes, m.activity = index[*app, wishes]{}, nil, 1
	m.asking, m.watchers, m.gangsStarted = map[*app]bool{}, map[string]map[ids.App]bool{}, 0
	m.lines = lines{byShape: map[lineShape]*line{}}

	for _, record := range p.queues(m.state) {
		q := &queue{Queue: inPartition(record, m.label), parent: m.queues[record.Path.Parent()]}
		q.maximum = m.maximumOf(q)
		if q.parent != nil {
			q.parent.children = append(q.parent.children, q)
		}
		m.queues[q.Path], all = q, append(all, q)
	}
	m.root = all[0]
	p.divide(m, all)
	return all
}

func (m *Memo) maximumOf(q *queue) (l limit) {
	above := m.total
	if q.parent != nil {
		above = q.parent.maximum.amount
	}
	l.amount = m.each(func(k kind) int64 {
		most := k.of(above)
		switch amount := amountOf(q.Spec.GetMaximum(), k).GetKind().(type) {
		case *pb.Amount_Absolute:
			return min(most, amount.Absolute)
		case *pb.Amount_Percent:
			return min(most, floor(float64(most)*amount.Percent/100))
		case *pb.Amount_PercentOfCluster:
			return min(most, floor(float64(k.of(m.total))*amount.PercentOfCluster/100))
		default:
			return most
		}
	})
	for _, k := range m.counted {
		if k.of(l.amount) < k.of(above) {
			l.kinds = append(l.kinds, k)
		}
	}
	return l
}

func amountOf(share *pb.Share, k kind) *pb.Amount {
	if amount, ok := share.GetResources()[string(k)]; ok {
		return amount
	}
	return share.GetOthers()
}

// userIn returns the entry that an application counts under. One whose queue has gone while its
// last containers stop counts under the nearest queue above.
func (m *Memo) userIn(path ids.Queue, name ids.User) *user {
	q := m.queues[path]
	for ; q == nil && path != ""; q = m.queues[path] {
		path = path.Parent()
	}
	if q == nil {
		q = m.root
	}
	if q.users[name] == nil {
		weight, ok := q.Spec.GetUserWeights()[string(name)]
		if !ok {
			weight = 1
		}
		if q.users == nil {
			q.users = map[ids.User]*user{}
		}
		q.users[name] = &user{name: name, leaf: q, weight: weight}
	}
	return q.users[name]
}

// count puts an application's usage into every total, or takes it out.
func (m *Memo) count(a *app, sign int) {
	u := a.user
	u.leaf.active.add(u, -1)
	u.add(&a.usage, sign)
	u.leaf.active.add(u, 1)
	for q := u.leaf; q != nil; q = q.parent {
		q.add(&a.usage, sign)
	}
	if a.started > 0 && a.hasGang {
		m.gangsStarted += sign
	}
	if a.started > 0 {
		if m.running[u.name] += sign; m.running[u.name] == 0 {
			delete(m.running, u.name)
		}
	}
}

func (c *contention) add(u *user, sign int) {
	if u.asking == 0 {
		return
	}
	c.users, c.weight = c.users+sign, c.weight+int64(sign)*floor(u.weight*1000)
	if sign < 0 {
		c.used = c.used.Sub(u.used)
	} else {
		c.used = c.used.Add(u.used)
	}
}
