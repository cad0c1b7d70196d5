package metrics

import (
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A census holds the totals of each queue that the state does not keep itself. As there, a record
// that changes is taken out in its old form and put in in its new one.
type census map[ids.Queue]*queueCensus

type queueCensus struct {
	demand
	appsOf map[ids.User]int64
}

// A demand is who is in a queue, and what they wait for.
type demand struct {
	accepted, running, users int64
	pending                  fsm.Backlog
}

func takeCensus(state *fsm.State) census {
	c := census{}
	for app := range state.LiveApps() {
		c.addApp(state, app, 1)
	}
	return c
}

func (c census) follow(s step) {
	for _, app := range s.apps {
		c.addApp(s.before, app.was, -1)
		c.addApp(s.after, app.is, 1)
	}
	for _, app := range s.apps {
		if app.was != nil && (app.is == nil || app.is.State.Ended() || app.is.Queue() != app.was.Queue()) && s.after.QueueApps(app.was.Queue()) == 0 {
			delete(c, app.was.Queue())
		}
	}
}

func (c census) addApp(state *fsm.State, app *fsm.App, sign int64) {
	if app == nil || app.State.Ended() {
		return
	}
	q := c.queue(app.Queue())
	if app.State == pb.ApplicationState_APPLICATION_STATE_RUNNING {
		q.running += sign
	} else {
		q.accepted += sign
	}
	if q.pending = q.pending.Plus(state.Backlog(app.ID), sign); app.NeedsMaster() {
		q.pending = q.pending.Plus(fsm.BacklogOf(app.MasterSize()), sign)
	}
	if q.appsOf[app.User] += sign; q.appsOf[app.User] == 0 {
		delete(q.appsOf, app.User)
	}
	q.users = int64(len(q.appsOf))
}

func (c census) queue(path ids.Queue) *queueCensus {
	if c[path] == nil {
		c[path] = &queueCensus{appsOf: map[ids.User]int64{}}
	}
	return c[path]
}

func (c census) demands() map[ids.Queue]demand {
	demands := make(map[ids.Queue]demand, len(c))
	for path, q := range c {
		demands[path] = q.demand
	}
	return demands
}
