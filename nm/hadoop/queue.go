package hadoop

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Queue is one as it stands, with what Hadoop's figures are relative to.
type Queue struct {
	*pb.QueueReport
	Above      *pb.QueueReport // Its parent's. Root's is its own.
	Children   []*Queue
	Settings   *pb.Queue // Nil for one that was made on demand, or drains.
	Scheduling *pb.Scheduling
}

// Queues returns a cluster's queues, each after its parent.
func Queues(ctx context.Context, cluster *client.Client) (queues []*Queue, err error) {
	_, reports, err := cluster.Queues(ctx)
	if err != nil {
		return nil, err
	}
	config, err := cluster.QueueConfig(ctx)
	if err != nil {
		return nil, err
	}
	settings, byPath := map[string]*pb.Queue{}, map[ids.Queue]*Queue{}
	for _, q := range config.GetQueues() {
		settings[q.GetPath()] = q
	}
	for _, r := range reports {
		q := &Queue{QueueReport: r, Above: r, Settings: settings[r.GetPath()], Scheduling: config.GetScheduling()}
		if parent := byPath[q.ID().Parent()]; parent != nil {
			q.Above, parent.Children = parent.QueueReport, append(parent.Children, q)
		}
		byPath[q.ID()], queues = q, append(queues, q)
	}
	return queues, nil
}

// ID returns the queue's full path.
func (q *Queue) ID() ids.Queue { return ids.Queue(q.GetPath()) }

// FindQueue returns nil if no queue goes by the name.
func FindQueue(queues []*Queue, name string) (*Queue, error) {
	if i := slices.IndexFunc(queues, func(q *Queue) bool { return q.GetPath() == name || q.GetPath() == "root."+name }); i >= 0 {
		return queues[i], nil
	}
	switch named := slices.DeleteFunc(slices.Clone(queues), func(q *Queue) bool { return !q.ID().GoesBy(name) }); len(named) {
	case 0:
		return nil, nil
	case 1:
		return named[0], nil
	default:
		return nil, fmt.Errorf("both %s and %s go by %q: give a full path", named[0].ID(), named[1].ID(), name)
	}
}

var queueStates = map[pb.QueueState]hd.QueueState{
	pb.QueueState_QUEUE_STATE_RUNNING:  hd.QueueState_QUEUE_STATE_RUNNING,
	pb.QueueState_QUEUE_STATE_STOPPED:  hd.QueueState_QUEUE_STATE_STOPPED,
	pb.QueueState_QUEUE_STATE_DRAINING: hd.QueueState_QUEUE_STATE_DRAINING,
}

// Info returns Hadoop's form of the queue, without its children.
func (q *Queue) Info() *hd.QueueInfo {
	least, most, steady := Resource(q.Settings.GetMinimum()), Resource(q.GetMaximum()), Resource(q.GetGuarantee())
	info := &hd.QueueInfo{
		Name: q.ID().Name(), Path: q.GetPath(), State: queueStates[q.GetState()], SchedulerType: "CapacityScheduler",
		Capacity:        new(setShare(q.Settings.GetGuarantee(), q.GetGuarantee(), q.Above.GetGuarantee())),
		MaximumCapacity: new(setShare(q.Settings.GetMaximum(), q.GetMaximum(), q.Above.GetMaximum())),
		CurrentCapacity: new(Share(q.GetUsed(), q.GetGuarantee())),
		Weight:          new(float32(-1)), MaxParallelApps: math.MaxInt32,
		DefaultNodeLabel: q.Settings.GetDefaultLabel(), AccessibleNodeLabels: []string{"*"},
		PreemptionDisabled:           new(!q.Scheduling.GetPreemption().GetEnabled() || q.Settings.GetPreemptionDisabled()),
		IntraQueuePreemptionDisabled: new(true),
		MinMemoryMib:                 least.GetMemoryMib(), MinVcores: least.GetVcores(), MaxMemoryMib: most.GetMemoryMib(), MaxVcores: most.GetVcores(),
		SteadyFairShareMemoryMib: steady.GetMemoryMib(), SteadyFairShareVcores: steady.GetVcores(),
	}
	switch q.Scheduling.GetPolicy() {
	case pb.Policy_POLICY_FAIR:
		info.Name, info.SchedulerType, info.Weight = q.GetPath(), "FairScheduler", new(float32(q.Settings.GetWeight()))
	case pb.Policy_POLICY_FIFO:
		info.SchedulerType = "FifoScheduler"
	default:
	}
	if share, weighed := memoryOf(q.Settings.GetGuarantee()).GetKind().(*pb.Amount_Weight); weighed {
		info.Weight = new(float32(share.Weight))
	}
	if q.Settings != nil && q.Settings.MaxRunningApps != nil {
		info.MaxParallelApps = int32(min(q.Settings.GetMaxRunningApps(), math.MaxInt32))
	}
	if labels := q.Settings.GetLabels(); labels != nil {
		info.AccessibleNodeLabels = labels.GetNames()
	}
	return info
}

func memoryOf(share *pb.Share) *pb.Amount {
	return cmp.Or(share.GetResources()[resources.Memory], share.GetOthers())
}

// setShare returns a share as it is set or, if it is not set as a percentage, what it comes to.
func setShare(set *pb.Share, part, whole *pb.Resources) float32 {
	return cmp.Or(float32(memoryOf(set).GetPercent()/100), Share(part, whole))
}

// Share returns one size as a part of another. YARN states these in memory.
func Share(part, whole *pb.Resources) float32 {
	if whole.GetMemoryMib() == 0 {
		return 0
	}
	return float32(part.GetMemoryMib()) / float32(whole.GetMemoryMib())
}
