package fsm

import (
	"fmt"
	"iter"
	"slices"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Reservation is the scheduler's decision to keep room on a node for one container. The scheduler
// honours it; the state only remembers it, and stops its victims if it still stands at the deadline.
// So one that is met in time, or given up, spares them.
type Reservation struct {
	ID   uint64
	App  ids.App
	Ask  ids.Ask // empty for the master
	Node ids.Node
	// Victims are the containers that are preempted for it. Deadline is zero once they have been
	// asked to stop, or if there are none.
	Victims  []ids.Container
	Deadline Moment
}

// Reservations ranges over the reservations, oldest first.
func (s *State) Reservations() iter.Seq[*Reservation] { return values(s.reservations.all()) }

// reserve skips a reservation that the state has outrun, as grant does a placement.
func (s *State) reserve(op *statev1.Reserve) {
	r := Reservation{ID: s.lastReservation + 1, App: ids.App(op.GetApp()), Ask: ids.Ask(op.GetAsk()), Node: ids.Node(op.GetNode())}
	if !s.wanted(&r) || s.reservations.len() >= limits.Reservations {
		return
	}
	for _, id := range op.GetVictims() {
		if s.liveOnNode.has(pairOf(r.Node, ids.Container(id))) && !slices.Contains(r.Victims, ids.Container(id)) {
			r.Victims, r.Deadline = append(r.Victims, ids.Container(id)), s.now.Add(max(op.GetGrace().AsDuration(), 0))
		}
	}
	for _, id := range r.Victims {
		if !s.warned.has(id) {
			s.warnOfPreemption(s.Container(id), &r)
		}
	}
	s.lastReservation++
	s.replaceReservation(r.ID, &r)
}

// wanted reports whether the container that a reservation is for could still be granted on its node.
func (s *State) wanted(r *Reservation) bool {
	app, node := s.App(r.App), s.Node(r.Node)
	if app == nil || node == nil || !node.Open() {
		return false
	}
	if r.Ask == "" {
		return app.NeedsMaster()
	}
	ask := s.Ask(r.App, r.Ask)
	return ask != nil && ask.Pending() > 0
}

func (s *State) reservedOn(node ids.Node) (kept resources.Resources) {
	for r := range s.Reservations() {
		switch {
		case r.Node != node || !s.wanted(r):
		case r.Ask == "":
			kept = kept.Add(s.App(r.App).MasterSize())
		default:
			kept = kept.Add(s.Ask(r.App, r.Ask).Size)
		}
	}
	return kept
}

func (s *State) warnOfPreemption(c *Container, r *Reservation) {
	app := *s.App(c.App)
	s.tell(&app, c, event{kind: pb.EventKind_EVENT_KIND_PREEMPTING, deadline: r.Deadline})
	s.note(&app, HistoryPreempting, c.ID, fmt.Sprintf("%s on %s is to be preempted in %s for %s of queue %s",
		c.describe(), c.Node, r.Deadline.Clock-s.now.Clock, r.App, s.App(r.App).Queue()))
	s.putApp(app)
}

// preempt acts on a reservation's deadline.
func (s *State) preempt(r Reservation) {
	if !s.wanted(&r) {
		s.replaceReservation(r.ID, nil)
		return
	}
	for _, id := range r.Victims {
		s.stop(s.Container(id), pb.Cause_CAUSE_PREEMPTED)
	}
	r.Deadline = Moment{}
	s.replaceReservation(r.ID, &r)
}

func (s *State) replaceReservation(id uint64, r *Reservation) {
	replace(s.reservations, id, r, func(r *Reservation, sign sign) {
		if !r.Deadline.IsZero() {
			s.timers.setIf(sign == in, timer{at: r.Deadline.Clock, kind: preemptionTimer, reservation: id}, none{})
		}
		for _, victim := range r.Victims {
			addCount(s.warned, victim, sign)
		}
	})
}

func (s *State) dropReservations(drop func(*Reservation) bool) {
	for _, r := range slices.Collect(s.Reservations()) {
		if drop(r) {
			s.replaceReservation(r.ID, nil)
		}
	}
}

func encodeReservation(_ uint64, r *Reservation) *statev1.Record {
	stored := &statev1.Reservation{Id: r.ID, App: string(r.App), Ask: string(r.Ask), Node: string(r.Node), Deadline: r.Deadline.Proto()}
	for _, victim := range r.Victims {
		stored.Victims = append(stored.Victims, string(victim))
	}
	return &statev1.Record{Record: &statev1.Record_Reservation{Reservation: stored}}
}

func decodeReservation(stored *statev1.Reservation) *Reservation {
	r := &Reservation{
		ID: stored.GetId(), App: ids.App(stored.GetApp()), Ask: ids.Ask(stored.GetAsk()), Node: ids.Node(stored.GetNode()),
		Deadline: momentFromProto(stored.GetDeadline()),
	}
	for _, victim := range stored.GetVictims() {
		r.Victims = append(r.Victims, ids.Container(victim))
	}
	return r
}
