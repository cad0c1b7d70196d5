package scheduler

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// placeMaster finds a container for an application's waiting attempt.
//
// A master holds its room until its tasks are done, so masters that crowd out the tasks wait for
// ever. Two rules prevent that: they hold no more than their share of the queue, and they leave each
// task a node that could hold it. Neither stops a queue's first master, or a dead master's successor.
func (p *pass) placeMaster(app *fsm.App) {
	want, c := demand{app: app, size: app.MasterSize(), count: 1}, p.nodes()
	held := p.State.QueueLoad(app.Queue()).Masters.Add(p.masters[app.Queue()])
	exempt := isSuccessor(app) || held.IsZero()

	share := c.capacity.Percent(int64(p.State.Queue(app.Queue()).MasterPercent))
	if !exempt && len(c.all.nodes) > 0 && !want.size.FitsIn(share.Sub(held)) {
		p.wait(want, MasterShare, "masters hold %s of queue %s, and may hold %s", held, app.Queue(), share)
		return
	}
	harmless, usable := p.harmlessNodes(app), c.all.nodes
	if !exempt {
		if usable = harmless; len(usable) == 0 && c.couldHold(want.size) {
			p.wait(want, RoomForTasks, "beside one more master, no node could hold the largest task")
			return
		}
	}
	n := cmp.Or(masterNode(app, harmless), masterNode(app, usable))
	if n == nil {
		p.waitForRoom(want, usable)
		return
	}
	if n.name == app.HeldNode {
		p.place(app, "", n, resources.Resources{}) // Its room is counted already.
	} else {
		p.place(app, "", n, want.size)
		n.forTasks = n.forTasks.Sub(want.size)
		p.masters[app.Queue()] = p.masters[app.Queue()].Add(want.size)
	}
	p.taskSizes = addTaskSizes(p.taskSizes, p.State, app)
}

// masterNode packs masters together, which keeps whole nodes for large tasks. The node on which the
// last attempt failed comes last.
func masterNode(app *fsm.App, nodes []*node) (best *node) {
	var failedOn *node
	for _, n := range nodes {
		switch {
		case n.name != app.HeldNode && !app.MasterSize().FitsIn(n.free):
		case len(app.Attempts) > 1 && n.name == app.Attempts[len(app.Attempts)-2].Node:
			failedOn = n
		case best == nil || n.forTasks.MemoryMiB < best.forTasks.MemoryMiB:
			best = n
		}
	}
	return cmp.Or(best, failedOn)
}

// harmlessNodes returns the nodes on which app's master could wait for room and would take no task's
// last node away.
func (p *pass) harmlessNodes(app *fsm.App) []*node {
	if p.taskSizes == nil {
		p.taskSizes = []resources.Resources{}
		for other := range p.State.LiveApps() {
			if isSuccessor(other) || other.Attempt().State != pb.AttemptState_ATTEMPT_STATE_SCHEDULED {
				p.taskSizes = addTaskSizes(p.taskSizes, p.State, other)
			}
		}
	}
	size, nodes := app.MasterSize(), p.nodes().all.nodes
	harmless := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !size.FitsIn(n.forTasks) })
	for _, task := range addTaskSizes(slices.Clone(p.taskSizes), p.State, app) {
		if last := onlyNodeFor(task, nodes); last != nil && !task.FitsIn(last.forTasks.Sub(size)) {
			harmless = slices.DeleteFunc(harmless, func(n *node) bool { return n == last })
		}
	}
	return harmless
}

// onlyNodeFor returns the node that could hold a task beside its masters, if there is exactly one.
func onlyNodeFor(task resources.Resources, nodes []*node) (only *node) {
	for _, n := range nodes {
		if task.FitsIn(n.forTasks) {
			if only != nil {
				return nil
			}
			only = n
		}
	}
	return only
}

// addTaskSizes adds the sizes that an application is known to need to a set. A shell job's is known
// before its master asks.
func addTaskSizes(sizes []resources.Resources, state *fsm.State, app *fsm.App) []resources.Resources {
	add := func(size resources.Resources) {
		if !size.IsZero() && !slices.ContainsFunc(sizes, size.Equal) && len(sizes) < keptTaskSizes {
			sizes = append(sizes, size)
		}
	}
	add(resources.FromProto(app.Submission.GetShell().GetResources()))
	for ask := range state.OpenAsks(app.ID) {
		add(ask.Size)
	}
	return sizes
}

// keptTaskSizes bounds what a flood of different asks can cost. The oldest applications' sizes are
// the ones kept, and as long as those can finish, everyone's turn comes.
const keptTaskSizes = 64
