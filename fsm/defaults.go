package fsm

import (
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A cluster begins with these settings, and our own queue files start from them. Beginning an epoch
// applies them, so a change here needs a new cluster version.

// DefaultQueues returns the configuration of a new cluster.
func DefaultQueues() *pb.QueueConfig {
	const policy = pb.Policy_POLICY_CAPACITY
	return &pb.QueueConfig{
		Scheduling: DefaultScheduling(policy),
		Queues:     []*pb.Queue{DefaultSpec(policy, RootQueue, true), DefaultSpec(policy, DefaultQueue, false)},
	}
}

// DefaultScheduling returns a policy's settings where nothing else is said.
func DefaultScheduling(policy pb.Policy) *pb.Scheduling {
	return &pb.Scheduling{
		Policy: policy, Calculator: pb.Calculator_CALCULATOR_DOMINANT, EnforceAcls: true,
		MinContainer: &pb.Resources{MemoryMib: 16}, ContainerStep: &pb.Resources{MemoryMib: 16},
		Preemption: &pb.Preemption{
			WaitBeforeKill: durationpb.New(15 * time.Second), Interval: durationpb.New(time.Second),
			MaxPerRound: 0.1, DeadZone: 0.1, TerminationFactor: 1, UtilizationThreshold: 0.8,
		},
		Locality:        &pb.Locality{Interval: durationpb.New(time.Second), RackResets: true},
		DeadlockTimeout: durationpb.New(10 * time.Minute),
	}
}

// DefaultSpec returns a queue's settings where nothing else is said: an equal share, and no limit
// but on masters.
func DefaultSpec(policy pb.Policy, path ids.Queue, parent bool) *pb.Queue {
	spec := &pb.Queue{
		Path: string(path), Parent: parent, Weight: 1, Ordering: defaultOrdering(policy, parent),
		MinUserPercent: 100, MasterShare: new(0.5), FairShareThreshold: 0.5,
	}
	switch {
	case path == RootQueue:
		spec.SubmitAcl = &pb.Acl{Everyone: true}
	case policy == pb.Policy_POLICY_CAPACITY:
		spec.Guarantee = &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Weight{Weight: 1}}}
	}
	return spec
}

func defaultOrdering(policy pb.Policy, parent bool) pb.Ordering {
	switch {
	case policy == pb.Policy_POLICY_FAIR:
		return pb.Ordering_ORDERING_DRF
	case parent:
		return pb.Ordering_ORDERING_UTILIZATION
	}
	return pb.Ordering_ORDERING_FIFO
}
