// Package fsmtest brings a state into the shape that a test of its readers needs, by the commands
// that a leader would propose. It is not API.
package fsmtest

import (
	"cmp"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A T is a *testing.T, a *testing.B or a *rapid.T.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A Cluster is a state with a leader's clock. A command that is refused fails the test.
type Cluster struct {
	*fsm.State
	T T
	// Log holds every command so far. The first has index 1, and all have term 1.
	Log []*statev1.Command
	now fsm.Moment
}

// New returns a cluster that has begun its epoch and has no nodes. It rounds no request, so that
// a test may use any sizes.
func New(t T) *Cluster {
	c := &Cluster{State: fsm.New(), T: t, now: fsm.NewMoment(time.Unix(1_700_000_000, 0), 0)}
	c.Do(&statev1.Command{Operation: &statev1.Command_BeginEpoch{BeginEpoch: &statev1.BeginEpoch{}}})
	config := fsm.DefaultQueues()
	config.Scheduling.MinContainer, config.Scheduling.ContainerStep = nil, nil
	c.SetQueues(config)
	return c
}

// MiB returns a size that has only memory.
func MiB(n int64) resources.Resources { return resources.Resources{MemoryMiB: n} }

// Do stamps commands and applies them.
func (c *Cluster) Do(commands ...*statev1.Command) {
	c.T.Helper()
	for _, cmd := range commands {
		cmd.Version, cmd.Term, cmd.At = 1, 1, c.now.Proto()
		c.Log = append(c.Log, cmd)
		if err := c.Apply(c.Index()+1, 1, cmd); err != nil {
			c.T.Fatalf("%.300v was refused: %v", cmd, err)
		}
	}
}

// Wait lets time pass, and ticks.
func (c *Cluster) Wait(d time.Duration) {
	c.now = c.now.Add(d)
	keep := &statev1.Tick{KeepApps: 1 << 20, KeepFor: durationpb.New(24 * time.Hour)}
	c.Do(&statev1.Command{Operation: &statev1.Command_Tick{Tick: keep}})
}

// AddNode registers a node, or registers it again. Its rack is named by its first letter.
func (c *Cluster) AddNode(name ids.Node, capacity resources.Resources) {
	info := &pb.NodeInfo{Name: string(name), Rack: string(name[:1]), Capacity: capacity.Proto()}
	c.Do(&statev1.Command{Operation: &statev1.Command_RegisterNode{RegisterNode: &statev1.RegisterNode{Info: info}}})
}

// Lose writes a node off.
func (c *Cluster) Lose(node ids.Node) {
	c.Do(&statev1.Command{Operation: &statev1.Command_LoseNode{LoseNode: &statev1.LoseNode{Node: string(node)}}})
}

// Drain gives a node an hour to empty.
func (c *Cluster) Drain(node ids.Node) {
	drain := &statev1.DrainNode{Node: string(node), Timeout: durationpb.New(time.Hour)}
	c.Do(&statev1.Command{Operation: &statev1.Command_DrainNode{DrainNode: drain}})
}

// SetQueues replaces the queues and the settings of the scheduler.
func (c *Cluster) SetQueues(config *pb.QueueConfig) {
	c.T.Helper()
	c.Do(&statev1.Command{Operation: &statev1.Command_SetQueues{SetQueues: &statev1.SetQueues{Part: config}}})
}

// Move moves an application to another leaf.
func (c *Cluster) Move(app ids.App, to ids.Queue) {
	move := &statev1.MoveApp{App: string(app), Admission: &statev1.Admission{Queue: string(to)}}
	c.Do(&statev1.Command{Operation: &statev1.Command_MoveApp{MoveApp: move}})
}

// Submit submits as the user "tester".
func (c *Cluster) Submit(s *pb.Submission) ids.App { return c.SubmitAs("tester", s) }

// SubmitAs fills in a submission's defaults and submits it. A queue is named by its full path.
func (c *Cluster) SubmitAs(user ids.User, s *pb.Submission) ids.App {
	s.Queue, s.MaxAttempts, s.AttemptWindow = cmp.Or(s.GetQueue(), string(fsm.DefaultQueue)), cmp.Or(s.GetMaxAttempts(), 100), durationpb.New(time.Hour)
	s.MasterResources = cmp.Or(s.GetMasterResources(), MiB(1).Proto())
	request := fmt.Sprint(c.Index())
	submit := &statev1.Submit{Submission: s, Admission: &statev1.Admission{Queue: s.GetQueue()}, Priority: s.GetPriority(), Lifetime: s.GetTimeout()}
	c.Do(&statev1.Command{Caller: string(user), RequestId: request, Operation: &statev1.Command_Submit{Submit: submit}})
	return c.Submitted(user, ids.Request(request)).ID
}

// Grant commits placements.
func (c *Cluster) Grant(placements ...*statev1.Placement) {
	c.Do(&statev1.Command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Placements: placements}}})
}

// Attempt returns an application's newest attempt.
func (c *Cluster) Attempt(app ids.App) fsm.Attempt { return c.App(app).Attempt() }

// Launch grants an application's master a container on a node, and starts it.
func (c *Cluster) Launch(app ids.App, node ids.Node) {
	c.Grant(&statev1.Placement{App: string(app), Node: string(node)})
	c.Start(c.Attempt(app).Container)
}

// Register registers an application's newest master.
func (c *Cluster) Register(app ids.App) {
	register := &statev1.RegisterMaster{Attempt: string(c.Attempt(app).ID)}
	c.Do(&statev1.Command{Operation: &statev1.Command_RegisterMaster{RegisterMaster: register}})
}

// Run submits an application, and launches and registers its master.
func (c *Cluster) Run(s *pb.Submission, node ids.Node) ids.App {
	app := c.Submit(s)
	c.Launch(app, node)
	c.Register(app)
	return app
}

// Commit acknowledges all of an application's events, and sets asks.
func (c *Cluster) Commit(id ids.App, asks ...*pb.Ask) {
	app := c.App(id)
	request := &pb.CommitRequest{Revision: app.Revision + 1, Acknowledge: app.LastEvent, Asks: asks}
	commit := &statev1.CommitMaster{Attempt: string(app.Attempt().ID), Request: request}
	c.Do(&statev1.Command{Operation: &statev1.Command_CommitMaster{CommitMaster: commit}})
}

// Expire ends an application's newest attempt. Its master keeps its room until it has exited.
func (c *Cluster) Expire(app ids.App) {
	expire := &statev1.ExpireMaster{Attempt: string(c.Attempt(app).ID)}
	c.Do(&statev1.Command{Operation: &statev1.Command_ExpireMaster{ExpireMaster: expire}})
}

// Finish has an application's master succeed and exit.
func (c *Cluster) Finish(app ids.App) {
	finish := &statev1.FinishMaster{Attempt: string(c.Attempt(app).ID), Request: &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED}}
	c.Do(&statev1.Command{Operation: &statev1.Command_FinishMaster{FinishMaster: finish}})
	c.Exit(c.Attempt(app).Container, 0)
}

// Start has a container's node report that it runs.
func (c *Cluster) Start(id ids.Container) { c.report(id, &pb.ContainerReport{Started: true}) }

// Exit has a container's node report its exit code.
func (c *Cluster) Exit(id ids.Container, code int32) {
	c.report(id, &pb.ContainerReport{Ending: &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: &code}})
}

// Confirm has a container's node report that it has stopped it, as it was asked to.
func (c *Cluster) Confirm(id ids.Container) {
	c.report(id, &pb.ContainerReport{Ending: &pb.Ending{Cause: c.Container(id).Stop}})
}

func (c *Cluster) report(id ids.Container, r *pb.ContainerReport) {
	r.ContainerId = string(id)
	report := &statev1.ReportNode{Node: string(c.Container(id).Node), Reports: []*pb.ContainerReport{r}}
	c.Do(&statev1.Command{Operation: &statev1.Command_ReportNode{ReportNode: report}})
}

// Attribute has an admin set one of a node's attributes.
func (c *Cluster) Attribute(node ids.Node, name, value string) {
	change := &pb.AttributeChange{Action: pb.AttributeAction_ATTRIBUTE_ACTION_ADD, Nodes: []*pb.NodeAttributes{{Node: string(node), Attributes: map[string]string{name: value}}}}
	c.Do(&statev1.Command{Operation: &statev1.Command_ChangeAttributes{ChangeAttributes: change}})
}

// Say has a node report its traits.
func (c *Cluster) Say(node ids.Node, traits *pb.Traits) {
	c.Do(&statev1.Command{Operation: &statev1.Command_ReportNode{ReportNode: &statev1.ReportNode{Node: string(node), Traits: traits}}})
}

// Partition adds a label, unless it is nil, and gives it to nodes.
func (c *Cluster) Partition(label *pb.NodeLabel, nodes ...ids.Node) {
	change := &pb.LabelChange{}
	if label != nil {
		change.Add = []*pb.NodeLabel{label}
	}
	for _, node := range nodes {
		change.Assign = append(change.Assign, &pb.LabelAssignment{Node: string(node), Label: label.GetName()})
	}
	c.Do(&statev1.Command{Operation: &statev1.Command_ChangeLabels{ChangeLabels: change}})
}
