package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// registerNode adds a node, brings a lost one back, or records what has changed about it. A drain
// outlasts all of these.
func (s *State) registerNode(op *statev1.RegisterNode) error {
	info := op.GetInfo()
	node := Node{Name: ids.Node(info.GetName())}
	if node.Name == "" {
		return refuse(Invalid, "a node needs a name")
	}
	if err := checkAmounts("a node's capacity", info.GetCapacity()); err != nil {
		return err
	}
	if old := s.Node(node.Name); old != nil {
		node = *old
	} else if err := limits.Check("nodes", s.nodes.len()+1, limits.Nodes); err != nil {
		return exhausted(err)
	}
	// Only the data folder that started a container knows whether it runs.
	if live := s.NodeLoad(node.Name).Containers; live > 0 && node.Info.GetInstanceId() != info.GetInstanceId() {
		return refuse(Exists, "node %s has %d live containers under another data folder, at %s: give this NodeManager another name, "+
			"or wait until that one is lost or removed", node.Name, live, node.Info.GetAddress())
	}
	joins := node.Info == nil
	switch {
	case joins:
		s.record(EventNodeJoined, string(node.Name), fmt.Sprintf("%s joined at %s with %s", node.Name, info.GetAddress(), resources.FromProto(info.GetCapacity())))
	case node.Lost:
		s.record(EventNodeReturned, string(node.Name), fmt.Sprintf("%s is back", node.Name))
	}
	node.Info, node.Capacity, node.Lost = info, resources.FromProto(info.GetCapacity()), false
	node.ceiling = node.Capacity.Max(s.NodeLoad(node.Name).Allocated)
	if node.Reported = cmp.Or(op.GetTraits(), node.Reported); joins {
		s.adopt(&node)
	}
	s.setHealth(node, op.GetHealth())
	return nil
}

func (s *State) setHealth(node Node, health *pb.Health) {
	switch state := health.GetState(); state {
	case node.Health.GetState():
	case pb.HealthState_HEALTH_STATE_UNSPECIFIED:
		s.record(EventNodeHealthy, string(node.Name), fmt.Sprintf("%s is healthy again", node.Name))
	default:
		s.record(EventNodeUnhealthy, string(node.Name), fmt.Sprintf("%s is unhealthy: %s", node.Name, health.GetReport()))
	}
	node.Health = health
	s.putNode(node)
	if health.GetState() == pb.HealthState_HEALTH_STATE_FAILED {
		s.evict(node.Name, pb.Cause_CAUSE_NODE_UNHEALTHY)
	}
}

// reportNode records what a node has seen. A report may be a repeat, or be about a container that
// was written off meanwhile; then it changes nothing.
func (s *State) reportNode(op *statev1.ReportNode) error {
	node, err := s.FindNode(ids.Node(op.GetNode()))
	if err != nil {
		return err
	}
	if node.Lost || node.Info.GetInstanceId() != op.GetInstanceId() {
		return refuse(Conflict, "node %s must register again", node.Name)
	}
	if op.GetHealth() != nil {
		s.setHealth(*node, op.GetHealth())
	}
	if op.GetTraits() != nil {
		changed := *s.Node(node.Name)
		changed.Reported = op.GetTraits()
		s.putNode(changed)
	}
	for _, report := range op.GetReports() {
		id := ids.Container(report.GetContainerId())
		if !s.liveOnNode.has(pairOf(node.Name, id)) {
			continue
		}
		if c := s.Container(id); report.GetStarted() && c.Started.IsZero() {
			s.started(*c)
		}
		if c := s.Container(id); c.Resizing() && report.GetResizeVersion() == c.Resize().Version {
			s.resized(*c, report.GetResizeError())
		}
		if report.GetEnding() != nil {
			s.endWithResults(*s.Container(id), report.GetEnding(), report.GetResults())
		}
	}
	return nil
}

// endWithResults ends a container and hands its results over from the node's leases to its record.
func (s *State) endWithResults(c Container, ending *pb.Ending, reported *pb.Results) {
	results := proto.CloneOf(reported)
	if results == nil {
		s.end(c, ending, nil)
		return
	}
	var kept []ids.Digest
	for _, f := range []**pb.StoredFile{&results.Stdout, &results.Stderr, &results.Outputs} {
		if *f == nil {
			continue
		}
		// The lease may have gone to another container with the same bytes, which keeps the file.
		digest := ids.Digest((*f).GetDigest())
		if size, ok := s.File(digest); ok && size == (*f).GetSizeBytes() {
			kept = append(kept, digest)
		} else {
			*f, results.Problem = nil, "its results were no longer in the store when its ending was committed"
		}
	}
	if ending.Succeeded() && reported.GetOutputs() != nil && results.GetOutputs() == nil {
		ending = &pb.Ending{Cause: pb.Cause_CAUSE_NODE_FAULT, Message: results.GetProblem()}
	}
	s.end(c, ending, results)
	for _, digest := range kept {
		s.replaceLease(pairOf(digest, NodeCaller(c.Node)), nil)
	}
}

func (s *State) loseNode(op *statev1.LoseNode) error {
	node, err := s.FindNode(ids.Node(op.GetNode()))
	if err == nil && !node.Lost {
		s.writeOff(*node, EventNodeLost, fmt.Sprintf("%s was silent for %s", node.Name, op.GetSilence().AsDuration().Round(time.Second)))
	}
	return err
}

func (s *State) removeNode(op *statev1.RemoveNode) error {
	node, err := s.FindNode(ids.Node(op.GetNode()))
	if err == nil {
		s.writeOff(*node, EventNodeRemoved, fmt.Sprintf("%s was removed", node.Name))
		s.replaceNode(node.Name, nil)
		// A machine that is set up again must not come back without its label.
		if s.awaited.len() < limits.Nodes {
			s.await(string(node.Name), node.Assigned)
		}
	}
	return err
}

// writeOff marks a node lost and ends its containers without its word.
func (s *State) writeOff(node Node, kind ClusterEventKind, why string) {
	s.record(kind, string(node.Name), fmt.Sprintf("%s (live containers: %d)", why, s.NodeLoad(node.Name).Containers))
	node.Lost = true
	s.putNode(node)
	s.dropReservations(func(r *Reservation) bool { return r.Node == node.Name })
	for _, id := range slices.Collect(keys(under(s.liveOnNode, node.Name))) {
		// Ending a master may have asked the containers after it to stop, so each is read anew.
		c := s.Container(id)
		cause := pb.Cause_CAUSE_NODE_LOST
		if c.Stop == pb.Cause_CAUSE_RELEASED {
			cause = c.Stop // Its master wants it gone, and must not run it again.
		}
		s.end(*c, &pb.Ending{Cause: cause, Message: why}, nil)
	}
	s.dropHeldRoom(node.Name)
}

func (s *State) dropHeldRoom(node ids.Node) {
	for _, id := range slices.Collect(keys(under(s.heldOnNode, node))) {
		app := *s.App(id)
		app.HeldNode = ""
		s.putApp(app)
	}
}

// drainNode sets a drain's deadline, or moves it, and warns the masters.
func (s *State) drainNode(op *statev1.DrainNode) error {
	found, err := s.FindNode(ids.Node(op.GetNode()))
	if err != nil {
		return err
	}
	node := *found
	node.DrainDeadline, node.evicted = s.now.Add(op.GetTimeout().AsDuration()), false
	s.putNode(node)
	s.record(EventNodeDraining, string(node.Name), fmt.Sprintf("%s is to be drained within %s", node.Name, op.GetTimeout().AsDuration()))
	for _, c := range slices.Collect(s.ContainersOn(node.Name)) {
		app := *s.App(c.App)
		s.tell(&app, c, event{kind: pb.EventKind_EVENT_KIND_DRAINING, deadline: node.DrainDeadline})
		s.putApp(app)
	}
	return nil
}

func (s *State) undrainNode(op *statev1.UndrainNode) error {
	found, err := s.FindNode(ids.Node(op.GetNode()))
	if err == nil {
		node := *found
		node.DrainDeadline, node.evicted = Moment{}, false
		s.putNode(node)
		s.record(EventNodeUndrained, string(node.Name), fmt.Sprintf("%s takes work again", node.Name))
	}
	return err
}

// keepOvercommitted lets the vcores stand that were granted while they did not count.
func (s *State) keepOvercommitted() {
	for _, found := range slices.Collect(s.Nodes()) {
		if node, held := *found, s.NodeLoad(found.Name).Allocated; held.VCores > node.ceiling.VCores {
			node.ceiling.VCores = held.VCores
			s.putNode(node)
		}
	}
}

func (s *State) evict(node ids.Node, cause pb.Cause) {
	for _, c := range slices.Collect(s.ContainersOn(node)) {
		s.stop(c, cause)
	}
}
