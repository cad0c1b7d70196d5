package survey

import (
	"cmp"
	"maps"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

type nodes struct {
	list[ids.Node, fsm.Node]
	mark     fsm.Mark
	capacity resources.Resources // of those that take work
	labelled map[ids.Label]int
	// draining are read again each time: a drain may end with an application that leaves the node untouched.
	draining map[ids.Node]bool
}

// Nodes searches the nodes, by name.
func (s *Survey) Nodes(state *fsm.State, r *pb.SearchNodesRequest) Page[ids.Node] {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes.follow(state)
	return s.nodes.search(query[fsm.Node]{text: r.GetText(), wanted: anyOf(r.GetStates()), skip: r.GetSkip(), limit: r.GetLimit()})
}

func (n *nodes) follow(state *fsm.State) {
	touched, known := state.ChangedSince(n.mark)
	if !known {
		*n = nodes{labelled: map[ids.Label]int{}, draining: map[ids.Node]bool{}}
		touched.Nodes = idsOf(state.Nodes(), func(record *fsm.Node) ids.Node { return record.Name })
	}
	n.mark = state.Mark()
	changed := slices.AppendSeq(touched.Nodes, maps.Keys(n.draining))
	slices.Sort(changed)
	n.update(slices.Compact(changed), cmp.Compare, func(r *row[ids.Node, fsm.Node]) { n.read(state, r) })
}

func (n *nodes) read(state *fsm.State, r *row[ids.Node, fsm.Node]) {
	// Most touches are a container's coming or going, which leaves the record as it is.
	if record := state.Node(r.id); record != r.detail {
		n.count(r.detail, -1)
		n.count(record, 1)
		if r.detail = record; record != nil {
			words := []string{string(record.Name), record.Info.GetHost(), record.Info.GetRack(), string(record.Label)}
			for name, value := range record.Attributes() {
				words = append(words, name+"="+value)
			}
			r.setText(words...)
		}
	}
	delete(n.draining, r.id)
	if r.class = 0; r.detail != nil {
		r.class = int32(state.NodeState(r.detail))
		if !r.detail.DrainDeadline.IsZero() {
			n.draining[r.id] = true
		}
	}
}

func (n *nodes) count(record *fsm.Node, sign int) {
	if record == nil {
		return
	}
	if n.labelled[record.Label] += sign; n.labelled[record.Label] == 0 {
		delete(n.labelled, record.Label)
	}
	switch {
	case !record.Open():
	case sign > 0:
		n.capacity = n.capacity.Add(record.Capacity)
	default:
		n.capacity = n.capacity.Sub(record.Capacity)
	}
}
