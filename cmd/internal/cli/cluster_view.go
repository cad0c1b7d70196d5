package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

type clusterView struct {
	Leader           ids.Replica   `json:"leader"`
	Epoch            uint64        `json:"epoch"`
	Term             uint64        `json:"term"`
	ClusterVersion   uint32        `json:"clusterVersion"`
	HasQuorum        bool          `json:"hasQuorum"`
	FailureTolerance int           `json:"failureTolerance"`
	Replicas         []replicaView `json:"replicas"`
}

// A replicaView has no indexes for a replica that does not answer.
type replicaView struct {
	Name              ids.Replica `json:"name"`
	Address           string      `json:"address"`
	Voter             bool        `json:"voter"`
	Healthy           bool        `json:"healthy"`
	Problem           string      `json:"problem,omitempty"`
	Leader            ids.Replica `json:"leader"`
	Term              *uint64     `json:"term,omitempty"`
	AppliedIndex      *uint64     `json:"appliedIndex,omitempty"`
	SnapshotIndex     *uint64     `json:"snapshotIndex,omitempty"`
	Version           string      `json:"version"`
	MaxClusterVersion uint32      `json:"maxClusterVersion"`
	Warnings          []string    `json:"warnings"`
}

func viewCluster(s *client.ClusterStatus) clusterView {
	return clusterView{s.Leader, s.Epoch, s.Term, s.ClusterVersion, s.HasQuorum, s.FailureTolerance, viewsOf(s.Replicas, viewReplica)}
}

func viewReplica(r client.ReplicaStatus) replicaView {
	view := replicaView{
		Name:              r.Name,
		Address:           r.Address,
		Voter:             r.Voter,
		Healthy:           r.Healthy,
		Leader:            ids.Replica(r.Report.GetLeader()),
		Version:           r.Report.GetVersion(),
		MaxClusterVersion: r.MaxClusterVersion,
		Warnings:          append([]string{}, r.Report.GetWarnings()...),
	}
	if r.Err != nil {
		view.Problem = r.Err.Error()
	}
	if r.Report != nil {
		view.Term = new(r.Report.GetLeadership().GetTerm())
		view.AppliedIndex, view.SnapshotIndex = new(r.Report.GetAppliedIndex()), new(r.Report.GetSnapshotIndex())
	}
	return view
}

// answered is false if nothing is known of the cluster, which may be well and refuse only this caller.
func (c clusterView) answered() bool {
	return slices.ContainsFunc(c.Replicas, func(r replicaView) bool { return r.Term != nil })
}

func (c clusterView) text(page *render.Page) {
	if !c.answered() {
		page.Row("ADDRESS", "PROBLEM")
		for _, r := range c.Replicas {
			page.Row(r.Address, r.Problem)
		}
		return
	}
	page.Field("Leader", cmp.Or(string(c.Leader), "none"))
	page.Field("Epoch", countText(c.Epoch))
	page.Field("Term", countText(c.Term))
	if c.ClusterVersion > 0 {
		page.Field("Cluster version", c.versionText())
	}
	page.Field("Quorum", yesNo(c.HasQuorum))
	page.Field("Failure tolerance", countText(c.FailureTolerance))
	page.Line("")
	page.Row("NAME", "ADDRESS", "VOTER", "HEALTHY", "LEADER", "TERM", "APPLIED", "VERSION", "PROBLEM")
	for _, r := range c.Replicas {
		var term, applied string
		if r.Term != nil {
			term, applied = countText(*r.Term), countText(*r.AppliedIndex)
		}
		page.Row(string(r.Name), r.Address, yesNo(r.Voter), yesNo(r.Healthy), string(r.Leader), term, applied, r.Version, r.Problem)
	}
	for _, r := range c.Replicas {
		for _, warning := range r.Warnings {
			page.Line(fmt.Sprintf("Warning from %s: %s", r.Name, warning))
		}
	}
}

// versionText names the replicas that an upgrade under way still waits for.
func (c clusterView) versionText() string {
	var behind []string
	for _, r := range c.Replicas {
		if r.MaxClusterVersion <= c.ClusterVersion {
			behind = append(behind, string(r.Name))
		}
	}
	if len(behind) == 0 || len(behind) == len(c.Replicas) {
		return countText(c.ClusterVersion)
	}
	return fmt.Sprintf("%d (it rises with the upgrade of %s)", c.ClusterVersion, strings.Join(behind, ", "))
}

type checkView struct {
	Passed     bool       `json:"passed"`
	Index      uint64     `json:"index"`
	Violations []string   `json:"violations"`
	Replicas   []hashView `json:"replicas"`
}

type hashView struct {
	Name    ids.Replica `json:"name"`
	Hash    string      `json:"hash,omitempty"`
	Problem string      `json:"problem,omitempty"`
}

func viewCheck(c *plyardv1.CheckClusterResponse) checkView {
	return checkView{
		Passed:     len(c.GetViolations()) == 0,
		Index:      c.GetIndex(),
		Violations: append([]string{}, c.GetViolations()...),
		Replicas: viewsOf(c.GetReplicas(), func(r *plyardv1.ReplicaHash) hashView {
			return hashView{ids.Replica(r.GetName()), r.GetHash(), r.GetError()}
		}),
	}
}

func (c checkView) text(page *render.Page) {
	page.Row("REPLICA", "STATE HASH", "PROBLEM")
	for _, r := range c.Replicas {
		page.Row(string(r.Name), r.Hash, r.Problem)
	}
	page.Line("")
	for _, violation := range c.Violations {
		page.Line("Violated: " + violation)
	}
	if c.Passed {
		page.Line(fmt.Sprintf("Everything holds at index %d.", c.Index))
	}
}
