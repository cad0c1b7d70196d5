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
	if from := request.GetFrom(); from != nil && t.Leadership() != (ids.Leadership{Epoch: from.GetEpoch(), Term: from.GetTerm()}) {
		return &pb.TransferLeadershipResponse{}, nil
	}
	// Success ends the term, and with it this call's context.
	err := a.Log.Transfer(context.WithoutCancel(ctx), replica.ID(heir.GetId()))
	return &pb.TransferLeadershipResponse{}, refusedByRaft(err)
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
