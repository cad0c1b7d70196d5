package service

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// This file has the calls for dashboards, whose answers stay small however large the cluster is.

func checkPage(text string, rows uint32) error {
	return access.Invalid(cmp.Or(
		limits.Check("the bytes of a search", len(text), limits.NameBytes),
		limits.Check("the rows of a page", int(rows), limits.PageRows),
	))
}

func (c *clients) SearchApplications(ctx context.Context, request *pb.SearchApplicationsRequest) (*pb.SearchApplicationsResponse, error) {
	t := term.Of(ctx)
	state, err := t.Read(ctx)
	if err := cmp.Or(checkPage(request.GetText(), request.GetLimit()), err); err != nil {
		return nil, err
	}
	page := t.Survey.Apps(state, request)
	reply := &pb.SearchApplicationsResponse{Matches: page.Matches, Counts: page.Counts}
	for _, id := range page.IDs {
		view := appView(t, state, state.App(id))
		view.Attempts, view.Counters = view.GetAttempts()[len(view.GetAttempts())-1:], nil
		reply.Applications = append(reply.Applications, view)
	}
	return reply, nil
}

func (c *clients) SearchNodes(ctx context.Context, request *pb.SearchNodesRequest) (*pb.SearchNodesResponse, error) {
	t := term.Of(ctx)
	state, err := t.Read(ctx)
	if err := cmp.Or(checkPage(request.GetText(), request.GetLimit()), err); err != nil {
		return nil, err
	}
	page := t.Survey.Nodes(state, request)
	reply := &pb.SearchNodesResponse{Matches: page.Matches, Counts: page.Counts}
	for _, name := range page.IDs {
		view := nodeView(t, state, state.Node(name))
		view.Attributes, view.Reported = nil, nil
		reply.Nodes = append(reply.Nodes, view)
	}
	return reply, nil
}

func (c *clients) GetClusterUse(ctx context.Context, request *pb.GetClusterUseRequest) (*pb.GetClusterUseResponse, error) {
	t := term.Of(ctx)
	state, err := t.Read(ctx)
	if err != nil {
		return nil, err
	}
	return t.Survey.Use(state, t.Now().Wall(), t.Heard.Measured(), request.GetAfter().AsTime()), nil
}

func lastContainers(state *fsm.State, app *fsm.App, request *pb.ListContainersRequest) (iter.Seq[*fsm.Container], error) {
	if err := checkPage("", request.GetLast()); err != nil {
		return nil, err
	}
	var before ids.Container
	if text := request.GetBefore(); text != "" {
		var err error
		if before, err = ids.ParseContainer(text); err != nil {
			return nil, access.Invalid(err)
		} else if before.App() != app.ID {
			return nil, access.Invalid(fmt.Errorf("%s is not a container of %s", before, app.ID))
		}
	}
	var last []*fsm.Container
	for c := range state.ContainersBefore(app, before) {
		if last = append(last, c); len(last) == int(request.GetLast()) {
			break
		}
	}
	slices.Reverse(last)
	return slices.Values(last), nil
}
