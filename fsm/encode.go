package fsm

import (
	"iter"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// records ranges over the stored form of the state, but for the ended containers, which follow and have that form
// already. Every record comes after those that it needs in order to be restored, and is valid only until the next.
func (s *State) records(yield func(*statev1.Record) bool) {
	header := &statev1.Header{Format: snapshotFormat, Version: s.version, Epoch: s.epoch, Index: s.index, Now: s.now.Proto(), LastApp: s.lastApp, GenerationFloor: s.generationFloor}
	header.Scheduling, header.QueueRevision, header.LastReservation = s.scheduling, s.queueRevision, s.lastReservation
	header.FileStore = s.fileStore
	header.UnusedIds = s.unusedIDs
	_ = yield(&statev1.Record{Record: &statev1.Record_Header{Header: header}}) &&
		encode(s.replicas.all(), encodeReplica, yield) &&
		encode(s.queues.all(), encodeQueue, yield) &&
		encode(s.stagedQueues.all(), encodeStagedQueues, yield) &&
		encode(s.labels.all(), encodeLabel, yield) &&
		encode(s.awaited.all(), encodeAwaitedNode, yield) &&
		encode(s.nodes.all(), encodeNode, yield) &&
		encode(s.leases.all(), encodeLease, yield) &&
		encode(s.listings.all(), encodeListing, yield) &&
		encode(s.apps.all(), encodeApp, yield) &&
		encode(s.asks.all(), encodeAsk, yield) &&
		encode(s.live.all(), containerEncoder(), yield) &&
		encode(s.reservations.all(), encodeReservation, yield) &&
		encode(s.events.all(), encodeEvent, yield) &&
		encode(s.checkpoint.all(), encodeCheckpointEntry, yield) &&
		encode(s.history.all(), encodeHistoryEntry, yield) &&
		encode(s.requests.all(), encodeRequest, yield) &&
		encode(s.identities.all(), encodeIdentity, yield) &&
		encode(s.journal.all(), encodeClusterEvent, yield)
}

func encode[K, V any](rows iter.Seq2[K, V], record func(K, V) *statev1.Record, yield func(*statev1.Record) bool) bool {
	for key, value := range rows {
		if !yield(record(key, value)) {
			return false
		}
	}
	return true
}

// Proto returns m in its stored form.
func (m Moment) Proto() *statev1.Moment { return m.into(&statev1.Moment{}) }

func (m Moment) into(stored *statev1.Moment) *statev1.Moment {
	if m.IsZero() {
		return nil
	}
	stored.UnixNanos, stored.ClockNanos = m.unixNanos(), int64(m.Clock)
	return stored
}

func encodeReplica(_ ids.Replica, r *pb.Replica) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Replica{Replica: r}}
}

func encodeQueue(_ ids.Queue, q *Queue) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Queue{Queue: &statev1.Queue{
		Spec: q.Spec, OnDemand: q.OnDemand, Draining: q.Draining, ExpiresClockNanos: int64(q.expires),
	}}}
}

func encodeStagedQueues(_ uint32, part *statev1.StageQueues) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_StagedQueues{StagedQueues: part}}
}

func encodeLabel(_ ids.Label, label *pb.NodeLabel) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Label{Label: label}}
}

func encodeAwaitedNode(name string, traits *pb.Traits) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_AwaitedNode{AwaitedNode: &pb.AwaitedNode{Node: name, Traits: traits}}}
}

func encodeNode(_ ids.Node, n *Node) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Node{Node: &statev1.Node{
		Info: n.Info, Health: n.Health, Lost: n.Lost, DrainDeadline: n.DrainDeadline.Proto(), Evicted: n.evicted, Ceiling: n.ceiling.Proto(),
		Assigned: n.Assigned, Reported: n.Reported, Label: string(n.Label),
	}}}
}

func encodeLease(key pair[ids.Digest, Caller], l *lease) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Lease{Lease: &statev1.Lease{
		Digest: string(key.owner), Holder: string(key.item), SizeBytes: l.sizeBytes, UntilClockNanos: int64(l.until),
	}}}
}

func encodeListing(digest ids.Digest, since uint64) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Listing{Listing: &statev1.Listing{Digest: string(digest), Since: since}}}
}

func encodeApp(_ ids.App, a *App) *statev1.Record {
	app := &statev1.App{
		Id: string(a.ID), User: string(a.User), RequestId: string(a.request), Submission: a.Submission,
		State: a.State, FinalStatus: a.FinalStatus, Diagnostics: a.Diagnostics, ExitCode: a.ExitCode,
		Submitted: a.Submitted.Proto(), Finished: a.Finished.Proto(),
		BackoffUntilClockNanos: int64(a.BackoffUntil), HeldNode: string(a.HeldNode),
		LastContainer: a.lastContainer, LastEvent: a.LastEvent, Acknowledged: a.Acknowledged, LastHistory: a.lastHistory,
		Revision: a.Revision, LastCommit: string(a.lastCommit), Consumption: a.consumption,
		Queue: string(a.queue), Priority: a.priority, Lifetime: durationpb.New(a.lifetime), MasterSize: a.masterSize.Proto(),
		NodeLabel: string(a.NodeLabel), MasterNodeLabel: string(a.MasterLabel), Constraints: a.Constraints,
	}
	for _, t := range a.Attempts {
		app.Attempts = append(app.Attempts, &statev1.Attempt{
			Id: string(t.ID), State: t.State, Container: string(t.Container), Node: string(t.Node),
			Address: t.Address, TrackingUrl: t.TrackingURL, Started: t.Started.Proto(), Finished: t.Finished.Proto(),
			Diagnostics: t.Diagnostics, Counted: t.Counted,
		})
	}
	app.Counters, app.Steps = a.Counters, a.steps
	for _, node := range a.ShuffleNodes {
		app.ShuffleNodes = append(app.ShuffleNodes, string(node))
	}
	for _, at := range a.failures {
		app.FailureClockNanos = append(app.FailureClockNanos, int64(at))
	}
	return &statev1.Record{Record: &statev1.Record_App{App: app}}
}

func encodeAsk(_ pair[ids.App, ids.Ask], a *Ask) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Ask{Ask: &statev1.Ask{
		App: string(a.App), Ask: a.View(), Size: a.Size.Proto(), WaitingSinceClockNanos: int64(a.WaitingSince),
	}}}
}

// containerEncoder fills the same messages each time. Containers are most of a large state, and their
// garbage would set off a collection with every snapshot.
func containerEncoder() func(ids.Container, *Container) *statev1.Record {
	stored, size := &statev1.Container{}, &pb.Resources{}
	record := &statev1.Record{Record: &statev1.Record_Container{Container: stored}}
	var granted, started, finished statev1.Moment
	return func(_ ids.Container, c *Container) *statev1.Record {
		*stored = statev1.Container{
			Id: string(c.ID), Node: string(c.Node), Resources: size, Index: c.Index, Master: c.Master,
			Ask: string(c.Ask), Label: c.Label, Task: c.Task, Stop: c.Stop, Ending: c.Ending, Results: c.Results,
			Granted: c.Granted.into(&granted), Started: c.Started.into(&started), Finished: c.Finished.into(&finished), LastEvent: c.lastEvent,
			ResizingTo: optionalResources(c.Resize().To), ResizeVersion: c.Resize().Version, ResizeError: c.Resize().Error,
			ChargedClockNanos: int64(c.charged), Tags: c.Tags, NodeLabel: string(c.NodeLabel),
		}
		plain := c.Size.Proto()
		size.MemoryMib, size.Vcores, size.Named = plain.MemoryMib, plain.Vcores, plain.Named
		return record
	}
}

func encodeEvent(key pair[ids.App, uint64], e event) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Event{Event: &statev1.Event{
		App: string(key.owner), Sequence: key.item, Kind: e.kind, Container: string(e.container), Deadline: e.deadline.Proto(),
	}}}
}

func encodeCheckpointEntry(key pair[ids.App, string], value []byte) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_CheckpointEntry{CheckpointEntry: &statev1.CheckpointEntry{
		App: string(key.owner), Key: key.item, Value: value,
	}}}
}

func encodeHistoryEntry(key pair[ids.App, uint64], entry *pb.HistoryEntry) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_HistoryEntry{HistoryEntry: &statev1.HistoryEntry{
		App: string(key.owner), Sequence: key.item, Entry: entry,
	}}}
}

func encodeRequest(key pair[Caller, ids.Request], index uint64) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Request{Request: &statev1.Request{
		Caller: string(key.owner), Id: string(key.item), Index: index,
	}}}
}

func encodeIdentity(_ Caller, id *pb.Identity) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_Identity{Identity: id}}
}

func encodeClusterEvent(_ uint64, e *pb.ClusterEvent) *statev1.Record {
	return &statev1.Record{Record: &statev1.Record_ClusterEvent{ClusterEvent: e}}
}
