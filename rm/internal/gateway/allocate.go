package gateway

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A master echoes the id of the last response that it got. Here that id is the number of the last
// event in the response, so each call says exactly what its master has seen. Those events are
// acknowledged, and the later ones are sent, or sent again. No response has to be kept for a replay,
// and a call that brings no news writes nothing.

const eventsPerResponse = 1_000

func (m *master) allocate(ctx context.Context, request *hd.AllocateRequest) (*hd.AllocateResponse, error) {
	if len(request.GetUpdates())+len(request.GetSchedulingRequests()) > 0 {
		return nil, errors.New("container updates and scheduling requests are not supported by Plyard in Hadoop's protocol")
	}
	progress := 0.0
	if request.GetProgress() > 0 { // NaN is not.
		progress = min(float64(request.GetProgress()), 1)
	}
	beat, err := m.service.Heartbeat(ctx, &pb.HeartbeatRequest{Progress: &progress}, m.token)
	if err != nil {
		return nil, ipc.NotRegistered.For(codes.FailedPrecondition, err)
	}
	if err := m.track(ctx, request.GetTrackingUrl()); err != nil {
		return nil, err
	}
	if err := m.commit(ctx, request, beat.GetLastEvent()); err != nil {
		return nil, err
	}
	state := m.Machine.State()
	app, err := state.LiveAttempt(m.id)
	if err != nil {
		return nil, ipc.NoAttempt.Errorf("%s", err)
	}
	reply, granted := news(state, app, request)
	reply.Granted, reply.NodeTokens = m.hand(state, app, granted)
	reply.UpdatedNodes, reply.Nodes = m.told.update(state, readDialogue(state, m.id))
	reply.Headroom = hadoop.Resource(beat.GetHeadroom())
	return reply, nil
}

// commit makes the changes that a call asks for. It decides from this replica's state. If that is
// old the leader refuses the revision, and it decides again from a newer one.
func (m *master) commit(ctx context.Context, request *hd.AllocateRequest, leadersLast uint64) error {
	for revision := uint64(0); ; {
		state, app, err := m.await(ctx, func(state *fsm.State, app *fsm.App) bool {
			return current(state, app, m.id, revision, max(leadersLast, seen(app, request)))
		})
		if err != nil {
			return err
		}
		if _, err := state.LiveAttempt(m.id); err != nil {
			return ipc.NoAttempt.Errorf("%s", err)
		}
		commit, err := decide(state, app, ipc.CallOf(ctx), request)
		if commit == nil || err != nil {
			return err
		}
		if _, err = m.service.Commit(ctx, commit, m.token); status.Code(err) != codes.FailedPrecondition {
			return ipc.BadRequest.For(codes.InvalidArgument, err)
		}
		revision = commit.GetRevision()
	}
}

// current reports whether a replica's state is new enough to answer an attempt. One that has stalled
// would otherwise say for ever that there is no news, while its heartbeats keep the attempt alive.
func current(state *fsm.State, app *fsm.App, attempt ids.Attempt, revision, lastEvent uint64) bool {
	over := app.State.Ended() || app.Attempt().ID.Number() > attempt.Number()
	return over || readDialogue(state, attempt) != nil && app.Revision >= revision && app.LastEvent >= lastEvent
}

// seen returns the last event that a master has dealt with, or that one before it had.
func seen(app *fsm.App, request *hd.AllocateRequest) uint64 {
	return max(uint64(max(request.GetResponseId(), 0)), app.Acknowledged)
}

// news returns what a master has not seen, and beside it the containers that it is granted.
func news(state *fsm.State, app *fsm.App, request *hd.AllocateRequest) (reply *hd.AllocateResponse, granted []*pb.Container) {
	after := seen(app, request)
	reply = &hd.AllocateResponse{ResponseId: int32(after), Priority: &hd.Priority{Value: app.Priority()}}
	var preempted []*hd.ContainerRequest
	for event := range state.Events(app, after) {
		if event.GetSequence() > after+eventsPerResponse {
			break
		}
		reply.ResponseId = int32(event.GetSequence())
		switch c := event.GetContainer(); event.GetKind() {
		case pb.EventKind_EVENT_KIND_GRANTED:
			if askedBy(app.Attempt().ID, c.GetLabel()) {
				granted = append(granted, c)
			}
		case pb.EventKind_EVENT_KIND_ENDED:
			reply.Completed = append(reply.Completed, hadoop.Status(c))
		case pb.EventKind_EVENT_KIND_PREEMPTING:
			preempted = append(preempted, &hd.ContainerRequest{Container: hadoop.ContainerID(ids.Container(c.GetId()))})
		default: // A drain is told as the node's new state.
		}
	}
	if len(preempted) > 0 {
		reply.Preemption = &hd.Preemption{Contract: &hd.PreemptionContract{Containers: preempted}}
	}
	return reply, granted
}
