package service

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const defaultTokenLifetime = time.Hour

// identities signs a certificate only after committing it, so that none exists which cannot be revoked.
type identities struct {
	pb.UnimplementedIdentityServiceServer
	Parts
}

// An order is a certificate that is about to be signed.
type order struct {
	holder   auth.Identity
	key      *ecdsa.PublicKey
	now      time.Time
	lifetime time.Duration
}

func (i *identities) newOrder(holder auth.Identity, publicKey []byte) (order, error) {
	key, err := auth.ParsePublicKey(publicKey)
	o := order{holder, key, time.Now(), i.UserLifetime}
	if holder.Role == auth.RoleRM || holder.Role == auth.RoleNM {
		o.lifetime = i.DaemonLifetime
	}
	return o, access.Invalid(cmp.Or(holder.Certifiable(), err))
}

func (o order) record() *pb.Identity {
	record := &pb.Identity{Role: string(o.holder.Role), Name: o.holder.Name, Groups: auth.DistinctGroups(o.holder.Groups), Generation: o.holder.Generation}
	if o.holder.Role != auth.RoleRM {
		record.ExpiryTime = timestamppb.New(o.now.Add(o.lifetime))
	}
	return record
}

func (i *identities) add(ctx context.Context, requestID string, holder auth.Identity, publicKey []byte, replace bool) (*pb.Certification, error) {
	o, err := i.newOrder(holder, publicKey)
	if err != nil {
		return nil, err
	}
	add := &statev1.AddIdentity{Identity: o.record(), Replace: replace}
	state, err := propose(ctx, requestID, &statev1.Command{Operation: &statev1.Command_AddIdentity{AddIdentity: add}})
	if err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.certificate.committed")
	// A request id that was seen before commits nothing, whatever it asks for now.
	added := state.Identity(access.CallerOf(holder))
	if added.GetRole() != string(holder.Role) || added.GetRevoked() {
		return nil, status.Errorf(codes.FailedPrecondition, "%s was changed by another call meanwhile: try again, with a new request id", holder.Name)
	}
	// The expiry, to the nanosecond, tells this call's record from another's.
	if !proto.Equal(added.GetExpiryTime(), add.GetIdentity().GetExpiryTime()) {
		message := fmt.Sprintf("%s was given another certificate of the role %s, by a repeated call", holder.Name, holder.Role)
		if err := note(ctx, &statev1.Note{Kind: string(fsm.EventIdentityAdded), Subject: holder.Name, Message: message}); err != nil {
			return nil, err
		}
	}
	holder.Groups, holder.Generation = added.GetGroups(), added.GetGeneration()
	return i.Authority.Certify(holder, o.key, o.now, o.lifetime)
}

func (i *identities) Enroll(ctx context.Context, request *pb.EnrollRequest) (*pb.EnrollResponse, error) {
	if allowed := auth.Caller(ctx).Name; request.GetRole() != allowed {
		return nil, status.Errorf(codes.PermissionDenied, "the join token is for role %s, not %.20q", allowed, request.GetRole())
	}
	// An earlier try may have been committed, and its answer lost.
	certification, err := i.add(ctx, "", auth.Identity{Role: auth.Role(request.GetRole()), Name: request.GetName()}, request.GetPublicKey(), true)
	return &pb.EnrollResponse{Certification: certification}, err
}

func (i *identities) AddUser(ctx context.Context, request *pb.AddUserRequest) (*pb.AddUserResponse, error) {
	holder := auth.Identity{Role: auth.RoleUser, Name: request.GetName(), Groups: request.GetGroups()}
	if request.GetAdmin() {
		holder.Role = auth.RoleAdmin
	}
	if access.CallerOf(holder) == access.Caller(ctx) {
		return nil, errSelf
	}
	certification, err := i.add(ctx, request.GetRequestId(), holder, request.GetPublicKey(), request.GetReplace())
	return &pb.AddUserResponse{Certification: certification}, err
}

var errSelf = status.Error(codes.FailedPrecondition, "that would revoke the certificate that you are using: have another admin do it")

func (i *identities) RenewCertificate(ctx context.Context, request *pb.RenewCertificateRequest) (*pb.RenewCertificateResponse, error) {
	o, err := i.newOrder(auth.Caller(ctx), request.GetPublicKey())
	if err != nil {
		return nil, err
	}
	if err := putOnRecord(ctx, o.record()); err != nil {
		return nil, err
	}
	crashpoint.Reach("rm.renewal.committed")
	certification, err := i.Authority.Certify(o.holder, o.key, o.now, o.lifetime)
	return &pb.RenewCertificateResponse{Certification: certification}, err
}

func putOnRecord(ctx context.Context, id *pb.Identity) error {
	_, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_RenewIdentity{RenewIdentity: &statev1.RenewIdentity{Identity: id}}})
	return err
}

func (i *identities) ListIdentities(_ *pb.ListIdentitiesRequest, stream pb.IdentityService_ListIdentitiesServer) error {
	state, err := term.Of(stream.Context()).Read(stream.Context())
	if err != nil {
		return err
	}
	return sendPages(state.Identities(), same, func(page []*pb.Identity) error { return stream.Send(&pb.ListIdentitiesResponse{Identities: page}) })
}

func (i *identities) RevokeIdentity(ctx context.Context, request *pb.RevokeIdentityRequest) (*pb.RevokeIdentityResponse, error) {
	role := auth.Role(request.GetRole())
	name, err := ids.ParseName[ids.User](request.GetName())
	who := fsm.CallerOf(fsm.Role(role), string(name))
	switch {
	case err != nil:
		return nil, access.Invalid(err)
	case role != auth.RoleUser && role != auth.RoleNM:
		return nil, access.Invalid(fmt.Errorf("the role must be user or nm, not %.20q", role))
	case who == access.Caller(ctx):
		return nil, errSelf
	case request.GetEvenIfUnknown() && term.Of(ctx).State().Identity(who) == nil:
		if err := putOnRecord(ctx, &pb.Identity{Role: string(role), Name: string(name)}); err != nil {
			return nil, err
		}
	}
	revoke := &statev1.RevokeIdentity{Role: string(role), Name: string(name)}
	_, err = propose(ctx, request.GetRequestId(), &statev1.Command{Operation: &statev1.Command_RevokeIdentity{RevokeIdentity: revoke}})
	return &pb.RevokeIdentityResponse{}, err
}

func (a *admins) CreateJoinToken(ctx context.Context, request *pb.CreateJoinTokenRequest) (*pb.CreateJoinTokenResponse, error) {
	role := auth.Role(request.GetRole())
	if role != auth.RoleRM && role != auth.RoleNM {
		return nil, access.Invalid(fmt.Errorf("the role must be rm or nm, not %.20q", role))
	}
	if err := validate.Duration(request.GetLifetime()); err != nil {
		return nil, access.Invalid(err)
	}
	lifetime := cmp.Or(request.GetLifetime().AsDuration(), defaultTokenLifetime)
	if err := note(ctx, &statev1.Note{Kind: string(fsm.EventTokenCreated), Message: fmt.Sprintf("a join token for role %s was made, to last %s", role, lifetime)}); err != nil {
		return nil, err
	}
	expiry := time.Now().Add(lifetime).Truncate(time.Second)
	generation := term.Of(ctx).State().Identity(fsm.CallerOf(fsm.RoleJoiner, string(role))).GetGeneration()
	return &pb.CreateJoinTokenResponse{Token: a.Authority.JoinToken(role, generation, expiry), ExpiryTime: timestamppb.New(expiry)}, nil
}
