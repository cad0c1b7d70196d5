package ui

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

type nodesPage struct {
	listing
	Nodes []*pb.Node
}

func (s *Server) nodes(ctx context.Context, r *http.Request) (page, error) {
	const prefix = "NODE_STATE_"
	l, err := readListing(r, "nodes")
	if err != nil {
		return page{}, err
	}
	states, err := stateNamed[pb.NodeState](l, prefix, pb.NodeState_value)
	if err != nil {
		return page{}, err
	}
	found, err := s.client.SearchNodes(ctx, &pb.SearchNodesRequest{Text: l.Get("q"), States: states, Skip: l.skip(), Limit: rowsPerPage})
	l.Matches = found.GetMatches()
	l.countStates(prefix, pb.NodeState_name, found.GetCounts())
	return page{template: "nodes", Section: "nodes", Title: "Nodes", Body: nodesPage{l, found.GetNodes()}}, err
}

type nodePage struct {
	listing
	Node       *pb.Node
	Containers []*pb.Container
	Admin      bool
}

func nodeOf(r *http.Request) (ids.Node, error) {
	name, err := ids.ParseName[ids.Node](r.PathValue("name"))
	if err != nil {
		return "", invalid(err)
	}
	return name, nil
}

func nodeLink(name ids.Node) string { return "nodes/" + url.PathEscape(string(name)) }

func (s *Server) node(ctx context.Context, r *http.Request) (page, error) {
	name, err := nodeOf(r)
	if err != nil {
		return page{}, err
	}
	body := nodePage{Admin: s.admin()}
	if body.listing, err = readListing(r, nodeLink(name)); err != nil {
		return page{}, err
	}
	if body.Node, err = s.client.Node(ctx, name); err != nil {
		return page{}, err
	}
	containers, err := s.client.ContainersOn(ctx, name)
	body.Matches, body.Containers = uint64(len(containers)), onPage(body.listing, containers)
	return page{template: "node", Section: "nodes", Title: string(name), Body: body}, err
}

func (s *Server) drain(ctx context.Context, r *http.Request) (string, error) {
	name, err := nodeOf(r)
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(r.PostFormValue("timeout"))
	timeout, err := time.ParseDuration(text)
	if err != nil {
		return "", invalid(fmt.Errorf("%.40q is not a duration, such as 90s, 10m or 1h", text))
	}
	_, err = s.client.Drain(ctx, name, timeout)
	return nodeLink(name), err
}

func (s *Server) undrain(ctx context.Context, r *http.Request) (string, error) {
	name, err := nodeOf(r)
	if err == nil {
		_, err = s.client.Undrain(ctx, name)
	}
	return nodeLink(name), err
}
