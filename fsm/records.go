package fsm

import (
	"slices"
	"time"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Node is a machine whose NodeManager has registered.
type Node struct {
	Name     ids.Node
	Info     *pb.NodeInfo
	Capacity resources.Resources
	Health   *pb.Health
	Lost     bool
	// DrainDeadline is set while the node is draining or drained.
	DrainDeadline Moment
	// Assigned is what admins have set, and Reported what the node says of itself. Either may be nil.
	Assigned, Reported *pb.Traits
	// Label is the one in force.
	Label ids.Label

	evicted bool // the drain's deadline has been acted on
	// ceiling is the capacity or, if the node came back smaller under its containers, what they held.
	ceiling resources.Resources
}

// Open reports whether the node may be granted containers.
func (n *Node) Open() bool {
	return !n.Lost && n.DrainDeadline.IsZero() && n.Health.GetState() == pb.HealthState_HEALTH_STATE_UNSPECIFIED
}

// An App is an application, from its acceptance until it is pruned.
type App struct {
	ID          ids.App
	User        ids.User
	Submission  *pb.Submission
	State       pb.ApplicationState
	FinalStatus pb.FinalStatus
	Diagnostics string
	ExitCode    *int32
	Counters    map[string]int64
	steps       []*pb.Step
	Submitted   Moment
	Finished    Moment

	// Attempts are the most recent ones, oldest first. There is always one.
	Attempts []Attempt
	// BackoffUntil is the cluster time before which the waiting attempt gets no container, or 0.
	BackoffUntil time.Duration
	// HeldNode is where a dead master's room is held for the waiting attempt.
	HeldNode ids.Node
	// ShuffleNodes may keep outputs of its tasks. The list grows until its work is discarded.
	ShuffleNodes []ids.Node

	// The events after Acknowledged, up to LastEvent, are kept.
	LastEvent    uint64
	Acknowledged uint64
	// Revision counts the masters' commits.
	Revision uint64

	// NodeLabel is the label of its asks that name none, and MasterLabel that of its masters.
	NodeLabel, MasterLabel ids.Label
	// Constraints are those that its master registered, by tag.
	Constraints map[string]string

	// What admission made of the submission's wishes.
	queue      ids.Queue
	priority   int32
	lifetime   time.Duration
	masterSize resources.Resources

	consumption   *pb.Consumption // nil until a container has been charged
	request       ids.Request
	lastCommit    ids.Request
	failures      []time.Duration // when the attempts within the window failed
	lastContainer uint64
	lastHistory   uint64
}

// An Attempt is one run of an application's master.
type Attempt struct {
	ID          ids.Attempt
	State       pb.AttemptState
	Container   ids.Container
	Node        ids.Node
	Address     string
	TrackingURL string
	Started     Moment
	Finished    Moment
	Diagnostics string
	Counted     bool
}

// Queue returns the application's queue.
func (a *App) Queue() ids.Queue { return a.queue }

// Priority returns the application's rank in its queue. Higher goes first.
func (a *App) Priority() int32 { return a.priority }

// Attempt returns the newest attempt.
func (a *App) Attempt() Attempt { return a.Attempts[len(a.Attempts)-1] }

// MasterSize returns the size of the master's container.
func (a *App) MasterSize() resources.Resources { return a.masterSize }

// HasStarted reports whether the application counts as running: it has had a master's container or,
// if its master is unmanaged, any.
func (a *App) HasStarted() bool { return a.lastContainer > 0 }

// NeedsMaster reports whether the newest attempt is ready for a container and has none.
func (a *App) NeedsMaster() bool {
	return a.Attempt().State == pb.AttemptState_ATTEMPT_STATE_SCHEDULED && a.BackoffUntil == 0
}

// Deadline returns when the application's time limit runs out, if it has one.
func (a *App) Deadline() Moment {
	if a.lifetime > 0 {
		return a.Submitted.Add(a.lifetime)
	}
	return Moment{}
}

// Owns reports whether c is for the newest attempt's master to run and to hear about.
func (a *App) Owns(c *Container) bool {
	discarded := a.Submission.GetDiscardContainers() && c.ID.Attempt() != a.Attempt().ID
	return !c.Master && !discarded && !a.State.Ended() && c.App == a.ID
}

// setAttempt replaces the newest attempt, in a list that older states do not share.
func (a *App) setAttempt(attempt Attempt) {
	a.Attempts = slices.Clone(a.Attempts)
	a.Attempts[len(a.Attempts)-1] = attempt
}

// An Ask is a master's request for containers of one size.
type Ask struct {
	App  ids.App
	ID   ids.Ask
	Size resources.Resources // as it was rounded when it was first sent
	// Spec is the ask as the master last sent it. Granted is not part of it.
	Spec    *pb.Ask
	Granted uint64
	// WaitingSince is the cluster time from which it has waited for a node that it prefers.
	WaitingSince time.Duration
	// NodeLabel and Where follow from Spec and from the application. Where is nil if it has no constraint.
	NodeLabel ids.Label
	Where     constraint.Expr
}

// An AskKey names an ask among those of all applications.
type AskKey struct {
	App ids.App
	ID  ids.Ask
}

// Pending returns how many containers the ask still waits for.
func (a *Ask) Pending() uint64 { return max(a.Spec.GetCount(), a.Granted) - a.Granted }

// An Origin is what a container was granted for. It never changes, so the containers of an ask can share one.
type Origin struct {
	App   ids.App
	Ask   ids.Ask
	Label string
	Tags  []string
	// NodeLabel is the label that it was asked for with.
	NodeLabel ids.Label
	Master    bool
}

func sameOrigin(o, p *Origin) bool {
	return o.App == p.App && o.Ask == p.Ask && o.Label == p.Label && slices.Equal(o.Tags, p.Tags) && o.NodeLabel == p.NodeLabel && o.Master == p.Master
}

// A Container is room on a node, from its grant until its record is pruned.
type Container struct {
	*Origin
	ID    ids.Container
	Node  ids.Node
	Size  resources.Resources
	Index uint64 // of the entry that granted it
	Task  string
	// Stop is set once its node is asked to stop it. Its room stays taken until it has an Ending.
	Stop    pb.Cause
	Ending  *pb.Ending
	Results *pb.Results

	Granted  Moment
	Started  Moment
	Finished Moment

	resize *Resize // nil if there has been none, as with most

	charged   time.Duration // the cluster time up to which its application has been charged for it
	lastEvent uint64        // no later event names it, once it has ended
}

// A Resize is the latest change of a container's size.
type Resize struct {
	// To is the size that its node has been asked for under Version, or zero once that has answered.
	To      resources.Resources
	Version uint64
	Error   string
}

// Resize returns the zero value for a container that has never been resized.
func (c *Container) Resize() Resize {
	if c.resize == nil {
		return Resize{}
	}
	return *c.resize
}

// Resizing reports whether its node has yet to answer a resize.
func (c *Container) Resizing() bool { return c.resize != nil && !c.resize.To.IsZero() }

func (c *Container) setResize(r Resize) {
	if c.resize = nil; r.Version > 0 || r.Error != "" || !r.To.IsZero() {
		c.resize = new(r)
	}
}

// Live reports whether the container still holds room.
func (c *Container) Live() bool { return c.Ending == nil }

// Holds returns the room that a live container takes. During a resize either size may be the one
// in force, so it is the greater.
func (c *Container) Holds() resources.Resources { return c.Size.Max(c.Resize().To) }

// An event is something that a master has not yet acknowledged.
type event struct {
	kind      pb.EventKind
	container ids.Container
	deadline  Moment
}

// A lease keeps a file in the store for someone who has shown its bytes.
type lease struct {
	sizeBytes int64
	until     time.Duration
}
