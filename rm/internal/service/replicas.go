package service

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// replacedAfter is how long a replica must be out of the leader's reach before another data folder
// may take its name.
const replacedAfter = 2 * time.Second

type admins struct {
	pb.UnimplementedAdminServiceServer
	Parts
}

type peers struct {
	pb.UnimplementedPeerServiceServer
	Parts
}

func (a *admins) TransferLeadership(ctx context.Context, request *pb.TransferLeadershipRequest) (*pb.TransferLeadershipResponse, error) {
	t := term.Of(ctx)
	heir := t.State().Replica(ids.Replica(request.GetTo()))
	if heir == nil && request.GetTo() != "" {
		return nil, status.Errorf(codes.NotFound, "there is no replica %.80q", request.GetTo())
	}
	if from := request.GetFrom(); from != nil && t.Leadership() != from.ID() {
		return &pb.TransferLeadershipResponse{}, nil
	}
	if err := note(ctx, &statev1.Note{Kind: string(fsm.EventLeaderTransfer), Subject: request.GetTo(), Message: "the leader was asked to hand over to " + cmp.Or(request.GetTo(), "any replica")}); err != nil {
		return nil, err
	}
	// Success ends the term, and with it this call's context.
	err := a.Log.Transfer(context.WithoutCancel(ctx), replica.ID(heir.GetId()))
	return &pb.TransferLeadershipResponse{}, refusedByRaft(err)
}

// RemoveReplica revokes last: a replica that Raft still counts must not be shut out of it.
func (a *admins) RemoveReplica(ctx context.Context, request *pb.RemoveReplicaRequest) (*pb.RemoveReplicaResponse, error) {
	name, err := ids.ParseName[ids.Replica](request.GetName())
	if err != nil {
		return nil, access.Invalid(err)
	}
	// Without a record this is a repeat or a mistake, and the state knows which.
	if leaving := term.Of(ctx).State().Replica(name); leaving != nil {
		if err := a.unseat(ctx, leaving); err != nil {
			return nil, err
		}
	}
	remove := &statev1.RemoveReplica{Name: string(name)}
	_, err = propose(ctx, request.GetRequestId(), &statev1.Command{Operation: &statev1.Command_RemoveReplica{RemoveReplica: remove}})
	return &pb.RemoveReplicaResponse{}, err
}

func (a *admins) unseat(ctx context.Context, leaving *pb.Replica) error {
	id := replica.ID(leaving.GetId())
	if err := a.Files.SecureWithout(ctx, id); err != nil {
		return status.Errorf(codes.FailedPrecondition, "cannot remove %s: %s", leaving.GetName(), status.Convert(err).Message())
	}
	if id != a.Log.ID() {
		err := a.Log.Remove(ctx, id)
		crashpoint.Reach("rm.remove.unseated")
		return refusedByRaft(err)
	}
	// The caller repeats itself to the successor, which can then see the removal through.
	return cmp.Or(refusedByRaft(a.Log.Transfer(context.WithoutCancel(ctx), "")), replica.ErrNotLeader)
}

// JoinCluster takes the caller one step towards being a voter. Each step may be repeated.
func (p *peers) JoinCluster(ctx context.Context, request *pb.JoinClusterRequest) (*pb.JoinClusterResponse, error) {
	joiner, t := request.GetReplica(), term.Of(ctx)
	if name := auth.Caller(ctx).Name; joiner.GetName() != name {
		return nil, status.Errorf(codes.PermissionDenied, "a replica with the certificate of %s must join under that name", name)
	}
	if err := limits.Check("the bytes of an address", proto.Size(joiner), 4*limits.AddressBytes); err != nil {
		return nil, access.Invalid(err)
	}
	id, known := replica.ID(joiner.GetId()), t.State().Replica(ids.Replica(joiner.GetName()))
	// A replica is on record before it is sent any entry. Raft would take another log's entries for
	// this one's wherever their indexes and terms agree.
	foreign := request.GetHasLog() && known.GetId() != joiner.GetId()
	if version := t.State().Version(); foreign || joiner.GetMaxVersion() < version {
		return &pb.JoinClusterResponse{ForeignLog: foreign, ClusterVersion: version}, nil
	}
	if place, _ := t.State().FileStore(); place != joiner.GetFileStore() {
		return &pb.JoinClusterResponse{FileStore: &place}, nil
	}
	if known != nil && known.GetId() != joiner.GetId() {
		if err := p.retire(ctx, known); err != nil {
			return nil, err
		}
	}
	if !proto.Equal(known, joiner) {
		if _, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_PutReplica{PutReplica: &statev1.PutReplica{Replica: joiner}}}); err != nil {
			return nil, err
		}
	}
	member := p.member(id)
	if member.Address != joiner.GetRaftAddress() {
		if err := p.Log.AddNonvoter(ctx, id, joiner.GetRaftAddress()); err != nil {
			return nil, refusedByRaft(err)
		}
	}
	if !member.Voter && request.GetReady() {
		if err := p.Log.Promote(ctx, id); err != nil {
			return nil, refusedByRaft(err)
		}
		p.Logger.Info("a replica has joined", "replica", joiner.GetName(), "address", joiner.GetAddress())
	}
	return &pb.JoinClusterResponse{Voter: p.member(id).Voter}, nil
}

// retire removes a replica whose name has come back with a new data folder. The old id's votes and
// log are gone, so the newcomer must not answer for it.
func (p *peers) retire(ctx context.Context, old *pb.Replica) error {
	id := replica.ID(old.GetId())
	if heard := p.Log.Followers()[id].LastContact; id == p.Log.ID() || time.Since(cmp.Or(heard, term.Of(ctx).Began())) < replacedAfter {
		return status.Errorf(codes.AlreadyExists, "another replica named %s was just heard from, at %s: if it still runs, stop it or give this one another name", old.GetName(), old.GetAddress())
	}
	if p.member(id).ID == "" {
		return nil
	}
	p.Logger.Warn("a replica has lost its data, and joins anew", "replica", old.GetName())
	return refusedByRaft(p.Log.Remove(ctx, id))
}

// member returns the zero Member for an id that Raft does not count.
func (p *peers) member(id replica.ID) replica.Member {
	members := p.Log.Members()
	if i := slices.IndexFunc(members, func(m replica.Member) bool { return m.ID == id }); i >= 0 {
		return members[i]
	}
	return replica.Member{}
}

// refusedByRaft marks a change of members or of leader that the cluster cannot make as it stands.
func refusedByRaft(err error) error {
	if err == nil || errors.Is(err, replica.ErrNotLeader) || errors.Is(err, replica.ErrUnknownOutcome) {
		return err
	}
	return status.Error(codes.FailedPrecondition, err.Error())
}
