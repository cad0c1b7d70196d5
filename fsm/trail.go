package fsm

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
)

// A Mark is a point in the life of a state. It lets a reader that keeps something derived from one
// state find what to read again in another. It is not stored, and no command depends on it.
type Mark struct{ last *touch }

// A touch is a write to an application or a node, or to what either holds. Copies of a state share
// the touches from before they parted.
type touch struct {
	before *touch
	number int
	app    ids.App
	node   ids.Node
	tags   []string
}

// shortestTrail is how many touches are kept at least. A trail begins anew when it has grown to several
// times the state, so reading everything again then adds a constant to the cost of each touch.
const shortestTrail = 1 << 16

func (s *State) touch(app ids.App, node ids.Node, tags ...string) {
	last := s.trail.last
	if last == nil || last.number > max(shortestTrail, 8*(s.liveApps.len()+s.nodes.len())) {
		last = &touch{}
	}
	s.trail.last = &touch{last, last.number + 1, app, node, tags}
}

// Mark returns the point that the state has reached.
func (s *State) Mark() Mark { return s.trail }

// Touched names, each in order, the applications, the nodes and the tags of containers that may differ
// between two states.
type Touched struct {
	Apps  []ids.App
	Nodes []ids.Node
	Tags  []string
}

// ChangedSince compares s with the state that gave a mark, which may be older or newer or have taken
// another way. ok is false if what differs is not known.
func (s *State) ChangedSince(m Mark) (t Touched, ok bool) {
	for here, there := s.trail.last, m.last; here != there || here == nil; here = here.before {
		if here == nil || there == nil {
			return Touched{}, false
		}
		if here.number < there.number {
			here, there = there, here
		}
		t.Apps, t.Nodes, t.Tags = gather(t.Apps, here.app), gather(t.Nodes, here.node), append(t.Tags, here.tags...)
	}
	return Touched{distinct(t.Apps), distinct(t.Nodes), distinct(t.Tags)}, true
}

// gather leaves out an empty name, and one that comes twice in a row, as most do.
func gather[S ~string](names []S, name S) []S {
	if name == "" || len(names) > 0 && names[len(names)-1] == name {
		return names
	}
	return append(names, name)
}

func distinct[T cmp.Ordered](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
