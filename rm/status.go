package rm

import (
	"context"
	"slices"

	"google.golang.org/grpc/metadata"

	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// clusterService answers from what this replica knows by itself, so it works without a quorum.
type clusterService struct {
	pb.UnimplementedClusterServiceServer
	*manager
}

func (c clusterService) FindLeader(ctx context.Context, _ *pb.FindLeaderRequest) (*pb.FindLeaderResponse, error) {
	return c.whereabouts(ctx), nil
}

func (c clusterService) GetReplicaStatus(ctx context.Context, _ *pb.GetReplicaStatusRequest) (*pb.GetReplicaStatusResponse, error) {
	raft, state, t := c.log.Status(), c.machine.State(), c.gate.Term()
	report := &pb.GetReplicaStatusResponse{
		Name:           c.self.GetName(),
		Leading:        t != nil,
		Leader:         c.replica(raft.Leader).GetName(),
		Leadership:     &pb.Leadership{Epoch: state.Epoch(), Term: raft.Term},
		AppliedIndex:   state.Index(),
		SnapshotIndex:  raft.SnapshotIndex,
		Replicas:       slices.Collect(state.Replicas()),
		ClusterVersion: state.Version(),
		Version:        c.config.Version,
	}
	for _, member := range c.log.Members() {
		if r := c.replica(member.ID); r != nil && member.Voter {
			report.Voters = append(report.Voters, r.GetName())
		}
	}
	if raft.DiskError != nil {
		report.Problem = "its disk takes no writes"
		report.Warnings = append(report.Warnings, raft.DiskError.Error())
	}
	report.Warnings = append(report.Warnings, c.files.Warnings(ctx)...)
	if t != nil && t.Heard.Warning() != "" {
		report.Warnings = append(report.Warnings, t.Heard.Warning())
	}
	return report, nil
}

// whereabouts says who leads and who the replicas are, as far as the caller may be told. Replicas
// always are: one that joins has nothing else to go by.
func (m *manager) whereabouts(ctx context.Context) *pb.FindLeaderResponse {
	raft, state := m.log.Status(), m.machine.State()
	reply := &pb.FindLeaderResponse{Leadership: &pb.Leadership{Epoch: state.Epoch(), Term: raft.Term}}
	if raft.State == replica.Leader || m.config.Redirects || auth.Caller(ctx).Role == auth.RoleRM {
		reply.LeaderAddress, reply.Replicas = m.replica(raft.Leader).GetAddress(), slices.Collect(state.Replicas())
	}
	return reply
}

// directions returns the metadata of every reply.
func (m *manager) directions(ctx context.Context) metadata.MD {
	md, known := metadata.MD{}, m.whereabouts(ctx)
	if address := known.GetLeaderAddress(); address != "" {
		md.Set(pb.MetadataLeader, address)
	}
	for _, r := range known.GetReplicas() {
		md.Append(pb.MetadataReplicas, r.GetAddress())
	}
	return md
}

// replica returns the state's record of a Raft id, or nil.
func (m *manager) replica(id replica.ID) *pb.Replica {
	for r := range m.machine.State().Replicas() {
		if replica.ID(r.GetId()) == id {
			return r
		}
	}
	return nil
}

func (m *manager) replicaAddresses() (addresses []string) {
	for r := range m.machine.State().Replicas() {
		addresses = append(addresses, r.GetAddress())
	}
	return addresses
}
