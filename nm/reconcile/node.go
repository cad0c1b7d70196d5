// Package reconcile decides what a NodeManager does about its containers. It is told what the
// leader grants, what masters ask for and what became of earlier actions, and answers with the next
// actions and with reports for the leader. It has no clock, I/O or goroutine. It is not API.
//
// Three rules make a crash at any moment safe:
//
//   - A decision is saved before it is acted on or reported.
//   - A container is launched only while its grant is known, and what it left is removed only once
//     the grant is gone.
//   - An ending that follows from the record and the exit is never saved. It is worked out again.
package reconcile

import (
	"maps"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// keptGone is how many removed containers are remembered, to answer late calls without a wait.
const keptGone = 10_000

// A Node is all that a NodeManager knows about its containers. After each call that changes it,
// the caller takes Actions and carries them out. It is for one goroutine at a time.
type Node struct {
	// Devices are those that the machine offers. They are set before any call.
	Devices Devices

	leadership ids.Leadership
	whole      bool                    // The current stream has listed every grant.
	beat       *plyardv1.NodeHeartbeat // The last one on the current stream.

	containers map[ids.Container]*container
	unlisted   map[ids.Container]bool // Held here, and not granted on the current stream so far.
	unreported map[ids.Container]bool // May be further along than the current stream was told.
	gone       *Recent[ids.Container]
	actions    []Action
}

// New returns a node without containers that obeys no leader older than highest.
func New(highest ids.Leadership) *Node {
	return &Node{
		leadership: highest,
		containers: map[ids.Container]*container{},
		unlisted:   map[ids.Container]bool{},
		unreported: map[ids.Container]bool{},
		gone:       NewRecent[ids.Container](keptGone),
	}
}

// Found is what a restart finds of one container.
type Found struct {
	Record   *Record          // Nil if there is none.
	Launched bool             // The runner knows it.
	Started  bool             // Its process has been seen.
	Exit     *plyardv1.Ending // As for Exited. Nil unless it has ended.
	// EarlierBoot says that the machine has restarted since it was launched.
	EarlierBoot bool
}

// Restore adds a container of an earlier run. It comes before any other call.
func (n *Node) Restore(id ids.Container, found Found) {
	c := &container{id: id, onDisk: true, started: found.Started, earlierBoot: found.EarlierBoot}
	if found.Record != nil {
		c.record = *found.Record
	} else {
		// Without its command nobody knows which outputs it owes, so it cannot be called a success.
		c.record.Verdict = statusLost()
	}
	c.signalled = c.record.Stop != noCause
	switch {
	case found.Exit != nil:
		c.phase, c.exit = exited, found.Exit
	case found.Launched:
		c.phase = launching
		if found.Started {
			c.phase = running
		}
		n.do(Watch{id})
	}
	n.containers[id], n.unlisted[id] = c, true
	n.settle(c)
}

// Actions hands over what is to be done, in order. Each action but Cancel and Hurry is answered by
// the call that its comment names.
func (n *Node) Actions() []Action {
	actions := n.actions
	n.actions = nil
	return actions
}

func (n *Node) do(action Action) { n.actions = append(n.actions, action) }

// update applies a change to a container, if the node holds it, and draws the consequences.
func (n *Node) update(id ids.Container, change func(*container)) {
	if c := n.containers[id]; c != nil {
		change(c)
		n.settle(c)
	}
}

// A Status is how far a container has come on this node.
type Status int

// The statuses, in the order in which a container passes them.
const (
	Unknown  Status = iota // Its grant may be on its way.
	Granted                // Nobody has asked to start it.
	Starting               // Its start is accepted.
	Running
	Ended // It has no process and never will.
	Gone  // The leader is done with it.
)

// Status says how far a container has come.
func (n *Node) Status(id ids.Container) Status {
	c := n.containers[id]
	switch {
	case c == nil && !n.gone.Has(id):
		return Unknown
	case c == nil || c.gone:
		return Gone
	case c.phase == running:
		return Running
	case c.phase == exited || c.phase < launching && c.record.Verdict != nil:
		return Ended
	case c.phase == launching || c.record.Start != nil:
		return Starting
	default:
		return Granted
	}
}

// Census counts the containers in each status. Those that are Gone count until they are removed.
func (n *Node) Census() map[Status]int {
	census := map[Status]int{}
	for id := range n.containers {
		census[n.Status(id)]++
	}
	return census
}

// Allocated returns the room that the grants hold, as far as this run has heard of them.
func (n *Node) Allocated() (sum resources.Resources) {
	for _, c := range n.containers {
		sum = sum.Add(resources.FromProto(c.grant.GetResources()))
	}
	return sum
}

// Strays counts the containers that the leader has written off and that still have processes.
func (n *Node) Strays() int {
	strays := 0
	for _, c := range n.containers {
		if c.gone && c.alive() {
			strays++
		}
	}
	return strays
}

func sorted[V any](m map[ids.Container]V) []ids.Container { return slices.Sorted(maps.Keys(m)) }

func statusLost() *plyardv1.Ending {
	return &plyardv1.Ending{Cause: plyardv1.Cause_CAUSE_STATUS_LOST, Message: "its node has no record of it"}
}
