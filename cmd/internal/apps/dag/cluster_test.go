package dag

import (
	"io"
	"log"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// A cluster keeps what a ResourceManager would, and lets a test choose what happens next.
type cluster struct {
	rapid.TB
	submission *pb.Submission
	core       *am.Core
	attempt    ids.Attempt
	sent       uint64

	revision, acknowledged uint64
	checkpoint             map[string][]byte
	asks                   map[string]*pb.Ask
	containers             []*pb.Container
	events                 []*pb.Event
	steps                  map[string]*pb.Step
	commands               map[string]*pb.Command // by container
	outcome                *pb.FinishRequest
}

func newCluster(t rapid.TB, job *pb.DagJob) *cluster {
	c := &cluster{
		TB: t, submission: &pb.Submission{Master: &pb.Submission_Dag{Dag: job.WithDefaults()}}, attempt: ids.NewApp(1, 1).Attempt(1),
		checkpoint: map[string][]byte{}, asks: map[string]*pb.Ask{}, steps: map[string]*pb.Step{}, commands: map[string]*pb.Command{},
	}
	if err := validate.Submission(c.submission); err != nil {
		t.Fatal(err)
	}
	c.replaceMaster()
	return c
}

func (c *cluster) replaceMaster() {
	c.attempt, c.sent = c.attempt.App().Attempt(c.attempt.Number()+1), uint64(len(c.events))
	registered := proto.CloneOf(&pb.RegisterResponse{
		Registration: &pb.Registration{AttemptId: string(c.attempt), Submission: c.submission, Revision: c.revision, Acknowledged: c.acknowledged},
		Containers:   slices.DeleteFunc(slices.Clone(c.containers), func(c *pb.Container) bool { return c.GetEnding() != nil }),
		Asks:         slices.Collect(maps.Values(c.asks)), Events: c.events[c.acknowledged:], Checkpoint: c.checkpoint,
	})
	var err error
	c.core, err = am.NewCore(func(app *am.App) (am.Handler, error) { return begin(app, nil, log.New(io.Discard, "", 0)) }, registered, string(c.attempt))
	if err != nil {
		c.Fatal(err)
	}
}

// serve does one round of what the master has decided, and reports whether there was anything.
func (c *cluster) serve() bool {
	c.core.Events(proto.CloneOf(&pb.WatchEventsResponse{Events: c.events[c.sent:]}).GetEvents())
	c.sent = uint64(len(c.events))
	d := c.core.Decide()
	if c.outcome = d.Finish; d.Err != nil {
		c.Fatal(d.Err)
	}
	for _, start := range d.Starts {
		id, command := start.Request.GetContainerId(), start.Request.GetCommand()
		if earlier := c.commands[id]; earlier != nil && !proto.Equal(earlier, command) {
			c.Fatalf("%s was told to run %v, and then %v", id, earlier, command)
		}
		c.commands[id] = command
		c.core.Started(start, nil)
	}
	for _, timer := range d.Timers {
		c.core.Wake(timer.Wake)
	}
	if d.Commit != nil {
		c.commit(d.Commit)
		c.core.Committed(nil)
	}
	return c.outcome == nil && (d.Commit != nil || len(d.Starts)+len(d.Timers) > 0)
}

func (c *cluster) commit(commit *pb.CommitRequest) {
	if err := validate.Commit(commit); err != nil {
		c.Fatal(err)
	}
	c.revision, c.acknowledged = commit.GetRevision(), max(c.acknowledged, commit.GetAcknowledge())
	for _, key := range commit.GetDelete() {
		delete(c.checkpoint, key)
	}
	maps.Copy(c.checkpoint, commit.GetPut())
	for _, id := range commit.GetWithdraw() {
		delete(c.asks, id)
	}
	for _, ask := range commit.GetAsks() {
		ask = proto.CloneOf(ask)
		ask.Granted, c.asks[ask.GetId()] = c.asks[ask.GetId()].GetGranted(), ask
	}
	for id, task := range commit.GetAssign() {
		c.container(id).Task = task
	}
	for _, id := range commit.GetRelease() {
		c.end(c.container(id), &pb.Ending{Cause: pb.Cause_CAUSE_RELEASED})
	}
	for _, step := range commit.GetSteps() {
		c.steps[step.GetName()] = step
	}
}

func (c *cluster) container(id string) *pb.Container {
	return c.containers[ids.Container(id).Number()-1]
}

func (c *cluster) tell(kind pb.EventKind, about *pb.Container) {
	c.events = append(c.events, &pb.Event{Sequence: uint64(len(c.events) + 1), Kind: kind, Container: about})
}

func (c *cluster) grantAll() {
	for _, id := range slices.Sorted(maps.Keys(c.asks)) {
		for ask := c.asks[id]; ask.GetGranted() < ask.GetCount(); ask.Granted++ {
			granted := &pb.Container{
				Id: string(c.attempt.Container(uint64(len(c.containers) + 1))), Node: "node", AskId: id, State: pb.ContainerState_CONTAINER_STATE_ALLOCATED,
			}
			c.containers = append(c.containers, granted)
			c.tell(pb.EventKind_EVENT_KIND_GRANTED, granted)
		}
	}
}

func (c *cluster) running() []*pb.Container {
	return slices.DeleteFunc(slices.Clone(c.containers), func(r *pb.Container) bool { return r.GetEnding() != nil || c.commands[r.GetId()] == nil })
}

func (c *cluster) end(r *pb.Container, ending *pb.Ending) {
	if r.GetEnding() == nil {
		r.State, r.Ending = pb.ContainerState_CONTAINER_STATE_COMPLETED, ending
		c.tell(pb.EventKind_EVENT_KIND_ENDED, r)
	}
}

// exit ends a task as its command says.
func (c *cluster) exit(r *pb.Container) {
	ending := &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: new(int32(0))}
	if c.commands[r.GetId()].GetArgv()[0] == "false" {
		ending.ExitCode = new(int32(3))
	}
	c.end(r, ending)
}

func (c *cluster) settle() {
	for c.serve() {
		c.grantAll()
	}
}

func (c *cluster) runToEnd() {
	for rounds := 0; c.outcome == nil; rounds++ {
		c.grantAll()
		c.settle()
		for _, r := range c.running() {
			c.exit(r)
		}
		if rounds > 2*limits.Steps {
			c.Fatalf("the job does not end: %v", c.steps)
		}
	}
}
