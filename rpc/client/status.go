package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const statusTimeout = 2 * time.Second

// A ClusterStatus is what the replicas say about themselves, put together.
type ClusterStatus struct {
	// Leader is empty if no replica says that it leads.
	Leader ids.Replica
	// Epoch and Term are the leader's or, without one, the newest that any replica has seen.
	Epoch, Term uint64
	// ClusterVersion is the one in force: the highest that every replica has supported.
	ClusterVersion uint32
	// HasQuorum says that there is a leader and that most voters answer.
	HasQuorum bool
	// FailureTolerance is how many more voters may fail before the quorum is gone.
	FailureTolerance int
	// Replicas is sorted by name. If none answers, it has the known addresses, without names.
	Replicas []ReplicaStatus
}

// A ReplicaStatus is one replica's part of a [ClusterStatus].
type ReplicaStatus struct {
	Name    ids.Replica
	Address string
	Voter   bool
	// MaxClusterVersion is the highest that its binary supported when it last joined.
	MaxClusterVersion uint32
	// Healthy says that it answers, can write and, if there is a leader, follows it.
	Healthy bool
	// Err says why it is not healthy.
	Err error
	// Report is its own word, or nil if it does not answer.
	Report *plyardv1.GetReplicaStatusResponse
}

// Status asks every replica directly, and gives each two seconds to answer. It needs no leader and
// no quorum, and fails only if ctx ends: what is wrong with the cluster is in the result.
func (c *Client) Status(ctx context.Context) (*ClusterStatus, error) {
	var answers []ReplicaStatus
	asked := map[string]bool{}
	answered := make(chan ReplicaStatus)
	ask := func(address string) {
		if address != "" && !asked[address] {
			asked[address] = true
			go func() { answered <- c.askReplica(ctx, address) }()
		}
	}
	for _, address := range slices.Concat(c.configured, c.conn.Replicas()) {
		ask(address)
	}
	for len(answers) < len(asked) {
		answer := <-answered
		answers = append(answers, answer)
		for _, r := range answer.Report.GetReplicas() {
			ask(r.GetAddress())
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, plain(status.FromContextError(err).Err())
	}
	return summarise(answers), nil
}

func (c *Client) askReplica(ctx context.Context, address string) ReplicaStatus {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	report, err := plyardv1.NewClusterServiceClient(c.conn.Replica(address)).GetReplicaStatus(ctx, &plyardv1.GetReplicaStatusRequest{})
	if err != nil {
		return ReplicaStatus{Address: address, Err: plain(status.Error(status.Code(err), leader.Describe(err)))}
	}
	return ReplicaStatus{Name: ids.Replica(report.GetName()), Address: address, Report: report}
}

// summarise takes the list of members from the best-informed answer.
func summarise(answers []ReplicaStatus) *ClusterStatus {
	best := slices.MaxFunc(answers, func(a, b ReplicaStatus) int { return compareReports(a.Report, b.Report) }).Report
	s := &ClusterStatus{Epoch: best.GetLeadership().GetEpoch(), Term: best.GetLeadership().GetTerm(), ClusterVersion: best.GetClusterVersion(), Replicas: answers}
	if best.GetLeading() {
		s.Leader = ids.Replica(best.GetName())
	}
	if len(best.GetReplicas()) > 0 {
		s.Replicas = nil
		for _, member := range best.GetReplicas() {
			s.Replicas = append(s.Replicas, answerOf(member, answers))
		}
	}
	answering, healthy := 0, 0
	for i := range s.Replicas {
		r := &s.Replicas[i]
		r.Voter = slices.Contains(best.GetVoters(), string(r.Name))
		if problem := r.Report.GetProblem(); problem != "" {
			r.Err = errors.New(problem)
		} else if r.Report != nil && s.Leader != "" && r.Report.GetLeader() != string(s.Leader) {
			r.Err = fmt.Errorf("does not follow %s", s.Leader)
		}
		r.Healthy = r.Err == nil
		answering += one(r.Voter && r.Report != nil)
		healthy += one(r.Voter && r.Healthy)
	}
	quorum := len(best.GetVoters())/2 + 1
	if s.HasQuorum = s.Leader != "" && answering >= quorum; s.HasQuorum {
		s.FailureTolerance = max(0, healthy-quorum)
	}
	slices.SortFunc(s.Replicas, func(a, b ReplicaStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Address, b.Address))
	})
	return s
}

// compareReports orders reports by how well informed they are. A deposed leader that has not
// noticed yet ranks below anyone who knows of its successor.
func compareReports(a, b *plyardv1.GetReplicaStatusResponse) int {
	return cmp.Or(
		cmp.Compare(one(a != nil), one(b != nil)),
		cmp.Compare(a.GetLeadership().GetEpoch(), b.GetLeadership().GetEpoch()),
		cmp.Compare(a.GetLeadership().GetTerm(), b.GetLeadership().GetTerm()),
		cmp.Compare(one(a.GetLeading()), one(b.GetLeading())),
		cmp.Compare(a.GetAppliedIndex(), b.GetAppliedIndex()),
	)
}

// answerOf goes by name first, as a configuration may spell a replica's address in its own way.
func answerOf(member *plyardv1.Replica, answers []ReplicaStatus) ReplicaStatus {
	r := ReplicaStatus{Name: ids.Replica(member.GetName()), Address: member.GetAddress(), MaxClusterVersion: member.GetMaxVersion(), Err: errors.New("has no known address")}
	for _, a := range answers {
		switch {
		case a.Report != nil && a.Name == r.Name:
			r.Report, r.Err = a.Report, nil
			return r
		case a.Address != r.Address:
		case a.Report != nil:
			r.Err = fmt.Errorf("%s answers at its address", a.Name)
		default:
			r.Err = a.Err
		}
	}
	return r
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
