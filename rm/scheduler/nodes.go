package scheduler

import (
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// A node is as a pass has left it so far.
type node struct {
	name     ids.Node
	rack     string
	open     bool // as far as the state knows, it takes work
	capacity resources.Resources
	free     resources.Resources
	// forTasks is what masters leave of the capacity. Tasks end by themselves and masters only after
	// their tasks, so this is the room that waiting is sure to bring.
	forTasks resources.Resources

	counted resources.Resources // in the cluster's free room
	lagging bool
	inPass

	spread, inRack, packed slot[*node, offer]
}

// inPass is what a node forgets when it is read again.
type inPass struct {
	stale   bool
	dealt   int // containers
	kept    resources.Resources
	keptFor ids.App // one of those for whom room is kept
}

// An offer is the most that any of some nodes has.
type offer struct{ free, forTasks, capacity bound }

func (o offer) merge(p offer) offer {
	return offer{o.free.max(p.free), o.forTasks.max(p.forTasks), o.capacity.max(p.capacity)}
}

type nodeIndex = index[*node, offer]

// A cluster is the nodes. The indexes hold those that take work.
type cluster struct {
	byName   map[ids.Node]*node
	absent   map[ids.Node]*node  // those that take no work now, and may again
	capacity resources.Resources // of the open ones
	free     resources.Resources // of the same, as the state has it
	open     int

	// Tasks are dealt to the nodes in turn, from the emptiest, which spreads an application's.
	spread nodeIndex
	racks  map[string]*nodeIndex
	// Masters are packed together, which keeps whole nodes for large tasks.
	packed nodeIndex
	// Most grants need neither racks nor packed, so those follow these nodes only when one does.
	lagging []*node
}

func newCluster() cluster {
	return cluster{byName: map[ids.Node]*node{}, absent: map[ids.Node]*node{}, racks: map[string]*nodeIndex{}}
}

// read replaces what is known of a node.
func (c *cluster) read(state *fsm.State, name ids.Node) {
	n, record := c.byName[name], state.Node(name)
	if n == nil {
		n = &node{name: name}
	} else if n.open {
		c.capacity, c.free, c.open = c.capacity.Sub(n.capacity), c.free.Sub(n.counted), c.open-1
	}
	if record == nil || !record.Open() || record.Info.GetRack() != n.rack {
		c.setAside(n)
	}
	if record == nil {
		delete(c.byName, name)
		delete(c.absent, name)
		return
	}
	load := state.NodeLoad(name)
	n.rack, n.open, n.inPass = record.Info.GetRack(), record.Open(), inPass{}
	n.capacity, n.free, n.forTasks = record.Capacity, record.Capacity.Sub(load.Allocated), record.Capacity.Sub(load.Masters)
	if c.byName[name] = n; n.open {
		n.counted = n.free.Max(resources.Resources{})
		c.capacity, c.free, c.open = c.capacity.Add(n.capacity), c.free.Add(n.counted), c.open+1
		delete(c.absent, name)
		c.file(n)
	}
}

// file gives a node that takes work its turn.
func (c *cluster) file(n *node) {
	turn := rank{keys{float64(n.dealt), -float64(n.free.VCores), -float64(n.free.MemoryMiB)}, string(n.name)}
	c.spread.put(&n.spread, n, turn, offer{boundOf(n.free), boundOf(n.forTasks), boundOf(n.capacity)})
	if !n.lagging {
		n.lagging, c.lagging = true, append(c.lagging, n)
	}
}

func (c *cluster) packing() *nodeIndex {
	c.catchUp()
	return &c.packed
}

// rack returns nil for one that has no node which takes work.
func (c *cluster) rack(name string) *nodeIndex {
	c.catchUp()
	return c.racks[name]
}

func (c *cluster) catchUp() {
	for _, n := range c.lagging {
		if n.lagging = false; c.byName[n.name] != n || c.absent[n.name] != nil {
			continue
		}
		if c.racks[n.rack] == nil {
			c.racks[n.rack] = &nodeIndex{}
		}
		turn := n.spread.rank
		c.racks[n.rack].put(&n.inRack, n, turn, n.spread.own)
		turn.keys[0] = float64(n.forTasks.MemoryMiB)
		c.packed.put(&n.packed, n, turn, n.spread.own)
	}
	c.lagging = c.lagging[:0]
}

func (c *cluster) setAside(n *node) {
	c.absent[n.name] = n
	c.spread.remove(&n.spread)
	c.packed.remove(&n.packed)
	if rack := c.racks[n.rack]; rack != nil {
		if rack.remove(&n.inRack); rack.root == nil {
			delete(c.racks, n.rack)
		}
	}
}

// best returns the most that any node has which takes work.
func (c *cluster) best() offer {
	if c.spread.root == nil {
		return offer{shut, shut, shut}
	}
	return c.spread.root.all
}

// changed follows every change that a pass makes to a node.
func (p *pass) changed(n *node) {
	if !n.stale {
		n.stale, p.staleNodes = true, append(p.staleNodes, n)
	}
	if p.nodes.absent[n.name] == nil {
		p.nodes.file(n)
	}
}

// takesWork asks the leader about a node only when a pass has a use for it, and one that is out of
// touch leaves the indexes until the next pass.
func (p *pass) takesWork(n *node) bool {
	if n == nil || p.nodes.absent[n.name] != nil {
		return false
	}
	if !p.Ready(n.name) {
		p.nodes.setAside(n)
		p.changed(n)
		return false
	}
	return true
}

// search visits, until visit returns false, the nodes of an index that take work and may meet a need.
func (p *pass) search(x *nodeIndex, may func(*offer) bool, visit func(*node) bool) {
	var silent []*node
	x.scan(may, func(s *slot[*node, offer]) bool {
		if !p.Ready(s.item.name) {
			silent = append(silent, s.item)
			return true
		}
		return visit(s.item)
	})
	for _, n := range silent {
		p.nodes.setAside(n)
		p.changed(n)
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
// nil, pass that test too. It is where any rule about which nodes a container may have belongs.
func (p *pass) fitting(x *nodeIndex, size resources.Resources, s space, few int, usable func(*node) bool) (found []*node) {
	need := boundOf(size)
	p.search(x, func(o *offer) bool { return need.fitsIn(s.in(o)) }, func(n *node) bool {
		if size.FitsIn(s.of(n)) && (usable == nil || usable(n)) {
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
