package ui

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A queuesPage shows the tree in one resource of one partition.
type queuesPage struct {
	listing
	Policy     pb.Policy
	Resource   string
	Partitions []tab
	Rows       []queueRow
}

type queueRow struct {
	*pb.QueueReport
	Path                             ids.Queue
	Guarantee, Used, Maximum, Demand int64
	scale                            int64 // the length of a whole bar
}

// Levels has one element for each queue above.
func (q queueRow) Levels() []struct{} { return make([]struct{}, q.Path.Depth()) }

// Width returns where the sum of some amounts ends on the bar.
func (q queueRow) Width(amounts ...int64) string {
	var sum float64
	for _, amount := range amounts {
		sum += float64(amount)
	}
	return percentOf(sum, float64(q.scale))
}

// inPartition returns nil if a queue has no part of the nodes with a label.
func inPartition(q *pb.QueueReport, label string) *pb.PartitionReport {
	if label == "" {
		return &pb.PartitionReport{Guarantee: q.GetGuarantee(), Maximum: q.GetMaximum(), Used: q.GetUsed(), Pending: q.GetPending()}
	}
	if i := slices.IndexFunc(q.GetPartitions(), func(p *pb.PartitionReport) bool { return p.GetLabel() == label }); i >= 0 {
		return q.GetPartitions()[i]
	}
	return nil
}

func (s *Server) queues(ctx context.Context, r *http.Request) (page, error) {
	l, err := readListing(r, "queues")
	if err != nil {
		return page{}, err
	}
	policy, queues, err := s.client.Queues(ctx)
	if err != nil {
		return page{}, err
	}
	label := l.Get("label")
	body := queuesPage{listing: l, Policy: policy, Resource: cmp.Or(l.Get("of"), resources.Memory)}
	of := func(r *pb.Resources) int64 { return resources.FromProto(r).Of(body.Resource) }
	root, labels := inPartition(queues[0], label), map[string]bool{"": true}
	for _, q := range queues {
		for _, p := range q.GetPartitions() {
			labels[p.GetLabel()] = true
		}
		if p := inPartition(q, label); p != nil {
			body.Rows = append(body.Rows, queueRow{
				q, ids.Queue(q.GetPath()), of(p.GetGuarantee()), of(p.GetUsed()), of(p.GetMaximum()), of(p.GetPending()),
				max(of(root.GetMaximum()), of(root.GetUsed())),
			})
		}
	}
	body.Matches, body.Rows = uint64(len(body.Rows)), onPage(l, body.Rows)

	for _, kind := range overview.Kinds(root.GetMaximum()) {
		body.Tabs = append(body.Tabs, tab{Name: kind, Link: l.With("of", kind), Chosen: kind == body.Resource})
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		body.Partitions = append(body.Partitions, tab{Name: cmp.Or(name, "nodes without a label"), Link: l.With("label", name), Chosen: name == label})
	}
	return page{template: "queues", Section: "queues", Title: "Queues", Body: body}, nil
}
