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
// task a node that could hold it. A queue's first master and a dead master's successor need only
// leave their own tasks one. Either way the master placed last can finish, and so all can in turn.
func (p *pass) placeMaster(app *fsm.App) {
	want, c := demand{app: app, size: app.MasterSize(), count: 1}, p.nodes()
	if ahead := p.nextMaster[app.Queue()]; ahead != "" && !isSuccessor(app) {
		p.wait(want, Reserved, "the next master to start is that of %s, which is ahead in the queue", ahead)
		return
	}
	if !c.couldHold(want.size) {
		p.waitForRoom(want, nil)
		return
	}
	held := p.State.QueueLoad(app.Queue()).Masters.Add(p.masters[app.Queue()])
	exempt := isSuccessor(app) || held.IsZero()
	share := c.capacity.Percent(int64(100 * p.State.Queue(app.Queue()).Spec.GetMasterShare()))
	if !exempt && !want.size.FitsIn(share.Sub(held)) {
		p.wait(want, MasterShare, "masters hold %s of queue %s, and may hold %s", held, app.Queue(), share)
		p.keepTurn(app)
		return
	}

	usable := p.harmlessNodes(app, p.startedTaskSizes())
	if len(usable) == 0 && exempt {
		usable = p.harmlessNodes(app, nil)
	}
	switch n := p.masterNode(app, usable); {
	case len(usable) == 0:
		p.wait(want, RoomForTasks, "beside one more master, no node could hold the largest task")
		p.keepTurn(app)
	case n == nil:
		p.waitForRoom(want, usable)
	default:
		if n.name == app.HeldNode {
			want.size = resources.Resources{} // Its room is counted already.
		}
		p.place(app, "", n, want.size)
		n.forTasks = n.forTasks.Sub(want.size)
		p.masters[app.Queue()] = p.masters[app.Queue()].Add(want.size)
		p.taskSizes = addTaskSizes(p.taskSizes, p.State, app)
	}
}

// keepTurn holds back the new masters behind one that waits for other masters to finish, or smaller
// ones would replace those for ever. One that also waits for a node to come back holds up nobody.
func (p *pass) keepTurn(app *fsm.App) {
	if p.nextMaster[app.Queue()] == "" && p.nodes().couldRun(app.MasterSize(), shellTaskSize(app)) {
		p.nextMaster[app.Queue()] = app.ID
	}
}

// masterNode packs masters together, which keeps whole nodes for large tasks. The node on which the
// last attempt failed comes last.
func (p *pass) masterNode(app *fsm.App, nodes []*node) (best *node) {
	var failedOn *node
	size := app.MasterSize()
	for _, n := range nodes {
		room := n.free
		if n.name == app.HeldNode {
			// No reservation takes held room away, but a node that came back smaller may have.
			room = p.State.Free(p.State.Node(n.name)).Add(size)
		}
		switch {
		case !size.FitsIn(room):
		case len(app.Attempts) > 1 && n.name == app.Attempts[len(app.Attempts)-2].Node:
			failedOn = n
		case best == nil || n.forTasks.MemoryMiB < best.forTasks.MemoryMiB:
			best = n
		}
	}
	return cmp.Or(best, failedOn)
}

// harmlessNodes returns the nodes on which app's master could wait for room, and would take the last
// node away neither from a task of its own nor from one of the other sizes.
func (p *pass) harmlessNodes(app *fsm.App, others []resources.Resources) []*node {
	size, c := app.MasterSize(), p.nodes()
	room := func(n *node) resources.Resources {
		if n.name == app.HeldNode {
			return n.forTasks.Add(size)
		}
		return n.forTasks
	}
	// Waiting cannot help a task that never fits beside its master. That master starts, and is told.
	own := slices.DeleteFunc(addTaskSizes(nil, p.State, app), func(task resources.Resources) bool {
		return cmp.Or(CheckSize(p.State, "a task", task), CheckPair(p.State, size, task)) != nil
	})
	harmless := slices.DeleteFunc(slices.Clone(c.all.nodes), func(n *node) bool { return !size.FitsIn(room(n)) })
	for i, task := range slices.Concat(own, others) {
		isHome := func(n *node) bool { return task.FitsIn(room(n)) }
		homes := firstTwo(c.all.nodes, isHome)
		if len(homes) == 0 && !c.couldHold(task) {
			homes = firstTwo(c.absent, isHome)
		}
		switch {
		case len(homes) == 0 && i < len(own) && task.Equal(shellTaskSize(app)):
			return nil // Other masters are in its way, and this one might settle where they leave.
		case len(homes) == 1 && !task.FitsIn(room(homes[0]).Sub(size)):
			harmless = slices.DeleteFunc(harmless, func(n *node) bool { return n == homes[0] })
		}
	}
	return harmless
}

// startedTaskSizes returns the task sizes of the applications that have had a master.
func (p *pass) startedTaskSizes() []resources.Resources {
	if p.taskSizes == nil {
		p.taskSizes = []resources.Resources{}
		for app := range p.State.LiveApps() {
			if isSuccessor(app) || app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_SCHEDULED {
				p.taskSizes = addTaskSizes(p.taskSizes, p.State, app)
			}
		}
	}
	return p.taskSizes
}

// shellTaskSize is zero for any other kind of application.
func shellTaskSize(app *fsm.App) resources.Resources {
	return resources.FromProto(app.Submission.GetShell().GetResources())
}

// addTaskSizes adds the sizes that an application is known to need to a set. A shell job's is known
// before its master asks.
func addTaskSizes(sizes []resources.Resources, state *fsm.State, app *fsm.App) []resources.Resources {
	add := func(size resources.Resources) {
		if !size.IsZero() && !slices.ContainsFunc(sizes, size.Equal) && len(sizes) < keptTaskSizes {
			sizes = append(sizes, size)
		}
	}
	add(shellTaskSize(app))
	for ask := range state.OpenAsks(app.ID) {
		add(ask.Size)
	}
	return sizes
}

// keptTaskSizes bounds what a flood of different asks can cost. The oldest applications' sizes are
// the ones kept, and as long as those can finish, everyone's turn comes.
const keptTaskSizes = 64
