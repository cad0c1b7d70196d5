package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// idleQueueKeep is how long a queue that was made on demand outlasts its last application.
const idleQueueKeep = 5 * time.Minute

// template returns the settings of a child that is made on demand, or nil if none may be.
func (q *Queue) template(leaf bool) *pb.Queue {
	switch {
	case q.Leaf():
		return nil
	case leaf:
		return q.Spec.GetOnDemand().GetLeaf()
	}
	return q.Spec.GetOnDemand().GetParent()
}

func (q *Queue) newChild(path ids.Queue, leaf bool) *Queue {
	spec := proto.CloneOf(q.template(leaf))
	spec.Path, spec.Parent = string(path), !leaf
	if !leaf {
		spec.OnDemand = cmp.Or(spec.GetOnDemand(), q.Spec.GetOnDemand())
	}
	return &Queue{Path: path, Spec: spec, OnDemand: true}
}

// Lineage returns a queue and those above it, up to root. If it is missing, it is a leaf, and it and
// any missing parents are as they would be made on demand.
func (s *State) Lineage(path ids.Queue) ([]*Queue, error) {
	if err := limits.Check("the levels of queues", path.Depth(), limits.QueueDepth); err != nil {
		return nil, exhausted(err)
	}
	var line []*Queue
	total := s.queues.len()
	for _, step := range slices.Backward(slices.Collect(path.Lineage())) {
		q := s.Queue(step)
		if q == nil {
			if len(line) == 0 || line[0].template(step == path) == nil {
				return nil, refuse(NotFound, "there is no queue %.300q, and none is made on demand there", path)
			}
			total++
			if err := s.checkRoomFor(line[0], step, total); err != nil {
				return nil, err
			}
			q = line[0].newChild(step, step == path)
		}
		line = slices.Insert(line, 0, q)
	}
	if len(line) == 0 {
		return nil, refuse(Invalid, "a queue needs a name")
	}
	return line, nil
}

func (s *State) checkRoomFor(parent *Queue, child ids.Queue, total int) error {
	if err := ids.CheckQueueName(child.Name()); err != nil {
		return refuse(Invalid, "%v", err)
	}
	if most := parent.Spec.GetOnDemand().MaxQueues; most != nil && len(slices.Collect(s.Children(parent.Path))) >= int(*most) {
		return refuse(Exhausted, "queue %s cannot be made: %s has %d queues, which is its max-queues", child, parent.Path, *most)
	}
	return exhausted(limits.Check("queues", total, limits.Queues))
}

// makeQueue stores what is missing of a lineage that Admit has accepted.
func (s *State) makeQueue(leaf ids.Queue) {
	if s.queues.has(leaf) {
		return
	}
	line, _ := s.Lineage(leaf)
	for _, q := range line {
		if !s.queues.has(q.Path) {
			s.putQueue(*q)
		}
	}
	s.queueRevision++
}

// WithLeaf returns the state as it would be if a leaf that Lineage accepts were made.
func (s *State) WithLeaf(path ids.Queue) *State {
	if s.queues.has(path) {
		return s
	}
	next := s.Clone()
	next.makeQueue(path)
	return next
}

func (s *State) vacant(path ids.Queue) bool { return !s.queueApps.has(path) && !s.queueLoads.has(path) }

// vacate remembers a queue that has fallen empty. A record is taken out of the totals before its
// successor is put in, so only the end of the command tells whether it has stayed so.
func (s *State) vacate(leaf ids.Queue) {
	if s.vacant(leaf) {
		s.vacated = append(s.vacated, leaf)
	}
}

// sweepQueues removes the queues that have drained, and starts the time of those made on demand.
func (s *State) sweepQueues() {
	for _, leaf := range s.vacated {
		for path := range leaf.Lineage() {
			switch q := s.Queue(path); {
			case q == nil || q.Configured() || !s.vacant(path):
			case q.Draining:
				s.removeQueue(path)
				s.record(EventQueueDrained, string(path), fmt.Sprintf("queue %s has drained and is gone", path))
			default:
				idle := *q
				idle.expires = later(s.now.Clock, idleQueueKeep)
				s.putQueue(idle)
			}
		}
	}
	s.vacated = nil
}

func (s *State) expireQueue(q Queue) {
	if s.vacant(q.Path) {
		s.removeQueue(q.Path)
		return
	}
	q.expires = 0
	s.putQueue(q)
}

func (s *State) removeQueue(path ids.Queue) {
	for _, child := range slices.Collect(s.Children(path)) {
		s.removeQueue(child.Path)
	}
	s.replaceQueue(path, nil)
	s.queueRevision++
}
