package fsm

import (
	"cmp"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Views are records in the API's form. Each is a new message, to which the leader may add what only
// it knows, such as measured use; the messages inside it are shared.

// AppView returns an application as clients see it.
func (s *State) AppView(a *App) *pb.Application {
	load := s.AppLoad(a.ID)
	view := &pb.Application{
		Id:                string(a.ID),
		Name:              a.Submission.GetName(),
		User:              string(a.User),
		Queue:             string(a.Queue()),
		Type:              cmp.Or(a.Submission.GetType(), a.Submission.MasterKind()),
		Tags:              a.Submission.GetTags(),
		NodeLabel:         string(a.NodeLabel),
		MasterNodeLabel:   string(a.MasterLabel),
		MasterKind:        a.Submission.MasterKind(),
		Priority:          a.priority,
		State:             a.State,
		FinalStatus:       a.FinalStatus,
		Diagnostics:       a.Diagnostics,
		ExitCode:          a.ExitCode,
		Counters:          a.Counters,
		SubmitTime:        a.Submitted.timestamp(),
		FinishTime:        a.Finished.timestamp(),
		Deadline:          a.Deadline().timestamp(),
		Allocated:         load.Allocated.Proto(),
		LiveContainers:    uint64(load.Containers),
		PendingContainers: uint64(s.Backlog(a.ID).Containers),
	}
	if a.State.Ended() {
		view.Consumption = cmp.Or(a.consumption, &pb.Consumption{})
	}
	for _, attempt := range a.Attempts {
		view.Attempts = append(view.Attempts, attempt.View())
	}
	return view
}

// View returns an attempt as clients see it.
func (a Attempt) View() *pb.Attempt {
	return &pb.Attempt{
		Id:          string(a.ID),
		State:       a.State,
		ContainerId: string(a.Container),
		Node:        string(a.Node),
		Address:     a.Address,
		TrackingUrl: a.TrackingURL,
		StartTime:   a.Started.timestamp(),
		FinishTime:  a.Finished.timestamp(),
		Diagnostics: a.Diagnostics,
		Counted:     a.Counted,
	}
}

// View returns an ask as its master sees it.
func (a *Ask) View() *pb.Ask {
	view := proto.CloneOf(a.Spec)
	view.Granted = a.Granted
	return view
}

// ContainerView returns a container as clients and masters see it.
func (s *State) ContainerView(c *Container) *pb.Container {
	view := &pb.Container{
		Id:          string(c.ID),
		Node:        string(c.Node),
		Resources:   c.Size.Proto(),
		State:       pb.ContainerState_CONTAINER_STATE_COMPLETED,
		Master:      c.Master,
		AskId:       string(c.Ask),
		Label:       c.Label,
		Task:        c.Task,
		StopCause:   c.Stop,
		Ending:      c.Ending,
		Results:     c.Results,
		GrantTime:   c.Granted.timestamp(),
		StartTime:   c.Started.timestamp(),
		FinishTime:  c.Finished.timestamp(),
		ResizingTo:  optionalResources(c.Resize().To),
		ResizeError: c.Resize().Error,
		Tags:        c.Tags,
		NodeLabel:   string(c.NodeLabel),
	}
	if c.Live() {
		view.NodeAddress = s.Node(c.Node).Info.GetAddress()
		view.State = pb.ContainerState_CONTAINER_STATE_RUNNING
		if c.Started.IsZero() {
			view.State = pb.ContainerState_CONTAINER_STATE_ALLOCATED
		}
	}
	return view
}

// Events ranges over an application's unacknowledged events after a sequence number.
func (s *State) Events(a *App, after uint64) iter.Seq[*pb.Event] {
	return func(yield func(*pb.Event) bool) {
		for sequence, e := range underFrom(s.events, a.ID, min(after, a.LastEvent)+1) {
			view := &pb.Event{Sequence: sequence, Kind: e.kind, Container: s.ContainerView(s.Container(e.container)), Deadline: e.deadline.timestamp()}
			if !yield(view) {
				return
			}
		}
	}
}

// NodeView returns a node as clients see it.
func (s *State) NodeView(n *Node) *pb.Node {
	load := s.NodeLoad(n.Name)
	return &pb.Node{
		Info:           n.Info,
		State:          s.NodeState(n),
		Health:         n.Health,
		Allocated:      load.Allocated.Proto(),
		LiveContainers: uint64(load.Containers),
		DrainDeadline:  n.DrainDeadline.timestamp(),
		Label:          string(n.Label),
		Attributes:     n.Attributes(),
		Reported:       n.Reported,
		LabelProblem:   s.labelProblem(n),
	}
}

// NodeState returns where a node stands.
func (s *State) NodeState(n *Node) pb.NodeState {
	switch draining := !n.DrainDeadline.IsZero(); {
	case draining && (s.NodeLoad(n.Name).Containers > 0 || s.awaitsShuffles(n)):
		return pb.NodeState_NODE_STATE_DECOMMISSIONING
	case draining:
		return pb.NodeState_NODE_STATE_DECOMMISSIONED
	case n.Lost:
		return pb.NodeState_NODE_STATE_LOST
	case !n.Open():
		return pb.NodeState_NODE_STATE_UNHEALTHY
	default:
		return pb.NodeState_NODE_STATE_RUNNING
	}
}

func (m Moment) timestamp() *timestamppb.Timestamp {
	if m.IsZero() {
		return nil
	}
	return timestamppb.New(m.Wall())
}

func optionalResources(r resources.Resources) *pb.Resources {
	if r.IsZero() {
		return nil
	}
	return r.Proto()
}
