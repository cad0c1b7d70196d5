package ui

import (
	"context"
	"net/http"

	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/rpc/auth"
)

const (
	overviewApps   = 10
	overviewEvents = 8
)

type overviewPage struct {
	*overview.Snapshot
	Admin bool
}

func (s *Server) admin() bool { return s.client.Identity().Role == auth.RoleAdmin }

func (s *Server) overview(_ context.Context, r *http.Request) (page, error) {
	snapshot, err := s.source.Take(r.Context(), overviewApps, overviewEvents) // It has a deadline of its own.
	switch {
	case err != nil:
		return page{}, err
	case snapshot.Err == nil:
		return page{template: "overview", Section: "overview", Title: "Overview", Body: overviewPage{snapshot, s.admin()}}, nil
	case httpStatus(snapshot.Err) == http.StatusServiceUnavailable:
		return outage(snapshot), nil
	default:
		return page{}, snapshot.Err
	}
}
