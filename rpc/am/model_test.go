package am_test

import (
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const (
	granted   = pb.EventKind_EVENT_KIND_GRANTED
	ended     = pb.EventKind_EVENT_KIND_ENDED
	allocated = pb.ContainerState_CONTAINER_STATE_ALLOCATED
	running   = pb.ContainerState_CONTAINER_STATE_RUNNING
	completed = pb.ContainerState_CONTAINER_STATE_COMPLETED
	succeeded = pb.FinalStatus_FINAL_STATUS_SUCCEEDED
	failed    = pb.FinalStatus_FINAL_STATUS_FAILED
	released  = pb.Cause_CAUSE_RELEASED

	largestNodeMiB = 8192
)

// A model is one application as the ResourceManager and the NodeManagers see it.
type model struct {
	submission   *pb.Submission
	attempts     uint64
	revision     uint64
	lastRequest  string
	acknowledged uint64
	events       []*pb.Event // all of them; their containers are the live values
	containers   []*pb.Container
	asks         map[string]*pb.Ask
	checkpoint   map[string][]byte
	commands     map[string]*pb.Command // by container
	addresses    map[string]string      // by node
	outcome      *pb.FinishRequest
}

func newModel() *model {
	return &model{
		submission: &pb.Submission{}, attempts: 1, asks: map[string]*pb.Ask{},
		checkpoint: map[string][]byte{}, commands: map[string]*pb.Command{}, addresses: map[string]string{},
	}
}

func (m *model) attempt() ids.Attempt { return ids.NewApp(1, 1).Attempt(m.attempts) }

func (m *model) container(id string) *pb.Container { return m.containers[ids.Container(id).Number()-1] }

func (m *model) live() []*pb.Container {
	return slices.DeleteFunc(slices.Clone(m.containers), func(c *pb.Container) bool { return c.State == completed })
}

func (m *model) show(c *pb.Container) *pb.Container {
	c = proto.CloneOf(c)
	c.NodeAddress = m.addresses[c.Node]
	return c
}

func (m *model) eventsAfter(sequence uint64) (events []*pb.Event) {
	for _, e := range m.events[sequence:] {
		events = append(events, &pb.Event{Sequence: e.Sequence, Kind: e.Kind, Container: m.show(e.Container)})
	}
	return events
}

func (m *model) register() *pb.RegisterResponse {
	r := &pb.RegisterResponse{
		Registration: &pb.Registration{AttemptId: string(m.attempt()), Submission: m.submission, Revision: m.revision, Acknowledged: m.acknowledged},
		Events:       m.eventsAfter(m.acknowledged),
		Checkpoint:   maps.Clone(m.checkpoint),
	}
	for _, c := range m.live() {
		r.Containers = append(r.Containers, m.show(c))
	}
	for _, a := range m.asks {
		r.Asks = append(r.Asks, proto.CloneOf(a))
	}
	return r
}

func (m *model) commit(r *pb.CommitRequest) error {
	switch err := validate.Commit(r); {
	case err != nil:
		return status.Error(codes.InvalidArgument, err.Error())
	case r.Revision == m.revision && r.RequestId == m.lastRequest:
		return nil
	case r.Revision != m.revision+1:
		return status.Error(codes.FailedPrecondition, "wrong revision")
	case slices.ContainsFunc(r.Asks, func(a *pb.Ask) bool { return a.Resources.MemoryMib > largestNodeMiB }):
		return status.Error(codes.InvalidArgument, "no node could hold it")
	}
	m.revision, m.lastRequest, m.acknowledged = r.Revision, r.RequestId, r.Acknowledge
	for _, key := range r.Delete {
		delete(m.checkpoint, key)
	}
	maps.Copy(m.checkpoint, r.Put)
	for _, id := range r.Withdraw {
		delete(m.asks, id)
	}
	for _, a := range r.Asks {
		a = proto.CloneOf(a)
		a.Granted = m.asks[a.Id].GetGranted()
		m.asks[a.Id] = a
	}
	for id, task := range r.Assign {
		m.container(id).Task = task
	}
	for _, id := range r.Release {
		if c := m.container(id); c.State != completed {
			c.StopCause = released
		}
	}
	return nil
}

func (m *model) checkpointBytes() (n int) {
	for key, value := range m.checkpoint {
		n += len(key) + len(value)
	}
	return n
}

func (m *model) tell(kind pb.EventKind, c *pb.Container) {
	m.events = append(m.events, &pb.Event{Sequence: uint64(len(m.events) + 1), Kind: kind, Container: c})
}

// grant returns nil if nothing can be granted.
func (m *model) grant(node string) *pb.Container {
	for _, id := range slices.Sorted(maps.Keys(m.asks)) {
		if a := m.asks[id]; a.Granted < a.Count && uint64(len(m.events))-m.acknowledged < limits.Events {
			a.Granted++
			c := &pb.Container{Id: string(m.attempt().Container(uint64(len(m.containers) + 1))), Node: node, AskId: id, State: allocated}
			m.containers = append(m.containers, c)
			m.tell(granted, c)
			return c
		}
	}
	return nil
}

func (m *model) start(r *pb.StartContainerRequest) error {
	c := m.container(r.ContainerId)
	switch first := m.commands[c.Id]; {
	case c.State == completed:
		return status.Error(codes.NotFound, "it has ended")
	case first != nil && !proto.Equal(first, r.Command):
		return status.Error(codes.AlreadyExists, "it has another command")
	}
	m.commands[c.Id], c.State = r.Command, running
	return nil
}

func (m *model) end(c *pb.Container, ending *pb.Ending) {
	c.State, c.Ending, c.StopCause = completed, ending, pb.Cause_CAUSE_UNSPECIFIED
	m.tell(ended, c)
}

func exit(code int32) *pb.Ending { return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: &code} }
