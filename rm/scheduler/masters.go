package scheduler

import (
	"slices"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// nodeForMaster packs masters together. The node on which the last attempt failed comes last.
//
// A master holds its room until its tasks are done, so masters that crowd out the tasks wait for
// ever. Two rules prevent that: they hold no more than their share of the queue, and they leave each
// task a node that could hold it. A queue's first master and a dead master's successor need only
// leave their own tasks one. Either way the master placed last can finish, and so all can in turn.
func (p *pass) nodeForMaster(d *demand) (*node, refusal) {
	a := d.app
	if ahead := a.user.leaf.nextMaster; ahead != nil && a.started == 0 && p.goesBefore(ahead, a) {
		return nil, refusal{Reserved, a.user.leaf}
	}
	if first := p.reserving.beforeMasters; first != nil && first != a && !a.orphan {
		return nil, refusal{reason: Reserved}
	}
	if p.crowdsHeldGang(a) {
		return nil, refusal{UserLimit, a.user.leaf}
	}
	if !p.couldHold(d.needs) || p.ruledOut(d) {
		return nil, refusal{reason: NoRoom}
	}
	defer p.lendHeldRoom(a)()
	usable := p.usableBy(d)
	if usable == nil {
		return nil, refusal{reason: RoomForTasks}
	}
	var failedOn ids.Node
	if len(a.Attempts) > 1 {
		failedOn = a.Attempts[len(a.Attempts)-2].Node
	}
	switch found := p.fitting(p.nodes.packing(), d.needs, now, 2, usable); {
	case len(found) == 0:
		return nil, refusal{reason: NoRoom}
	case found[0].name == failedOn:
		return found[len(found)-1], refusal{}
	default:
		return found[0], refusal{}
	}
}

// ruledOut reports whether a master's constraint leaves it no node that is large enough.
func (p *pass) ruledOut(d *demand) bool { return d.choosy() && p.firstFor(d, whenEmpty) == nil }

// crowdsHeldGang reports whether a preempted master's successor would take back what a gang of the same
// user needs of that user's cap.
func (p *pass) crowdsHeldGang(a *app) bool {
	gang := p.reserving.gang
	if gang == nil || gang.app.user != a.user || a.started == 0 || a.orphan {
		return false
	}
	whole := *gang
	whole.count += gang.held
	return p.pastCap(&whole, a.user.masters.Add(a.MasterSize()))
}

func (m *Memo) goesBefore(a, b *app) bool {
	first, second := m.rankApp(a), m.rankApp(b)
	return first.compare(&second) < 0
}

// lendHeldRoom makes the room that is held for an application's master look free, until the function
// that it returns is called. No reservation takes held room away, but a node that came back smaller may have.
func (p *pass) lendHeldRoom(a *app) (takeBack func()) {
	n := p.nodes.byName[a.HeldNode]
	if n == nil {
		return func() {}
	}
	free, forTasks := n.free, n.forTasks
	n.free, n.forTasks = p.State.Free(p.State.Node(n.name)).Add(a.MasterSize()), forTasks.Add(a.MasterSize())
	p.changed(n)
	return func() {
		n.free, n.forTasks = free, forTasks
		p.changed(n)
	}
}

// keepTurn holds back the new masters behind one that waits for other masters to finish, or smaller
// ones would replace those for ever. One that also waits for a node to come back holds up nobody.
// Hadoop's files keep their meaning, by which a master that is past the share is passed over.
// One whose tasks lack the nodes' room, rather than its queue's, holds back those of other queues too.
func (p *pass) keepTurn(d *demand, why refusal) {
	if why.queue == nil && d.reservation == nil && p.mayStore() {
		if n := p.holdMasters(d); n != nil {
			p.plan.Reservations = append(p.plan.Reservations, &statev1.Reserve{App: string(d.app.ID), Node: string(n.name)})
		}
	}
	leaf := d.app.user.leaf
	passedOver := why.reason == MasterShare && p.settings.GetMastersPass()
	if leaf.nextMaster == nil && !passedOver && !p.ruledOut(d) && p.couldRun(d.needs, d.app.shellTask) {
		leaf.nextMaster, p.turnsKept = d.app, append(p.turnsKept, leaf)
	}
}

// couldRun reports whether the nodes, if they were empty, could hold a master and a task at once.
func (p *pass) couldRun(master, task resources.Resources) bool {
	forMaster, forTask := p.fitting(&p.nodes.spread, master, whenEmpty, 2, nil), p.fitting(&p.nodes.spread, task, whenEmpty, 2, nil)
	return p.couldHold(master.Add(task)) || len(forMaster) > 0 && len(forTask) > 0 && len(slices.Compact(append(forMaster, forTask...))) > 1
}

func anyNode(*node) bool { return true }

// usableBy returns the test of the nodes on which a demand may wait for room, or nil if it is a
// master and there is none.
func (p *pass) usableBy(d *demand) func(*node) bool {
	if !d.master() {
		return p.allowedFor(d)
	}
	beside := p.besideGang(d)
	if beside == nil {
		return nil
	}
	if d.choosy() {
		suits, leavesRoom := p.nodes.suits(d.rule), beside
		beside = func(n *node) bool { return suits(n) && leavesRoom(n) }
	}
	usable := p.harmlessNodes(d, p.taskSizes[:min(len(p.taskSizes), keptTaskSizes)], beside)
	if usable == nil && (d.app.started > 0 || d.app.user.leaf.masters.IsZero()) {
		return p.harmlessNodes(d, nil, beside)
	}
	return usable
}

// harmlessNodes tests for the nodes that pass another test, and on which a master would take the last
// node away neither from a task of its own nor from one of the others. It is nil if there is none.
func (p *pass) harmlessNodes(d *demand, others sizes, test func(*node) bool) func(*node) bool {
	var barred []*node
	endangered := func(t task, homes []*node) bool {
		return len(homes) == 1 && !t.size.FitsIn(homes[0].forTasks.Sub(d.size))
	}
	for _, t := range d.app.tasks {
		switch homes := p.homes(t); {
		case len(homes) > 0 && !endangered(t, homes):
		case p.hopeless(d, t): // Waiting cannot help it. The master starts, and is told.
		case len(homes) > 0:
			barred = append(barred, homes[0])
		case t.size.Equal(d.app.shellTask):
			return nil // Other masters are in its way, and this one might settle where they leave.
		}
	}
	for _, other := range others {
		if homes := p.homes(other.task); endangered(other.task, homes) {
			barred = append(barred, homes[0])
		}
	}
	harmless := func(n *node) bool { return !slices.Contains(barred, n) && test(n) }
	if p.firstFitting(p.nodes.packing(), d.needs, inTime, harmless) == nil {
		return nil
	}
	return harmless
}

// homes returns the nodes on which a task has room beside the masters, or at least two of them. Those
// that are away count only if no other could ever hold it.
func (p *pass) homes(t task) []*node {
	suits := p.nodes.suits(t.rule)
	homes := p.fitting(p.nodes.indexFor(t.rule), t.size, inTime, 2, suits)
	if len(homes) == 0 && p.firstFitting(p.nodes.indexFor(t.rule), t.size, whenEmpty, suits) == nil {
		for _, n := range p.nodes.absent {
			if t.size.FitsIn(n.forTasks) && suits(n) {
				homes = append(homes, n)
			}
			if len(homes) == 2 {
				break
			}
		}
	}
	return homes
}

// hopeless reports whether the partition, if it were empty and no node away, could not hold a task beside a master.
func (p *pass) hopeless(master *demand, t task) bool {
	suits, suitsMaster := p.nodes.suits(t.rule), p.nodes.suits(master.rule)
	var forMaster, forTask bool
	for _, n := range p.nodes.all() {
		holdsMaster, holdsTask := master.needs.FitsIn(n.capacity) && suitsMaster(n), t.size.FitsIn(n.capacity) && suits(n)
		if holdsTask && (forMaster || holdsMaster && master.needs.Add(t.size).FitsIn(n.capacity)) || holdsMaster && forTask {
			return false
		}
		forMaster, forTask = forMaster || holdsMaster, forTask || holdsTask
	}
	return true
}
