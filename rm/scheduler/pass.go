package scheduler

import (
	"fmt"
	"iter"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A pass places containers in the order that a policy names them, and keeps count of what its own
// placements have taken.
type pass struct {
	Input
	plan Plan

	cluster    *cluster                          // built on first use: most passes find nothing waiting
	masters    map[ids.Queue]resources.Resources // what this pass has granted to masters
	taskSizes  []resources.Resources             // of the applications that have a master; nil until used
	nextMaster map[ids.Queue]ids.App             // the one that new masters may not overtake
}

func newPass(in Input) *pass {
	return &pass{Input: in, masters: map[ids.Queue]resources.Resources{}, nextMaster: map[ids.Queue]ids.App{}}
}

func (p *pass) nodes() *cluster {
	if p.cluster == nil {
		p.cluster = newCluster(p.State, p.Ready)
	}
	return p.cluster
}

func (p *pass) full() bool { return len(p.plan.Placements) >= p.Limit }

// waiting ranges over the applications that wait for something, until the plan is full.
func (p *pass) waiting() iter.Seq[*fsm.App] {
	return func(yield func(*fsm.App) bool) {
		for queue := range p.State.Queues() {
			for app := range p.State.WaitingApps(queue.Path) {
				if p.full() || !yield(app) {
					return
				}
			}
		}
	}
}

func (p *pass) place(app *fsm.App, ask ids.Ask, n *node, size resources.Resources) {
	n.free = n.free.Sub(size)
	p.plan.Placements = append(p.plan.Placements, &statev1.Placement{App: string(app.ID), Ask: string(ask), Node: string(n.name)})
}

// placeAsks grants as much as fits of what an application's master has asked for.
func (p *pass) placeAsks(app *fsm.App) {
	eventRoom := app.EventRoom()
	for ask := range p.State.OpenAsks(app.ID) {
		want := demand{app, ask.ID, ask.Size, ask.Pending()}
		if app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING {
			p.wait(want, MasterNotReady, "the application has no registered master to start them")
			continue
		}
		preferred := p.nodes().preferred(ask.Spec)
		for ; want.count > 0 && !p.full(); want.count-- {
			if eventRoom == 0 {
				p.wait(want, Unacknowledged, "its master has left %d events unacknowledged", app.LastEvent-app.Acknowledged)
				break
			}
			n := p.nodes().find(ask.Size, preferred)
			if n == nil {
				p.waitForRoom(want, p.nodes().all.nodes)
				break
			}
			p.place(app, ask.ID, n, ask.Size)
			eventRoom--
		}
	}
}

// A demand is containers of one size that an application waits for.
type demand struct {
	app   *fsm.App
	ask   ids.Ask // empty for its master
	size  resources.Resources
	count uint64
}

// waitForRoom deals with a demand that fits on none of the nodes that it may use.
func (p *pass) waitForRoom(want demand, usable []*node) {
	c := p.nodes()
	if want.app.ID == p.Explain {
		switch reserved := c.reservation; {
		case len(c.all.nodes) == 0:
			p.wait(want, NoNodes, "no node takes work: see plyard node list")
		case !c.couldHold(want.size):
			p.wait(want, TooLarge, "none of the %d nodes that take work is that large", len(c.all.nodes))
		case reserved != nil && reserved.app != want.app.ID && want.size.FitsIn(reserved.node.free.Add(reserved.size)):
			p.wait(want, Reserved, "the room on %s is kept for %s, which is ahead in the queue", reserved.node.name, reserved.app)
		default:
			p.wait(want, NoRoom, "none of the %d nodes that take work has that much free", len(c.all.nodes))
		}
	}
	c.reserve(want.app.ID, want.size, usable)
}

func (p *pass) wait(want demand, reason Reason, format string, args ...any) {
	if want.app.ID == p.Explain {
		p.plan.Waits = append(p.plan.Waits, &pb.Wait{
			AskId: string(want.ask), Resources: want.size.Proto(), Count: want.count,
			Reason: string(reason), Message: fmt.Sprintf(format, args...),
		})
	}
}
