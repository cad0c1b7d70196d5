// Package scheduler decides which containers to grant, and where, and which to take back. It is not API.
//
// A pass is a pure function of the replicated state and the time, so a new leader decides as the old
// one would have, and the same pass that grants also explains. The state machine checks each placement
// again, so a pass over a state that has aged does no harm.
//
// All policies share one pass. It walks down the tree of queues to the application whose turn it is
// (order.go), asks whether a limit forbids its next container (limits.go), and finds a node for it
// (pass.go, masters.go, locality.go) or reserves one (reserve.go). A policy supplies the order and
// the numbers (policy.go). What the pass searches is kept sorted in a Memo, and so is
// what explanations count (inquiry.go).
//
// Each node label has a pass of its own (partitions.go). Constraints narrow the search for a node
// (constraints.go, pools.go), and a gang is one grant of many containers (gangs.go, hold.go).
// Those that wait for the same few nodes are passed over together (lines.go). Applications that wait
// for each other's room are parted (standoff.go, deadlock.go).
package scheduler

import (
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A Scheduler is a policy for sharing the cluster.
type Scheduler interface {
	// Schedule makes one pass. The state must accept every placement of the plan, in order.
	Schedule(Input) Plan
}

// Configured is the Scheduler that the state's queue configuration names.
type Configured struct{}

// Schedule implements Scheduler.
func (Configured) Schedule(in Input) Plan { return schedule(policyOf(in.State), in) }

// Input is all that a pass knows.
type Input struct {
	State *fsm.State
	// Ready reports whether the leader is in touch with a node, which the state does not record.
	Ready func(ids.Node) bool
	// ReadyLog, if set, saves a pass with a Memo from asking Ready of every node.
	ReadyLog ReadyLog
	// Now is the cluster's clock. The state's own reading stands in for an earlier one.
	Now time.Duration
	// Limit ends the pass at this many placements.
	Limit int
	// LimitBytes, if set, ends it at about this size of the plan's command. A gang that comes first may pass either limit.
	LimitBytes int
	// Explain names an application whose waits the plan should list.
	Explain ids.App
	// Memo, if set, saves the pass from reading the whole state. It never changes the plan.
	Memo *Memo
}

// A ReadyLog knows for which nodes the answer of [Input.Ready] has changed. It must be comparable.
type ReadyLog interface {
	// ReadySince returns at least the nodes that have changed since it returned a mark, and the next mark.
	// known is false if it cannot tell.
	ReadySince(mark uint64) (nodes []ids.Node, next uint64, known bool)
}

// A Plan is the outcome of a pass.
type Plan struct {
	Placements   []*statev1.Placement
	Reservations []*statev1.Reserve
	// Releases names the reservations that have lost their purpose.
	Releases []uint64
	// Observed holds the claims that a Preemptor would have made, if it is set only to observe.
	Observed []*statev1.Reserve
	// Wake is the time at which to look again even if nothing has changed, or 0.
	Wake time.Duration
	// Waits says what Input.Explain is still without, once the placements are made, and why.
	Waits []*pb.Wait
}

// Command returns the log entry that carries a plan out, or nil if there is nothing to do.
func (p Plan) Command() *statev1.Command {
	if len(p.Placements)+len(p.Reservations)+len(p.Releases) == 0 {
		return nil
	}
	grant := &statev1.Grant{Placements: p.Placements, Reservations: p.Reservations, Releases: p.Releases}
	return &statev1.Command{Operation: &statev1.Command_Grant{Grant: grant}}
}

// A Reason is the stable name of why containers are not granted.
type Reason string

// The reasons.
const (
	NoNodes         Reason = "NO_NODES"          // no node takes work
	TooLarge        Reason = "TOO_LARGE"         // no node that takes work could hold it
	NoMatch         Reason = "NO_MATCH"          // no node that takes work has its label and meets its constraint
	Gang            Reason = "GANG"              // there is not room for all of its gang at once
	NoRoom          Reason = "NO_ROOM"           // the nodes that could hold it are busy
	Reserved        Reason = "RESERVED"          // the room is kept for an application ahead of it
	Preempting      Reason = "PREEMPTING"        // room is being taken back for it
	Locality        Reason = "LOCALITY"          // it holds out for the nodes or racks that it prefers
	QueueMaximum    Reason = "QUEUE_MAXIMUM"     // its queue, or one above, would pass its maximum
	UserLimit       Reason = "USER_LIMIT"        // its user holds more than one user may in the queue
	RunningApps     Reason = "RUNNING_APPS"      // its queue, or one above, runs as many applications as it may
	UserRunningApps Reason = "USER_RUNNING_APPS" // its user does
	MasterShare     Reason = "MASTER_SHARE"      // masters hold their share of the queue
	UserMasterShare Reason = "USER_MASTER_SHARE" // its user's masters hold theirs
	RoomForTasks    Reason = "ROOM_FOR_TASKS"    // one more master would leave some task no room to run in
	MasterNotReady  Reason = "MASTER_NOT_READY"  // no master is registered to start it
	Unacknowledged  Reason = "UNACKNOWLEDGED"    // its master is behind with its events
)
