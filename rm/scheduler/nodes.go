package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// A node is as a pass has left it so far.
type node struct {
	name     ids.Node
	record   *fsm.Node
	rack     string
	open     bool // as far as the state knows, it takes work
	inTouch  bool // as the leader last said
	capacity resources.Resources
	free     resources.Resources
	// forTasks is what masters leave of the capacity. Tasks end by themselves and masters only after
	// their tasks, so this is the room that waiting is sure to bring.
	forTasks resources.Resources

	counted resources.Resources // in the cluster's free room
	lagging bool
	inPass

	spread, inRack, packed slot[*node, offer]
	seats                  []*seat
}

// takesWork is false of nil.
func (n *node) takesWork() bool { return n != nil && n.open && n.inTouch }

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

// A cluster is the nodes of one partition. The indexes hold those that take work.
type cluster struct {
	label    ids.Label
	sorted   []*node // by name; nil until it is needed
	byName   map[ids.Node]*node
	absent   map[ids.Node]*node  // those that take no work now, and may again
	unheard  map[ids.Node]bool   // those of which the leader has not been asked yet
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
	pools   pools
}

func newCluster(label ids.Label) cluster {
	return cluster{label: label, byName: map[ids.Node]*node{}, absent: map[ids.Node]*node{}, unheard: map[ids.Node]bool{}, racks: map[string]*nodeIndex{}}
}

// read replaces what is known of a node, and reports whether it may now meet other constraints.
func (c *cluster) read(state *fsm.State, name ids.Node) (reshaped bool) {
	n, record := c.byName[name], state.Node(name)
	if record != nil && record.Label != c.label {
		record = nil
	}
	if n == nil && record == nil {
		return false
	}
	if n == nil || record == nil {
		c.sorted = nil
	}
	if reshaped = n == nil || record == nil || !alike(n.record, record); reshaped {
		c.dropPools()
	}
	if n == nil {
		n, c.unheard[name] = &node{name: name}, true
	} else if n.open {
		c.capacity, c.free, c.open = c.capacity.Sub(n.capacity), c.free.Sub(n.counted), c.open-1
	}
	if record == nil || !record.Open() || !n.inTouch || record.Info.GetRack() != n.rack {
		c.setAside(n)
	}
	if record == nil {
		delete(c.byName, name)
		delete(c.absent, name)
		delete(c.unheard, name)
		return true
	}
	load := state.NodeLoad(name)
	n.record, n.rack, n.open, n.inPass = record, record.Info.GetRack(), record.Open(), inPass{}
	n.capacity, n.free, n.forTasks = record.Capacity, record.Capacity.Sub(load.Allocated), record.Capacity.Sub(load.Masters)
	if c.byName[name] = n; n.open {
		n.counted = n.free.Max(resources.Resources{})
		c.capacity, c.free, c.open = c.capacity.Add(n.capacity), c.free.Add(n.counted), c.open+1
	}
	if n.takesWork() {
		delete(c.absent, name)
		c.file(n)
	}
	return reshaped
}

func alike(a, b *fsm.Node) bool {
	return a == b || a.Open() == b.Open() && a.Info.GetRack() == b.Info.GetRack() && proto.Equal(a.Assigned, b.Assigned) && proto.Equal(a.Reported, b.Reported)
}

// all returns the nodes by name.
func (c *cluster) all() []*node {
	if c.sorted == nil {
		c.sorted = slices.SortedFunc(maps.Values(c.byName), func(a, b *node) int { return cmp.Compare(a.name, b.name) })
	}
	return c.sorted
}

// file gives a node that takes work its turn.
func (c *cluster) file(n *node) {
	turn := rank{keys{float64(n.dealt), -float64(n.free.VCores), -float64(n.free.MemoryMiB)}, string(n.name)}
	c.spread.put(&n.spread, n, turn, offer{boundOf(n.free), boundOf(n.forTasks), boundOf(n.capacity)})
	if !n.lagging {
		n.lagging, c.lagging = true, append(c.lagging, n)
	}
	for _, s := range n.seats {
		s.lag()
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
		if n.lagging = false; c.byName[n.name] != n || !n.takesWork() {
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
	for _, s := range n.seats {
		s.lag()
	}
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
