package scheduler

import "github.com/plyard/plyard/rpc/resources"

// changed follows every change that a pass makes to a node.
func (p *pass) changed(n *node) {
	if !n.stale {
		n.stale, p.staleNodes = true, append(p.staleNodes, n)
	}
	if n.takesWork() {
		p.nodes.file(n)
	}
}

// A space is one of a node's three kinds of room.
type space struct {
	of func(*node) resources.Resources
	in func(*offer) bound
}

var (
	now       = space{func(n *node) resources.Resources { return n.free }, func(o *offer) bound { return o.free }}
	inTime    = space{func(n *node) resources.Resources { return n.forTasks }, func(o *offer) bound { return o.forTasks }}
	whenEmpty = space{func(n *node) resources.Resources { return n.capacity }, func(o *offer) bound { return o.capacity }}
)

// fitting returns the first few nodes of an index that have room for a size and, if usable is not
// nil, pass that test too.
func (p *pass) fitting(x *nodeIndex, size resources.Resources, s space, few int, usable func(*node) bool) (found []*node) {
	need := boundOf(size)
	x.scan(func(o *offer) bool { return need.fitsIn(s.in(o)) }, func(at *slot[*node, offer]) bool {
		if n := at.item; size.FitsIn(s.of(n)) && (usable == nil || usable(n)) {
			found = append(found, n)
		}
		return len(found) < few
	})
	return found
}

func (p *pass) firstFitting(x *nodeIndex, size resources.Resources, s space, usable func(*node) bool) *node {
	if found := p.fitting(x, size, s, 1, usable); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (p *pass) couldHold(size resources.Resources) bool {
	return p.firstFitting(&p.nodes.spread, size, whenEmpty, nil) != nil
}
