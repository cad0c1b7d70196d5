package fsm

import (
	"errors"
	"fmt"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// restore adds one stored record to the state. It judges nothing by today's limits or settings.
func (s *State) restore(record *statev1.Record) error {
	s.changes, s.vacated, s.relisted = Changes{}, nil, nil // Nobody watches yet, and the lists would grow as large as the state.
	switch r := record.GetRecord().(type) {
	case *statev1.Record_Header:
		return s.restoreHeader(r.Header)
	case *statev1.Record_Replica:
		s.replicas.set(ids.Replica(r.Replica.GetName()), r.Replica)
	case *statev1.Record_Queue:
		q := r.Queue
		s.putQueue(Queue{
			Path: ids.Queue(q.GetSpec().GetPath()), Spec: q.GetSpec(), OnDemand: q.GetOnDemand(), Draining: q.GetDraining(), expires: time.Duration(q.GetExpiresClockNanos()),
		})
	case *statev1.Record_StagedQueues:
		s.stagedQueues.set(r.StagedQueues.GetNumber(), r.StagedQueues)
	case *statev1.Record_Node:
		node := decodeNode(r.Node)
		s.replaceNode(node.Name, &node)
	case *statev1.Record_Label:
		s.labels.set(ids.Label(r.Label.GetName()), r.Label)
	case *statev1.Record_AwaitedNode:
		s.await(r.AwaitedNode.GetNode(), r.AwaitedNode.GetTraits())
	case *statev1.Record_Lease:
		key := pairOf(ids.Digest(r.Lease.GetDigest()), Caller(r.Lease.GetHolder()))
		s.replaceLease(key, &lease{sizeBytes: r.Lease.GetSizeBytes(), until: time.Duration(r.Lease.GetUntilClockNanos())})
	case *statev1.Record_Listing:
		s.listings.set(ids.Digest(r.Listing.GetDigest()), r.Listing.GetSince())
	case *statev1.Record_App:
		if len(r.App.GetAttempts()) == 0 {
			return fmt.Errorf("application %q has no attempt", r.App.GetId())
		}
		s.putApp(decodeApp(r.App))
	case *statev1.Record_Ask:
		app, spec := ids.App(r.Ask.GetApp()), r.Ask.GetAsk()
		if s.App(app) == nil || spec == nil {
			return fmt.Errorf("ask %q has no application", spec.GetId())
		}
		s.putAsks(app, s.App(app).resolve(Ask{
			App: app, ID: ids.Ask(spec.GetId()), Size: resources.FromProto(r.Ask.GetSize()), Spec: spec, Granted: spec.GetGranted(),
			WaitingSince: time.Duration(r.Ask.GetWaitingSinceClockNanos()),
		}))
	case *statev1.Record_Reservation:
		s.replaceReservation(r.Reservation.GetId(), decodeReservation(r.Reservation))
	case *statev1.Record_Container:
		c := decodeContainer(r.Container)
		app := s.App(c.App)
		if app == nil {
			return fmt.Errorf("container %q has no application", c.ID)
		}
		c.App = app.ID // One string for all of an application's containers.
		if before := s.live.get(s.live.last()); c.Live() && before != nil && sameOrigin(before.Origin, c.Origin) {
			c.Origin = before.Origin
		}
		s.putContainer(c)
	case *statev1.Record_Event:
		e := event{kind: r.Event.GetKind(), container: ids.Container(r.Event.GetContainer()), deadline: momentFromProto(r.Event.GetDeadline())}
		s.events.set(pairOf(ids.App(r.Event.GetApp()), r.Event.GetSequence()), e)
	case *statev1.Record_CheckpointEntry:
		s.putCheckpoint(ids.App(r.CheckpointEntry.GetApp()), r.CheckpointEntry.GetKey(), r.CheckpointEntry.GetValue())
	case *statev1.Record_HistoryEntry:
		s.history.set(pairOf(ids.App(r.HistoryEntry.GetApp()), r.HistoryEntry.GetSequence()), r.HistoryEntry.GetEntry())
	case *statev1.Record_Request:
		s.putRequest(pairOf(Caller(r.Request.GetCaller()), ids.Request(r.Request.GetId())), r.Request.GetIndex())
	case *statev1.Record_Identity:
		s.putIdentity(r.Identity)
	case *statev1.Record_ClusterEvent:
		s.journal.set(r.ClusterEvent.GetSequence(), r.ClusterEvent)
	default:
		return errors.New("it is of a kind that this binary does not know")
	}
	return nil
}

func (s *State) restoreHeader(h *statev1.Header) error {
	if h.GetFormat() != snapshotFormat {
		return refuse(TooNew, "it has format %d, and this binary supports %d: upgrade it", h.GetFormat(), snapshotFormat)
	}
	if h.GetVersion() > Version {
		return refuse(TooNew, "it has cluster version %d, and this binary supports %d: upgrade it", h.GetVersion(), Version)
	}
	s.version, s.epoch, s.index, s.now, s.lastApp = h.GetVersion(), h.GetEpoch(), h.GetIndex(), momentFromProto(h.GetNow()), h.GetLastApp()
	s.unusedIDs = h.GetUnusedIds()
	s.generationFloor, s.scheduling, s.queueRevision = h.GetGenerationFloor(), h.GetScheduling(), h.GetQueueRevision()
	s.lastReservation, s.fileStore = h.GetLastReservation(), h.FileStore
	return nil
}

func momentFromProto(m *statev1.Moment) Moment {
	if m == nil {
		return Moment{}
	}
	return moment(m.GetUnixNanos(), time.Duration(m.GetClockNanos()))
}

func decodeNode(n *statev1.Node) Node {
	return Node{
		Name: ids.Node(n.GetInfo().GetName()), Info: n.GetInfo(), Capacity: resources.FromProto(n.GetInfo().GetCapacity()),
		Health: n.GetHealth(), Lost: n.GetLost(), DrainDeadline: momentFromProto(n.GetDrainDeadline()),
		evicted: n.GetEvicted(), ceiling: resources.FromProto(n.GetCeiling()),
		Assigned: n.GetAssigned(), Reported: n.GetReported(), Label: ids.Label(n.GetLabel()),
	}
}

func decodeApp(a *statev1.App) App {
	app := App{
		ID: ids.App(a.GetId()), User: ids.User(a.GetUser()), request: ids.Request(a.GetRequestId()), Submission: a.GetSubmission(),
		State: a.GetState(), FinalStatus: a.GetFinalStatus(), Diagnostics: a.GetDiagnostics(), ExitCode: a.ExitCode,
		Submitted: momentFromProto(a.GetSubmitted()), Finished: momentFromProto(a.GetFinished()),
		BackoffUntil: time.Duration(a.GetBackoffUntilClockNanos()), HeldNode: ids.Node(a.GetHeldNode()),
		lastContainer: a.GetLastContainer(), LastEvent: a.GetLastEvent(), Acknowledged: a.GetAcknowledged(), lastHistory: a.GetLastHistory(),
		Revision: a.GetRevision(), lastCommit: ids.Request(a.GetLastCommit()), consumption: a.GetConsumption(),
		queue: ids.Queue(a.GetQueue()), priority: a.GetPriority(), lifetime: a.GetLifetime().AsDuration(), masterSize: resources.FromProto(a.GetMasterSize()),
		NodeLabel: ids.Label(a.GetNodeLabel()), MasterLabel: ids.Label(a.GetMasterNodeLabel()), Constraints: a.GetConstraints(),
	}
	for _, t := range a.GetAttempts() {
		app.Attempts = append(app.Attempts, Attempt{
			ID: ids.Attempt(t.GetId()), State: t.GetState(), Container: ids.Container(t.GetContainer()), Node: ids.Node(t.GetNode()),
			Address: t.GetAddress(), TrackingURL: t.GetTrackingUrl(), Started: momentFromProto(t.GetStarted()), Finished: momentFromProto(t.GetFinished()),
			Diagnostics: t.GetDiagnostics(), Counted: t.GetCounted(),
		})
	}
	app.Counters, app.steps = a.GetCounters(), a.GetSteps()
	for _, node := range a.GetShuffleNodes() {
		app.ShuffleNodes = append(app.ShuffleNodes, ids.Node(node))
	}
	for _, at := range a.GetFailureClockNanos() {
		app.failures = append(app.failures, time.Duration(at))
	}
	return app
}

func decodeContainer(c *statev1.Container) Container {
	id := ids.Container(c.GetId())
	decoded := Container{
		Origin: &Origin{
			App: id.App(), Ask: ids.Ask(c.GetAsk()), Label: c.GetLabel(), Tags: c.GetTags(), NodeLabel: ids.Label(c.GetNodeLabel()), Master: c.GetMaster(),
		},
		ID: id, Node: ids.Node(c.GetNode()), Size: resources.FromProto(c.GetResources()), Index: c.GetIndex(),
		Task: c.GetTask(), Stop: c.GetStop(), Ending: c.GetEnding(), Results: c.GetResults(),
		Granted: momentFromProto(c.GetGranted()), Started: momentFromProto(c.GetStarted()), Finished: momentFromProto(c.GetFinished()),
		lastEvent: c.GetLastEvent(), charged: time.Duration(c.GetChargedClockNanos()),
	}
	decoded.setResize(Resize{To: resources.FromProto(c.GetResizingTo()), Version: c.GetResizeVersion(), Error: c.GetResizeError()})
	return decoded
}
