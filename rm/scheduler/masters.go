package scheduler

import (
	"cmp"
	"slices"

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
	if !p.couldHold(d.needs) {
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
func (p *pass) keepTurn(d *demand, why Reason) {
	leaf := d.app.user.leaf
	passedOver := why == MasterShare && p.settings.GetMastersPass()
	if leaf.nextMaster == nil && !passedOver && p.couldRun(d.needs, d.app.shellTask) {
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
		return anyNode
	}
	usable := p.harmlessNodes(d, p.taskSizes[:min(len(p.taskSizes), keptTaskSizes)])
	if usable == nil && (d.app.started > 0 || d.app.user.leaf.masters.IsZero()) {
		return p.harmlessNodes(d, nil)
	}
	return usable
}

// harmlessNodes tests for the nodes on which a master would take the last node away neither from a
// task of its own nor from one of the other sizes. It is nil if there is none.
func (p *pass) harmlessNodes(d *demand, others sizes) func(*node) bool {
	var barred []*node
	hasHome := func(task resources.Resources) bool {
		homes := p.fitting(&p.nodes.spread, task, inTime, 2, nil)
		if len(homes) == 0 && !p.couldHold(task) {
			for _, n := range p.nodes.absent {
				if task.FitsIn(n.forTasks) {
					homes = append(homes, n)
				}
			}
		}
		if len(homes) == 1 && !task.FitsIn(homes[0].forTasks.Sub(d.size)) {
			barred = append(barred, homes[0])
		}
		return len(homes) > 0
	}
	for _, task := range d.app.taskSizes {
		// Waiting cannot help a task that never fits beside its master. That master starts, and is told.
		hopeless := cmp.Or(CheckSize(p.State, "a task", task), CheckPair(p.State, d.size, task)) != nil
		if !hopeless && !hasHome(task) && task.Equal(d.app.shellTask) {
			return nil // Other masters are in its way, and this one might settle where they leave.
		}
	}
	for _, other := range others {
		hasHome(other.size)
	}
	harmless := func(n *node) bool { return !slices.Contains(barred, n) }
	if p.firstFitting(p.nodes.packing(), d.needs, inTime, harmless) == nil {
		return nil
	}
	return harmless
}
