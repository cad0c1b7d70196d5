// Package wire is what a MapReduce master and its workers say to each other. It is not API.
//
// A worker says what it runs, and is told what it should run. So any call can be repeated, and a
// new master needs nothing but its checkpoint to take over. The messages are JSON, in which later
// releases may add fields: a job can outlast an upgrade of its nodes.
package wire

import (
	"fmt"
	"time"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/storage"
)

// The variables that a master gives its workers.
const (
	EnvSecret = "PLYARD_MAPREDUCE_SECRET"
	EnvJob    = "PLYARD_MAPREDUCE_JOB"
)

// Kept is the folder in which a worker leaves a part for the cluster to keep.
const Kept = "plyard-parts"

// A Run is one try at a task. Tasks are numbered from 0, the maps first; a task's runs from 1. The
// zero Run is none.
type Run struct{ Task, Number int }

// A Report is a worker's side of a call to /sync.
type Report struct {
	Worker     ids.Container
	NeedsSetup bool
	Run        Run
	Progress   float64
	// Pulse changes whenever the run gets anywhere.
	Pulse int64
	// Said ends the story of a run that falls silent, with its command's last error lines.
	Said string
	// Stalled says that a reducer has fetched all that there is, and waits for maps.
	Stalled bool
	// Result is set once the run has ended, until the worker is told to do something else.
	Result *Result
}

// A Result is how a run ended. Unless it has an error, its output is complete.
type Result struct {
	Error    string
	Counters map[string]int64
}

// An Order answers a report. Whatever it rests on has been committed.
type Order struct {
	Setup *Setup
	// Run is what the worker should be running, if anything. It drops any other.
	Run   Run
	Split *input.Split
	// Discard says that the output of the reported run will never be used.
	Discard bool
	// Leave has the worker move the part of the reported run to Kept, and exit.
	Leave bool
}

// A Setup is what all of a job's tasks share.
type Setup struct {
	Job    []byte // an encoded MapReduceJob, without its inputs and variables
	Maps   int
	Bounds [][]byte
	// Drafts is the folder for parts that are not published yet. It is empty if the cluster keeps them.
	Drafts string
}

// Name returns a task's name for people.
func (s Setup) Name(task int) string {
	if task < s.Maps {
		return fmt.Sprint("map ", task)
	}
	return fmt.Sprint("reducer ", task-s.Maps)
}

// Part returns the name of the file that a reducer writes, or a map in a job without reducers.
func (s Setup) Part(task int) string {
	if task >= s.Maps {
		task -= s.Maps
	}
	return fmt.Sprintf("part-%05d", task)
}

// Draft returns where one run writes its part.
func (s Setup) Draft(run Run) string {
	return storage.Join(s.Drafts, fmt.Sprintf("%s.%d", s.Part(run.Task), run.Number))
}

// Output returns the name under which a run of a map leaves its output with its node.
func Output(job string, run Run) string { return fmt.Sprintf("%s%d.%d", job, run.Task, run.Number) }

// A Query is a reducer's side of a call to /sources. It asks where the outputs of some maps are.
type Query struct {
	Maps []int
	// Lost are outputs that their nodes no longer have.
	Lost []Run
	// Unreachable says for how long the reducer has failed to reach these nodes.
	Unreachable map[ids.Node]time.Duration
}

// Sources answer a query. A map that has no output now is left out.
type Sources struct{ Nodes []Source }

// A Source is a node, with outputs that it has.
type Source struct {
	Node    ids.Node
	Address string
	Outputs []Run
}

// The counters that every job has. A streaming job's own are named GROUP/NAME.
const (
	MapInputBytes      = "map.input.bytes"
	MapInputLines      = "map.input.lines"
	MapOutputRecords   = "map.output.records"
	MapMilliseconds    = "map.milliseconds"
	ShuffledBytes      = "shuffled.bytes"
	SpilledBytes       = "spilled.bytes"
	ReduceInputRecords = "reduce.input.records"
	ReduceMilliseconds = "reduce.milliseconds"
	OutputLines        = "output.lines"
	OutputBytes        = "output.bytes"
)

// OwnCounters is how many counters a streaming job may add, as in Hadoop.
const OwnCounters = 120
