package fsm

import (
	"slices"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A deal grants tasks, with the same outcome as if each had an entry of its own. But it keeps drafts of their
// applications, asks and nodes, and writes them when it closes. Until then the state has only their tags,
// and those asks that it had to write early.
type deal struct {
	state *State
	hands map[ids.App]*hand
	seats map[ids.Node]*seat
	// Those that have been dealt something, in the order of their first.
	dealt  []*hand
	seated []*seat
	count  int // containers
}

// A hand is what an application is dealt.
type hand struct {
	app        *App
	containers []*Container
	shuffling  []ids.Node
	// A scheduler serves an application's asks one after another, so only the last of these drafts is still open.
	asks   []*Ask
	origin *Origin // of the last
}

func (h *hand) eventRoom() uint64 { return h.app.EventRoom() - uint64(len(h.containers)) }

// A seat is what a node is dealt.
type seat struct {
	node       *Node
	containers []*Container
	free       resources.Resources
}

func (s *State) newDeal() *deal {
	return &deal{state: s, hands: map[ids.App]*hand{}, seats: map[ids.Node]*seat{}}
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

// ask returns a placement's application and ask as the deal has left them. Without an ask, both may be nil.
func (d *deal) ask(p *statev1.Placement) (*hand, *Ask) {
	s, id := d.state, ids.Ask(p.GetAsk())
	h := draftOf(d.hands, ids.App(p.GetApp()), s.App, func(a *App) *hand { return &hand{app: new(*a)} })
	if h == nil {
		return nil, nil
	}
	if n := len(h.asks); n > 0 {
		switch last := h.asks[n-1]; {
		case id == last.ID:
			return h, last
		case id < last.ID: // The drafts rise, so only such an ask can be among them.
			s.putAsks(h.app.ID, h.asks...)
			h.asks = nil
		}
	}
	return h, s.Ask(h.app.ID, id)
}

// place takes what ask has returned. It grants nothing between masters: nobody would start it, and it might take the
// room that the next master needs.
func (d *deal) place(p *statev1.Placement, h *hand, ask *Ask) {
	s := d.state
	at := draftOf(d.seats, ids.Node(p.GetNode()), s.Node, func(n *Node) *seat { return &seat{node: n, free: s.Free(n)} })
	if ask == nil || ask.Pending() == 0 || h.app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING || h.eventRoom() == 0 ||
		at == nil || !at.node.Open() || !s.Counted(ask.Size).FitsIn(at.free) || !s.Allows(ask, at.node) {
		return
	}
	if n := len(h.asks); n == 0 || ask != h.asks[n-1] {
		ask, h.origin = new(*ask), &Origin{App: h.app.ID, Ask: ask.ID, Label: ask.Spec.GetLabel(), Tags: ask.Spec.GetTags(), NodeLabel: ask.NodeLabel}
		h.asks = append(h.asks, ask)
	}
	if ask.Granted++; p.GetLocal() {
		ask.WaitingSince = s.now.Clock
	}
	c := new(s.newContainer(h.app, at.node, ask.Size, h.origin))
	if h.containers, d.count = append(h.containers, c), d.count+1; len(h.containers) == 1 {
		d.dealt = append(d.dealt, h)
	}
	if at.containers, at.free = append(at.containers, c), at.free.Sub(c.Size); len(at.containers) == 1 {
		d.seated = append(d.seated, at)
	}
	if ask.Spec.GetShuffle() {
		h.shuffling = append(h.shuffling, c.Node)
	}
	s.deriveTags(h.app, c, in)
	s.replaceReservation(p.GetReservation(), nil)
}

// close writes the drafts, and leaves the deal ready for more.
func (d *deal) close() {
	s := d.state
	s.changes.Containers, s.changes.Nodes = slices.Grow(s.changes.Containers, d.count), slices.Grow(s.changes.Nodes, len(d.seated))
	for _, h := range d.dealt {
		for _, c := range h.containers {
			s.tell(h.app, c, event{kind: pb.EventKind_EVENT_KIND_GRANTED})
		}
		s.shuffleOn(h.app, h.shuffling)
		s.replaceApp(h.app.ID, h.app)
		s.putAsks(h.app.ID, h.asks...)
		s.putGranted(h.app, h.containers)
	}
	for _, at := range d.seated {
		s.seatGranted(at.node, at.containers)
	}
	*d = *s.newDeal()
}
