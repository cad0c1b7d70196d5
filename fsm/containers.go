package fsm

import (
	"fmt"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// grant checks each placement again, since the scheduler decided it from an older state, and skips
// those that no longer fit. The scheduler sees what is left over in its next pass.
func (s *State) grant(op *statev1.Grant) {
	for _, id := range op.GetReleases() {
		s.replaceReservation(id, nil)
	}
	tasks := s.newDeal()
	for rest, n := op.GetPlacements(), 0; len(rest) > 0; rest = rest[n:] {
		p := rest[0]
		n = 1
		if p.GetAsk() == "" {
			tasks.close()
			s.grantMaster(p)
		} else if h, ask := tasks.ask(p); ask != nil && ask.Spec.GetGang() {
			tasks.close()
			n = runOf(rest)
			s.grantGang(rest[:n])
		} else {
			tasks.place(p, h, ask)
		}
	}
	tasks.close()
	for _, r := range op.GetReservations() {
		s.reserve(r)
	}
}

// runOf counts the placements for one ask with which a list begins.
func runOf(list []*statev1.Placement) int {
	end := 1
	for end < len(list) && list[end].GetApp() == list[0].GetApp() && list[end].GetAsk() == list[0].GetAsk() {
		end++
	}
	return end
}

// grantGang tries the placements on a copy first, since each bears on the room and the tags of the next.
func (s *State) grantGang(gang []*statev1.Placement) {
	place := func(s *State) (whole bool) {
		members := s.newDeal()
		defer members.close()
		for _, p := range gang {
			h, ask := members.ask(p)
			members.place(p, h, ask)
		}
		_, ask := members.ask(gang[0])
		return ask.Pending() == 0
	}
	if place(s.Clone()) && place(s) {
		s.dropReservations(func(r *Reservation) bool {
			return string(r.App) == gang[0].GetApp() && string(r.Ask) == gang[0].GetAsk()
		})
	}
}

func (s *State) grantMaster(p *statev1.Placement) {
	waiting, node := s.App(ids.App(p.GetApp())), s.Node(ids.Node(p.GetNode()))
	if waiting == nil || node == nil || !node.Open() {
		return
	}
	app, room := *waiting, s.Free(node)
	if app.HeldNode == node.Name {
		room = room.Add(app.MasterSize())
	}
	if !app.NeedsMaster() || !s.allowsMaster(&app, node) || !s.Counted(app.MasterSize()).FitsIn(room) {
		return
	}
	c := s.newContainer(&app, node, app.MasterSize(), &Origin{App: app.ID, NodeLabel: app.MasterLabel, Master: true})
	attempt := app.Attempt()
	attempt.State, attempt.Container, attempt.Node = pb.AttemptState_ATTEMPT_STATE_ALLOCATED, c.ID, node.Name
	app.setAttempt(attempt)
	app.HeldNode = ""
	s.note(&app, HistoryMasterGranted, c.ID, fmt.Sprintf("the master of attempt %d was placed on %s", attempt.ID.Number(), node.Name))
	s.putApp(app)
	s.putContainer(c)
	s.replaceReservation(p.GetReservation(), nil)
}

func (s *State) newContainer(app *App, node *Node, size resources.Resources, origin *Origin) Container {
	app.lastContainer++
	return Container{Origin: origin, ID: app.Attempt().ID.Container(app.lastContainer), Node: node.Name, Size: size, Index: s.index, Granted: s.now}
}

// stop asks a container's node to stop it. The first cause stands, unless it is an expiry, which
// the node may yet declare void. c may be nil.
func (s *State) stop(c *Container, cause pb.Cause) {
	if c != nil && c.Live() && (c.Stop == pb.Cause_CAUSE_UNSPECIFIED || c.Stop == pb.Cause_CAUSE_EXPIRED) {
		stopping := *c
		stopping.Stop = cause
		s.putContainer(stopping)
	}
}

func (s *State) expireGrants(op *statev1.ExpireGrants) {
	for _, id := range op.GetContainers() {
		if s.unstarted.has(ids.Container(id)) {
			s.stop(s.Container(ids.Container(id)), pb.Cause_CAUSE_EXPIRED)
		}
	}
}

// started records that a container's process runs.
func (s *State) started(c Container) {
	c.Started = s.now
	if c.Stop == pb.Cause_CAUSE_EXPIRED {
		c.Stop = pb.Cause_CAUSE_UNSPECIFIED
	}
	s.putContainer(c)
	app := *s.App(c.App)
	if attempt := app.Attempt(); attempt.Container == c.ID && attempt.State == pb.AttemptState_ATTEMPT_STATE_ALLOCATED {
		attempt.State = pb.AttemptState_ATTEMPT_STATE_LAUNCHED
		app.setAttempt(attempt)
		s.putApp(app)
	}
}

// end is the only way that a container's room is freed. Its node has confirmed the ending, or is lost.
func (s *State) end(c Container, ending *pb.Ending, results *pb.Results) {
	c.Ending, c.Results, c.Finished = ending, results, s.now
	c.Stop = pb.Cause_CAUSE_UNSPECIFIED
	c.setResize(Resize{Version: c.Resize().Version, Error: c.Resize().Error})
	app := *s.App(c.App)
	s.charge(&app, &c)
	if app.Owns(&c) && !ending.Succeeded() && (ending.GetCause() != pb.Cause_CAUSE_RELEASED || !ending.GetNeverRan()) {
		s.note(&app, HistoryContainerEnded, c.ID, fmt.Sprintf("%s on %s %s", c.describe(), c.Node, ending.Describe()))
	}
	s.tell(&app, &c, event{kind: pb.EventKind_EVENT_KIND_ENDED})
	c.lastEvent = app.LastEvent
	s.putContainer(c)
	s.acknowledge(&app, app.Acknowledged)
	s.putApp(app)
	if c.Master {
		s.masterEnded(&c)
	}
}

func (c *Container) describe() string {
	if c.Task != "" {
		return "task " + c.Task
	}
	return string(c.ID)
}
