package service

import (
	"iter"
	"maps"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// addGuests adds to what queues use of a partition the containers there that count against none of them.
func addGuests(state *fsm.State, label ids.Label, shares map[ids.Queue]scheduler.Share) {
	for c := range state.Guests(label) {
		for path := range state.App(c.App).Queue().Lineage() {
			share := shares[path]
			share.Used = share.Used.Add(c.Holds())
			shares[path] = share
		}
	}
}

// queueReports ranges over the queues as they stand, each before those below it.
func queueReports(state *fsm.State, labelled map[ids.Label]map[ids.Queue]scheduler.Share) iter.Seq[*pb.QueueReport] {
	shares, labels := labelled[""], slices.Sorted(maps.Keys(labelled))[1:]
	for label, there := range labelled {
		addGuests(state, label, there)
	}
	return func(yield func(*pb.QueueReport) bool) {
		var descend func(q *fsm.Queue, stopped bool) bool
		descend = func(q *fsm.Queue, stopped bool) bool {
			share, load := shares[q.Path], state.QueueLoad(q.Path)
			report := &pb.QueueReport{
				Path: string(q.Path), Parent: !q.Leaf(), State: pb.QueueState_QUEUE_STATE_RUNNING, OnDemand: q.OnDemand,
				Guarantee: share.Guarantee.Proto(), FairShare: share.FairShare.Proto(), Maximum: share.Maximum.Proto(),
				Used: share.Used.Proto(), Pending: share.Pending.Proto(), Apps: uint64(state.QueueApps(q.Path)), Containers: uint64(load.Containers),
			}
			for _, label := range labels {
				if there := labelled[label][q.Path]; q.MayUse(label) && there.Maximum.MemoryMiB > 0 || !there.Used.IsZero() {
					report.Partitions = append(report.Partitions, &pb.PartitionReport{
						Label: string(label), Guarantee: there.Guarantee.Proto(), Maximum: there.Maximum.Proto(), Used: there.Used.Proto(), Pending: there.Pending.Proto(),
					})
				}
			}
			if stopped = stopped || q.Spec.GetStopped(); q.Draining {
				report.State = pb.QueueState_QUEUE_STATE_DRAINING
			} else if stopped {
				report.State = pb.QueueState_QUEUE_STATE_STOPPED
			}
			more := yield(report)
			for child := range state.Children(q.Path) {
				more = more && descend(child, stopped)
			}
			return more
		}
		descend(state.Queue(fsm.RootQueue), false)
	}
}
