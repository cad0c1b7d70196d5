package scheduler

import (
	"maps"
	"slices"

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
	// label names its partition. home is the memo of the default one, which keeps the others.
	label    ids.Label
	home     *Memo
	labelled map[ids.Label]*Memo

	state *fsm.State
	mark  fsm.Mark
	// What a pass has changed is out of step with any state, and is read again as well.
	staleNodes  []*node
	staleApps   []*app
	staleQueues []*queue

	readyLog  ReadyLog
	readyMark uint64
	inquiry   inquiry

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
	lines     lines
	asking    map[*app]bool // for tasks
	// watchers are the applications to read again when containers with a tag come or go.
	watchers     map[string]map[ids.App]bool
	gangsStarted int // applications
	// activity rises whenever a queue gains its first application or loses its last.
	activity uint64
}

// recall brings a memo, which may be nil, in step with a state.
func recall(m *Memo, p policy, state *fsm.State) *Memo {
	if m == nil {
		m = &Memo{}
	}
	if m.home == nil {
		m.home, m.labelled = m, map[ids.Label]*Memo{}
	}
	m.catchUp(p, state)
	return m
}

func (m *Memo) catchUp(p policy, state *fsm.State) {
	touched, known := state.ChangedSince(m.mark)
	if !known || m.state == nil {
		*m = Memo{label: m.label, home: m.home, labelled: m.labelled, nodes: newCluster(m.label)}
		for n := range state.Nodes() {
			touched.Nodes = append(touched.Nodes, n.Name)
		}
	}
	m.state, m.mark = state, state.Mark()
	m.memoryOnly = state.Scheduling().GetCalculator() == pb.Calculator_CALCULATOR_MEMORY

	reshaped := false
	for _, name := range touched.Nodes {
		reshaped = m.nodes.read(state, name) || reshaped
	}
	for _, n := range m.staleNodes {
		if n.stale {
			reshaped, touched.Nodes = m.nodes.read(state, n.name) || reshaped, append(touched.Nodes, n.name)
		}
	}
	m.inquiry.doubtNodes(touched.Nodes)
	if reshaped {
		touched.Tags = append(touched.Tags, anyNodeChange)
	}
	if p != m.policy || state.QueueRevision() != m.revision || !m.nodes.capacity.Equal(m.total) {
		m.plant(p, m.nodes.capacity)
		m.readAllApps()
	} else {
		m.readAgain(touched)
	}
	m.staleNodes, m.staleApps, m.staleQueues = m.staleNodes[:0], m.staleApps[:0], m.staleQueues[:0]
}

// hear learns which nodes are in touch. It comes before a pass has changed any.
func (m *Memo) hear(ready func(ids.Node) bool, log ReadyLog) {
	var changed []ids.Node
	known := false
	if log != nil {
		changed, m.readyMark, known = log.ReadySince(m.readyMark)
	}
	ask := func(name ids.Node) {
		if n := m.nodes.byName[name]; n != nil && n.inTouch != ready(name) {
			n.inTouch = !n.inTouch
			m.nodes.read(m.state, name)
		}
	}
	if known && log == m.readyLog {
		changed = slices.AppendSeq(slices.Clip(changed), maps.Keys(m.nodes.unheard))
		m.inquiry.doubtNodes(changed)
	} else {
		changed, m.inquiry.censuses = slices.Collect(maps.Keys(m.nodes.byName)), nil
	}
	for _, name := range changed {
		ask(name)
	}
	if m.readyLog = log; len(m.nodes.unheard) > 0 {
		m.nodes.unheard = map[ids.Node]bool{} // A map that is merely emptied stays slow to range over.
	}
}

func (m *Memo) readAllApps() {
	m.inquiry.appetites = nil
	for record := range m.state.LiveApps() {
		m.readApp(record.ID)
	}
	for id := range m.state.Holders() {
		if m.apps[id] == nil {
			m.readApp(id)
		}
	}
}

func (m *Memo) readAgain(touched fsm.Touched) {
	changed := touched.Apps
	for _, tag := range touched.Tags {
		changed = slices.AppendSeq(changed, maps.Keys(m.watchers[tag]))
	}
	slices.Sort(changed)
	for _, id := range slices.Compact(changed) {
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
