package service

import (
	"errors"
	"iter"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// selectApps ranges over the applications that pass a request's filters.
func selectApps(state *fsm.State, r *pb.ListApplicationsRequest) (_ iter.Seq[*fsm.App], err error) {
	var queue ids.Queue
	if r.GetQueue() != "" {
		if queue, err = findQueueEvenIfGone(state, r.GetQueue()); err != nil {
			return nil, err
		}
	}
	since, until := r.GetSince(), r.GetUntil()
	if since != nil && until != nil && until.AsTime().Before(since.AsTime()) {
		return nil, access.Invalid(errors.New(`the time "until" lies before the time "since": swap them`))
	}
	states := slices.Compact(slices.Sorted(slices.Values(r.GetStates())))
	passes := func(app *fsm.App) bool {
		return (r.GetUser() == "" || app.User == ids.User(r.GetUser())) &&
			(queue == "" || app.Queue().Within(queue)) &&
			(len(states) == 0 || slices.Contains(states, app.State)) &&
			(since == nil || !app.State.Ended() || !app.Finished.Wall().Before(since.AsTime())) &&
			(until == nil || !app.Submitted.Wall().After(until.AsTime()))
	}
	apps := state.LiveApps()
	if r.GetAll() || len(states) > 0 || since != nil || until != nil {
		apps = state.Apps()
	}
	return func(yield func(*fsm.App) bool) {
		apps(func(app *fsm.App) bool { return !passes(app) || yield(app) })
	}, nil
}

// findQueueEvenIfGone also finds a queue that only ended applications still name.
func findQueueEvenIfGone(state *fsm.State, name string) (ids.Queue, error) {
	queue, err := state.FindQueue(name)
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok && refusal.Kind == fsm.NotFound {
		for app := range state.Apps() {
			if app.Queue().GoesBy(name) {
				return app.Queue(), nil
			}
		}
	}
	return queue, err
}
