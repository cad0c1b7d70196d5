// Package history is the record of a drill: what was done to the cluster, what its clients saw, and
// what its tasks wrote down. The checkers and the report read nothing else. It is not API.
package history

import (
	"time"

	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rm/scheduler/audit"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A History holds times as the time since it began.
type History struct {
	Began  time.Time
	Length time.Duration
	// Strict says that no fault of the drill is one that may cost a task its run.
	Strict bool

	Faults  []Fault
	Skipped []Skip

	Operations []Operation
	Jobs       []*Job
	Notes      []witness.Note

	// Leaders are the stretches in which one replica answered, and Outages those in which none did.
	Leaders, Outages []Span
	// Troubles are what the cluster said was wrong with a replica or a node.
	Troubles []Span
	Nodes    map[ids.Node]Room
	// SharesVCores says that the scheduler counts memory alone, so a node's vcores are no limit.
	SharesVCores bool

	// Changes are what the drill's operator set, in order, and Readings what a client then found.
	Changes  []Change
	Readings []Setting

	// Mishaps are the ways in which the cluster did not come back from a fault.
	Mishaps []string
	// The rest is how things stood at the end.
	Listed    []*pb.Application
	Check     *pb.CheckClusterResponse
	Leftovers []string
	Audit     *Audit // Only of a drill's own cluster, and if there is a Check.
}

// A Span is a stretch of time.
type Span struct {
	From, To time.Duration
	Subject  string // A replica, a node or an attempt.
	Label    string
}

// Length returns how long the span is.
func (s Span) Length() time.Duration { return s.To - s.From }

// A Fault is one that was injected or, on a cluster that is only watched, noticed.
type Fault struct {
	Kind string
	// What says it for people: "kill rm-2 (leader)".
	What string
	// Daemons are those that it struck. There are none if it struck a container's process.
	Daemons []string
	// It lasted from Began to Healed. By Settled the cluster was whole again.
	Began, Healed, Settled time.Duration
	// Missed says why it had no effect, if so.
	Missed string
}

// A Skip is a kind of fault that cannot be injected here.
type Skip struct {
	Fault  string `json:"fault"`
	Reason string `json:"reason"`
}

// A Call is what an operation asks.
type Call string

// The calls.
const (
	Submit Call = "submit"
	Read   Call = "read"
	Kill   Call = "kill"
)

// An Operation is one call about one job, from the client's first try to its answer.
type Operation struct {
	Client   string
	Call     Call
	Job      string
	From, To time.Duration

	// Answered is false if the outcome is not known. Failure is an error that the client was given.
	Answered bool
	Failure  string

	App ids.App
	// State is unspecified for a submission, and if the application was not found.
	State pb.ApplicationState
}

// A Job is one submission, as its user followed it.
type Job struct {
	witness.Script
	Retries    int
	AtMostOnce bool

	App ids.App // Empty unless it was accepted.
	// Final is the application as it was last seen, and Containers all that it had.
	Final      *pb.Application
	Containers map[ids.Container]*Container
	// Lost is the error with which the cluster failed to tell of the job, if it did.
	Lost string
	// BadOutputs says what is wrong with the files that it left.
	BadOutputs string
	// Computed says that it left a result of its own making, which was compared with the right one.
	Computed bool
}

// A Container is as it was last seen, with its logs as a follower received them.
type Container struct {
	*pb.Container
	Stdout, Stderr string
	LogLost        bool
}

// A Setting is the value of its Subject on each node, as one call set it or read it.
type Setting struct {
	Span
	Values map[ids.Node]string
}

// A Change is an operator's call. Answered and Failure are as in an Operation.
type Change struct {
	Setting
	Answered bool
	Failure  string
}

// An Audit is what the replay of the replicas' journal has found.
type Audit struct {
	Granted            audit.Tally
	QueueFiles, Passes int
	// These are the violations.
	PastLimits, Idling, Misplaced []string
	// Hash is that of the state which the replay has reached, at the index of the Check.
	Hash string
}

// A Room is a node's size, and the most that the leader ever said it had granted there.
type Room struct {
	Capacity, Peak resources.Resources
}

// With returns the room after one more look at it.
func (r Room) With(capacity, granted *pb.Resources) Room {
	return Room{r.Capacity.Max(resources.FromProto(capacity)), r.Peak.Max(resources.FromProto(granted))}
}

// Struck returns the faults that took effect.
func (h *History) Struck() (faults []Fault) {
	for _, fault := range h.Faults {
		if fault.Missed == "" {
			faults = append(faults, fault)
		}
	}
	return faults
}

// Answered counts the operations whose outcome is known.
func (h *History) Answered() (n int) {
	for _, op := range h.Operations {
		if op.Answered {
			n++
		}
	}
	return n
}

// Accepted returns the jobs whose submissions were answered with an id.
func (h *History) Accepted() (jobs []*Job) {
	for _, job := range h.Jobs {
		if job.App != "" {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// NotesOf returns the notes of one deed.
func (h *History) NotesOf(deed witness.Deed) (notes []witness.Note) {
	for _, note := range h.Notes {
		if note.Deed == deed {
			notes = append(notes, note)
		}
	}
	return notes
}
