package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// stageQueues changes nothing that anyone can see, so a leader may die between any two parts.
func (s *State) stageQueues(op *statev1.StageQueues) error {
	if op.GetNumber() == 0 {
		s.dropStagedQueues()
	}
	if err := s.checkStaged(op.GetUpload(), op.GetNumber()); err != nil {
		return err
	}
	size := 0
	for _, staged := range s.stagedQueues.all() {
		size += proto.Size(staged.GetPart())
	}
	if err := limits.Check("the bytes of a configuration", size, limits.ConfigBytes); err != nil {
		return exhausted(err)
	}
	s.stagedQueues.set(op.GetNumber(), op)
	return nil
}

func (s *State) checkStaged(upload string, parts uint32) error {
	if parts > 0 && (s.stagedQueues.len() != int(parts) || s.stagedQueues.get(0).GetUpload() != upload) {
		return refuse(Conflict, "someone else changed the queues at the same time: apply the file again")
	}
	return nil
}

func (s *State) dropStagedQueues() {
	for number := range uint32(s.stagedQueues.len()) {
		s.stagedQueues.delete(number)
	}
}

func (s *State) setQueues(op *statev1.SetQueues) error {
	if err := s.checkStaged(op.GetUpload(), op.GetStaged()); err != nil {
		return err
	}
	config := &pb.QueueConfig{}
	for number := range op.GetStaged() {
		proto.Merge(config, s.stagedQueues.get(number).GetPart())
	}
	proto.Merge(config, op.GetPart())
	if err := cmp.Or(checkTree(config), s.checkInUse(config)); err != nil {
		return err
	}
	s.dropStagedQueues()
	s.configure(config)
	policy := strings.ToLower(pb.EnumName(config.GetScheduling().GetPolicy()))
	s.record(EventQueuesApplied, "", fmt.Sprintf("a configuration of %d queues under the %s policy was applied", len(config.GetQueues()), policy))
	return nil
}

// WithQueues returns the state that applying a configuration would lead to, or the refusal.
func (s *State) WithQueues(config *pb.QueueConfig) (*State, error) {
	next := s.Clone()
	return next, next.setQueues(&statev1.SetQueues{Part: config})
}

// checkTree refuses what is no tree. Admission has checked much more, and in better words; this is
// what the invariants rest on.
func checkTree(config *pb.QueueConfig) error {
	queues := config.GetQueues()
	if len(queues) == 0 || ids.Queue(queues[0].GetPath()) != RootQueue || !queues[0].GetParent() {
		return refuse(Invalid, "the first queue must be the parent root")
	}
	isParent := map[ids.Queue]bool{RootQueue: true}
	for _, spec := range queues[1:] {
		path := ids.Queue(spec.GetPath())
		if _, repeated := isParent[path]; repeated || !isParent[path.Parent()] {
			return refuse(Invalid, "queue %.300q must come once, and after its parent", path)
		}
		isParent[path] = spec.GetParent()
	}
	scheduling := config.GetScheduling()
	return cmp.Or(checkAmounts("the smallest container", scheduling.GetMinContainer()), checkAmounts("the step of a container's size", scheduling.GetContainerStep()))
}

// checkInUse keeps applications in leaves. A queue that is removed can drain, but one that changes
// its kind has no place to do that.
func (s *State) checkInUse(config *pb.QueueConfig) error {
	for _, spec := range config.GetQueues() {
		old := s.Queue(ids.Queue(spec.GetPath()))
		if old == nil || old.Spec.GetParent() == spec.GetParent() || s.QueueApps(old.Path) == 0 {
			continue
		}
		kind := "leaf"
		if spec.GetParent() {
			kind = "parent"
		}
		return refuse(Conflict, "queue %s cannot become a %s while it has applications (%d): move them or let them end, or give the new queue another name",
			old.Path, kind, s.QueueApps(old.Path))
	}
	return nil
}

func (s *State) configure(config *pb.QueueConfig) {
	before, listed := slices.Collect(s.Queues()), map[ids.Queue]bool{}
	samePolicy := s.scheduling.GetPolicy() == config.GetScheduling().GetPolicy()
	s.keepOvercommitted()
	s.scheduling = config.GetScheduling()
	s.queueRevision++
	s.relabel()
	for _, spec := range config.GetQueues() {
		path := ids.Queue(spec.GetPath())
		listed[path] = true
		s.putQueue(Queue{Path: path, Spec: spec})
	}
	for _, old := range before { // Each parent is settled before its children.
		if listed[old.Path] {
			continue
		}
		switch parent := s.Queue(old.Path.Parent()); {
		case parent == nil || parent.Leaf() || s.vacant(old.Path):
			s.replaceQueue(old.Path, nil)
		case old.OnDemand && parent.template(old.Leaf()) != nil:
			s.putQueue(*parent.newChild(old.Path, old.Leaf()))
		default:
			s.drainQueue(old, samePolicy)
		}
	}
}

// drainQueue takes a removed queue's guarantee, which now belongs to others, and the limit on users,
// which is a multiple of it and would keep its applications from ever ending.
func (s *State) drainQueue(old *Queue, samePolicy bool) {
	spec := proto.CloneOf(old.Spec)
	spec.Guarantee, spec.Minimum, spec.UserLimitFactor, spec.OnDemand = nil, nil, nil, nil
	for _, share := range spec.GetLabelShares() {
		share.Guarantee = nil
	}
	if !samePolicy {
		spec.Ordering = defaultOrdering(s.scheduling.GetPolicy(), spec.GetParent())
	}
	s.putQueue(Queue{Path: old.Path, Spec: spec, OnDemand: old.OnDemand, Draining: true})
	if !old.Draining {
		s.record(EventQueueDraining, string(old.Path), fmt.Sprintf("queue %s was removed while in use, and goes when it is empty", old.Path))
	}
}
