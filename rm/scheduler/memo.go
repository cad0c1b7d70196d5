package scheduler

import (
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Memo is a state as passes search it: nodes, queues, users and applications, each sorted in the
// order of its turn. A pass reads again only what has changed since the last, so the cost of a grant
// grows with the logarithm of the cluster. A change to the queues or to the cluster's size moves
// every share, and costs one reading of all applications.
//
// The zero Memo is ready to use, by one pass at a time. It may be handed any state in any order.
type Memo struct {
	state *fsm.State
	mark  fsm.Mark
	// What a pass has changed is out of step with any state, and is read again as well.
	staleNodes  []*node
	staleApps   []*app
	staleQueues []*queue

	nodes      cluster
	memoryOnly bool

	policy   policy
	revision uint64
	settings *pb.Scheduling
	total    resources.Resources // of every node that is not lost, drained or unhealthy
	kinds    []kind              // of total
	counted  []kind              // those of them that the calculator counts
	step     resources.Resources // the smallest container, to which limits are rounded

	root    *queue
	queues  map[ids.Queue]*queue
	apps    map[ids.App]*app
	running map[ids.User]int // applications, in all queues
	// orphans are the applications between masters. They go before all others.
	orphans   index[*app, wishes]
	taskSizes sizes
	// activity rises whenever a queue gains its first application or loses its last.
	activity uint64
}

// recall brings a memo, which may be nil, in step with a state.
func recall(m *Memo, p policy, state *fsm.State) *Memo {
	if m == nil {
		m = &Memo{}
	}
	memoryOnly := state.Scheduling().GetCalculator() == pb.Calculator_CALCULATOR_MEMORY
	apps, nodes, known := state.ChangedSince(m.mark)
	if !known || m.state == nil {
		*m = Memo{nodes: newCluster()}
		for n := range state.Nodes() {
			nodes = append(nodes, n.Name)
		}
	}
	m.state, m.mark, m.memoryOnly = state, state.Mark(), memoryOnly

	for _, n := range m.staleNodes {
		m.nodes.read(state, n.name)
	}
	for _, name := range nodes {
		m.nodes.read(state, name)
	}
	if p != m.policy || state.QueueRevision() != m.revision || !m.nodes.capacity.Equal(m.total) {
		m.plant(p, m.nodes.capacity)
		m.readAllApps()
	} else {
		m.readAgain(apps)
	}
	m.staleNodes, m.staleApps, m.staleQueues = m.staleNodes[:0], m.staleApps[:0], m.staleQueues[:0]
	return m
}

func (m *Memo) readAllApps() {
	for record := range m.state.LiveApps() {
		m.readApp(record.ID)
	}
	for id := range m.state.Holders() {
		if m.apps[id] == nil {
			m.readApp(id)
		}
	}
}

func (m *Memo) readAgain(changed []ids.App) {
	for _, id := range changed {
		m.readApp(id)
	}
	for _, a := range m.staleApps {
		if m.apps[a.ID] == a {
			m.readApp(a.ID)
		}
	}
	for _, q := range m.staleQueues {
		m.fileQueue(q)
	}
}
