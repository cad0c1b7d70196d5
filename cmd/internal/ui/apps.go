package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	shownWaits   = 20
	shownHistory = 100
)

type appsPage struct {
	listing
	Apps []*pb.Application
}

func (s *Server) apps(ctx context.Context, r *http.Request) (page, error) {
	const prefix = "STANDING_"
	l, err := readListing(r, "apps")
	if err != nil {
		return page{}, err
	}
	standings, err := stateNamed[pb.Standing](l, prefix, pb.Standing_value)
	if err != nil {
		return page{}, err
	}
	found, err := s.client.SearchApps(ctx, &pb.SearchApplicationsRequest{
		Text: l.Get("q"), User: l.Get("user"), Queue: l.Get("queue"), Standings: standings, Skip: l.skip(), Limit: rowsPerPage,
	})
	l.Matches = found.GetMatches()
	l.countStates(prefix, pb.Standing_name, found.GetCounts())
	return page{template: "apps", Section: "apps", Title: "Applications", Body: appsPage{l, found.GetApplications()}}, err
}

type appPage struct {
	App *pb.Application
	// Why is set while it waits for something.
	Why      *pb.ExplainApplicationResponse
	Graph    *graph
	Timeline timeline
	History  []*pb.HistoryEntry // newest first
	// Older is the container before which the next page of the timeline ends, if there is one.
	Older    string
	Paged    bool
	Attempt  *pb.Attempt
	Tracking string
	// Own says that the user may read its logs.
	Own bool
}

func appOf(r *http.Request) (ids.App, error) {
	id, err := ids.ParseApp(r.PathValue("id"))
	if err != nil {
		return "", invalid(err)
	}
	return id, nil
}

func (s *Server) app(ctx context.Context, r *http.Request) (page, error) {
	id, err := appOf(r)
	if err != nil {
		return page{}, err
	}
	app, err := s.client.App(ctx, id)
	if err != nil {
		return page{}, err
	}
	before := strings.ToValidUTF8(r.URL.Query().Get("before"), "?")
	body := appPage{
		App: app, Attempt: newestAttempt(app), Graph: drawGraph(app.GetSteps()), Tracking: s.trackingLink(r, app),
		Paged: before != "", Own: s.admin() || s.client.Identity().Name == app.GetUser(),
	}
	var containers []*pb.Container
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() (err error) {
		containers, err = s.client.LastContainers(ctx, id, rowsPerPage+1, ids.Container(before))
		return err
	})
	calls.Go(func() (err error) {
		body.History, err = s.client.History(ctx, id)
		return err
	})
	// An explanation costs the leader a pass of the scheduler, so one is asked for only if there is any.
	if !app.GetState().Ended() && (app.GetPendingContainers() > 0 || body.Attempt.GetState() != pb.AttemptState_ATTEMPT_STATE_RUNNING) {
		calls.Go(func() (err error) {
			if body.Why, err = s.client.Explain(ctx, id); err == nil {
				body.Why.Waits = body.Why.GetWaits()[:min(len(body.Why.GetWaits()), shownWaits)]
			}
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return page{}, err
	}
	if len(containers) > rowsPerPage {
		containers = containers[1:]
		body.Older = containers[0].GetId()
	}
	slices.Reverse(body.History)
	body.History, body.Timeline = body.History[:min(len(body.History), shownHistory)], drawTimeline(app, containers, time.Now())
	return page{template: "app", Section: "apps", Title: cmp.Or(app.GetName(), app.GetId()), Body: body}, nil
}

func (s *Server) kill(ctx context.Context, r *http.Request) (string, error) {
	id, err := appOf(r)
	if err == nil {
		_, err = s.client.Kill(ctx, id, strings.TrimSpace(r.PostFormValue("reason")))
	}
	return "apps/" + string(id), err
}
