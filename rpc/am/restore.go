package am

import (
	"maps"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// restore returns the application as the last committed turn left it. A registration shows the
// present, so the events that are not yet acknowledged are taken back out of it.
func restore(r *plyardv1.RegisterResponse) *App {
	a := &App{
		attempt:    ids.Attempt(r.GetRegistration().GetAttemptId()),
		submission: r.GetRegistration().GetSubmission(),
		checkpoint: map[string][]byte{},
		asks:       map[ids.Ask]*ask{},
		containers: map[ids.Container]*held{},
		turn:       newChange(),
	}
	maps.Copy(a.checkpoint, r.GetCheckpoint())
	for _, open := range r.GetAsks() {
		sent := proto.CloneOf(open)
		sent.Granted = 0
		a.asks[ids.Ask(open.GetId())] = &ask{sent: sent, seen: open.GetGranted()}
	}
	for _, c := range r.GetContainers() {
		a.hold(c)
	}
	for _, e := range r.GetEvents() {
		if e.GetKind() == plyardv1.EventKind_EVENT_KIND_ENDED {
			a.hold(e.GetContainer())
		}
	}
	for _, e := range r.GetEvents() {
		if e.GetKind() == plyardv1.EventKind_EVENT_KIND_GRANTED {
			delete(a.containers, ids.Container(e.GetContainer().GetId()))
			if known := a.asks[ids.Ask(e.GetContainer().GetAskId())]; known != nil && known.seen > 0 {
				known.seen--
			}
		}
	}
	return a
}

// hold adds a container to the application's, unless it is a discarded one of an earlier attempt.
func (a *App) hold(c *plyardv1.Container) {
	id := ids.Container(c.GetId())
	if a.submission.GetDiscardContainers() && a.attempt.Container(id.Number()) != id {
		return
	}
	a.containers[id] = &held{
		Container: Container{ID: id, Node: ids.Node(c.GetNode()), Ask: ids.Ask(c.GetAskId()), Label: c.GetLabel(), Task: c.GetTask(), Address: c.GetNodeAddress()},
		settled:   !startable(c),
	}
}

func startable(c *plyardv1.Container) bool {
	return c.GetState() == plyardv1.ContainerState_CONTAINER_STATE_ALLOCATED && c.GetStopCause() == plyardv1.Cause_CAUSE_UNSPECIFIED
}
