package fsm

import (
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A deal grants tasks, with the same outcome as if each had an entry of its own. But it keeps drafts of their
// applications, asks and nodes, and writes each once, when it closes. Until then the state has only their tags.
type deal struct {
	state *State
	hands map[ids.App]*hand
	asks  map[AskKey]*askDraft
	seats map[ids.Node]*seat
	// Those that have been dealt something, in the order of their first.
	dealt  []*hand
	seated []*seat
}

// A hand is what an application is dealt.
type hand struct {
	containers []*Container
	app        App
	asks       []*askDraft
	shuffling  []ids.Node
}

func (h *hand) eventRoom() uint64 { return h.app.EventRoom() - uint64(len(h.containers)) }

type askDraft struct {
	Ask
	origin *Origin // nil until it is dealt a container
}

// A seat is what a node is dealt.
type seat struct {
	containers []*Container
	node       *Node
	free       resources.Resources
}

func (s *State) newDeal() *deal {
	return &deal{state: s, hands: map[ids.App]*hand{}, asks: map[AskKey]*askDraft{}, seats: map[ids.Node]*seat{}}
}

// draftOf returns the one that a key has, or makes it from the record. It is nil if there is no record.
func draftOf[K comparable, R, D any](drafts map[K]*D, key K, read func(K) *R, begin func(*R) *D) *D {
	d := drafts[key]
	if d == nil {
		if record := read(key); record != nil {
			d = begin(record)
			drafts[key] = d
		}
	}
	return d
}

func (d *deal) ask(p *statev1.Placement) *askDraft {
	read := func(key AskKey) *Ask { return d.state.Ask(key.App, key.ID) }
	return draftOf(d.asks, AskKey{ids.App(p.GetApp()), ids.Ask(p.GetAsk())}, read, func(a *Ask) *askDraft { return &askDraft{Ask: *a} })
}

// place grants nothing between masters: nobody would start it, and it might take the room that
// the next master needs.
func (d *deal) place(p *statev1.Placement) {
	s, ask := d.state, d.ask(p)
	h := draftOf(d.hands, ids.App(p.GetApp()), s.App, func(a *App) *hand { return &hand{app: *a} })
	at := draftOf(d.seats, ids.Node(p.GetNode()), s.Node, func(n *Node) *seat { return &seat{node: n, free: s.Free(n)} })
	if ask == nil || ask.Pending() == 0 || h.app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING || h.eventRoom() == 0 ||
		at == nil || !at.node.Open() || !s.Counted(ask.Size).FitsIn(at.free) || !s.Allows(&ask.Ask, at.node) {
		return
	}
	if ask.Granted++; p.GetLocal() {
		ask.WaitingSince = s.now.Clock
	}
	if ask.origin == nil {
		ask.origin = &Origin{App: h.app.ID, Ask: ask.ID, Label: ask.Spec.GetLabel(), Tags: ask.Spec.GetTags(), NodeLabel: ask.NodeLabel}
		h.asks = append(h.asks, ask)
	}
	c := new(s.newContainer(&h.app, at.node, ask.Size, ask.origin))
	if h.containers = append(h.containers, c); len(h.containers) == 1 {
		d.dealt = append(d.dealt, h)
	}
	if at.containers, at.free = append(at.containers, c), at.free.Sub(c.Size); len(at.containers) == 1 {
		d.seated = append(d.seated, at)
	}
	if ask.Spec.GetShuffle() {
		h.shuffling = append(h.shuffling, c.Node)
	}
	s.deriveTags(&h.app, c, in)
	s.replaceReservation(p.GetReservation(), nil)
}

// close writes the drafts, and leaves the deal ready for more.
func (d *deal) close() {
	s := d.state
	for _, h := range d.dealt {
		for _, c := range h.containers {
			s.tell(&h.app, c, event{kind: pb.EventKind_EVENT_KIND_GRANTED})
		}
		s.shuffleOn(&h.app, h.shuffling)
		s.putApp(h.app)
		for _, ask := range h.asks {
			s.putAsk(ask.Ask)
		}
		s.putGranted(&h.app, h.containers)
	}
	for _, at := range d.seated {
		s.seatGranted(at.node.Name, at.containers)
	}
	*d = *s.newDeal()
}
