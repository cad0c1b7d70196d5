package scheduler

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A node is as a pass has left it so far.
type node struct {
	name     ids.Node
	capacity resources.Resources
	free     resources.Resources
	// forTasks is what masters leave of the capacity. Tasks end by themselves and masters only after
	// their tasks, so this is the room that waiting is sure to bring.
	forTasks resources.Resources
}

// A cluster is the nodes that take work.
type cluster struct {
	all         ring
	byName      map[ids.Node]*node
	byRack      map[string][]*node
	capacity    resources.Resources // of every node that is not lost, drained or unhealthy
	absent      []*node             // those that take no work now, and may again
	reservation *reservation
}

// A reservation keeps later and smaller containers from taking each bit of room as it frees up.
type reservation struct {
	app  ids.App
	node *node
	size resources.Resources
}

func newCluster(state *fsm.State, ready func(ids.Node) bool) *cluster {
	c := &cluster{byName: map[ids.Node]*node{}, byRack: map[string][]*node{}}
	for record := range state.Nodes() {
		load := state.NodeLoad(record.Name)
		n := &node{record.Name, record.Capacity, record.Capacity.Sub(load.Allocated), record.Capacity.Sub(load.Masters)}
		if record.Open() {
			c.capacity = c.capacity.Add(record.Capacity)
		}
		if !record.Open() || !ready(record.Name) {
			c.absent = append(c.absent, n)
			continue
		}
		c.all.nodes = append(c.all.nodes, n)
		c.byName[n.name] = n
		c.byRack[record.Info.GetRack()] = append(c.byRack[record.Info.GetRack()], n)
	}
	slices.SortStableFunc(c.all.nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.free.VCores, a.free.VCores), cmp.Compare(b.free.MemoryMiB, a.free.MemoryMiB))
	})
	return c
}

// preferred returns the nodes that an ask names, and then those of the racks that it names.
func (c *cluster) preferred(ask *pb.Ask) []ring {
	var named, racks ring
	for _, name := range ask.GetPreferredNodes() {
		if n := c.byName[ids.Node(name)]; n != nil {
			named.nodes = append(named.nodes, n)
		}
	}
	for _, rack := range slices.Compact(slices.Sorted(slices.Values(ask.GetPreferredRacks()))) {
		racks.nodes = append(racks.nodes, c.byRack[rack]...)
	}
	return []ring{named, racks}
}

// find returns a node with room for a task, or nil. A preference never makes it wait.
func (c *cluster) find(size resources.Resources, preferred []ring) *node {
	for i := range preferred {
		if n := preferred[i].next(size); n != nil {
			return n
		}
	}
	return c.all.next(size)
}

func (c *cluster) couldHold(size resources.Resources) bool {
	return slices.ContainsFunc(c.all.nodes, func(n *node) bool { return size.FitsIn(n.capacity) })
}

// couldRun reports whether the nodes, if they were empty, could hold a master and a task at once.
func (c *cluster) couldRun(master, task resources.Resources) bool {
	forEither := firstTwo(c.all.nodes, func(n *node) bool { return master.FitsIn(n.capacity) || task.FitsIn(n.capacity) })
	return c.couldHold(master.Add(task)) || c.couldHold(master) && c.couldHold(task) && len(forEither) > 1
}

// firstTwo is enough to tell no match from one and from many.
func firstTwo(nodes []*node, match func(*node) bool) (found []*node) {
	for _, n := range nodes {
		if match(n) {
			if found = append(found, n); len(found) == 2 {
				break
			}
		}
	}
	return found
}

// reserve sets room aside, for the first demand of a pass that waiting will satisfy, on the node
// that lacks the least. Nothing else is placed in that room, so what is lacking only shrinks from
// pass to pass, and no memory of the choice is needed.
func (c *cluster) reserve(app ids.App, size resources.Resources, usable []*node) {
	if c.reservation != nil {
		return
	}
	var best *node
	for _, n := range usable {
		if size.FitsIn(n.forTasks) && (best == nil || shortfall(size, n.free) < shortfall(size, best.free)) {
			best = n
		}
	}
	if best != nil {
		best.free = best.free.Sub(size)
		c.reservation = &reservation{app, best, size}
	}
}

// shortfall returns the largest share of any one resource of size that free lacks.
func shortfall(size, free resources.Resources) float64 {
	lacks := func(need, have int64) float64 { return float64(max(need-have, 0)) / float64(max(need, 1)) }
	worst := max(lacks(size.MemoryMiB, free.MemoryMiB), lacks(size.VCores, free.VCores))
	for _, name := range size.Names() {
		worst = max(worst, lacks(size.Named(name), free.Named(name)))
	}
	return worst
}

// A ring deals containers to its nodes in turn, which spreads an application's tasks.
type ring struct {
	nodes []*node
	turn  int
	// misfit is the last size that fitted nowhere. Room only shrinks within a pass, so on a full
	// cluster each further ask costs one comparison instead of one for each node.
	misfit resources.Resources
}

func (r *ring) next(size resources.Resources) *node {
	if !r.misfit.IsZero() && r.misfit.FitsIn(size) {
		return nil
	}
	for range r.nodes {
		n := r.nodes[r.turn]
		r.turn = (r.turn + 1) % len(r.nodes)
		if size.FitsIn(n.free) {
			return n
		}
	}
	r.misfit = size
	return nil
}
