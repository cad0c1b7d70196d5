// Package scheduler decides which containers to grant, and where. It is not API.
//
// A policy is a pure function of the replicated state: it remembers nothing between passes, so a
// new leader decides as the old one would have, and the same pass that grants also explains. The
// state machine checks each placement again, so a pass over a state that has aged does no harm.
package scheduler

import (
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

// Input is all that a pass knows.
type Input struct {
	State *fsm.State
	// Ready reports whether the leader is in touch with a node, which the state does not record.
	Ready func(ids.Node) bool
	// Limit ends the pass at this many placements.
	Limit int
	// Explain names an application whose waits the plan should list.
	Explain ids.App
}

// A Plan is the outcome of a pass.
type Plan struct {
	Placements []*statev1.Placement
	// Waits says what Input.Explain is still without, once the placements are made, and why.
	Waits []*pb.Wait
}

// A Reason is the stable name of why containers are not granted.
type Reason string

// The reasons.
const (
	NoNodes        Reason = "NO_NODES"         // no node takes work
	TooLarge       Reason = "TOO_LARGE"        // no node that takes work could hold it
	NoRoom         Reason = "NO_ROOM"          // the nodes that could hold it are busy
	Reserved       Reason = "RESERVED"         // the room is kept for an application ahead of it
	MasterShare    Reason = "MASTER_SHARE"     // masters hold their share of the queue
	RoomForTasks   Reason = "ROOM_FOR_TASKS"   // one more master would leave some task no node to run on
	MasterNotReady Reason = "MASTER_NOT_READY" // no master is registered to start it
	Unacknowledged Reason = "UNACKNOWLEDGED"   // its master is behind with its events
)
