package gateway

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const (
	defaultTokenLifetime = 24 * time.Hour
	// Java sends no proof of more than 4,096 bytes, which holds the identifier in base64.
	identifierBytes = 2_800
)

// Service returns what answers gRPC calls for tokens and keys. It belongs behind the gate.
func (g *Gateway) Service() pb.HadoopServiceServer { return issuer{Gateway: g} }

type issuer struct {
	pb.UnimplementedHadoopServiceServer
	*Gateway
}

func (i issuer) GetHadoopToken(ctx context.Context, request *pb.GetHadoopTokenRequest) (*pb.GetHadoopTokenResponse, error) {
	if err := validate.Duration(request.GetLifetime()); err != nil {
		return nil, access.Invalid(err)
	}
	state, err := term.Of(ctx).Read(ctx)
	if err != nil {
		return nil, err
	}
	who, expiry := auth.Caller(ctx), time.Now().Add(cmp.Or(request.GetLifetime().AsDuration(), defaultTokenLifetime))
	if last := state.Identity(access.Caller(ctx)).GetExpiryTime(); last != nil && last.AsTime().Before(expiry) {
		expiry = last.AsTime()
	}
	identifier := hadoop.Identifier(&hd.UserClaim{
		User: who.Name, Admin: who.Role == auth.RoleAdmin, Groups: who.Groups, Generation: who.Generation, Expiry: expiry.UnixMilli(),
	})
	reply := &pb.GetHadoopTokenResponse{Identifier: identifier, Password: i.userPassword(identifier), ExpiryTime: timestamppb.New(expiry), User: who.Name}
	for r := range state.Replicas() {
		if r.GetHadoopAddress() != "" {
			reply.Replicas = append(reply.Replicas, r)
		}
	}
	switch {
	case len(reply.Replicas) == 0:
		return nil, status.Error(codes.FailedPrecondition, "the cluster does not serve Hadoop's protocol: start its replicas and nodes with --hadoop-port")
	case len(identifier) > identifierBytes:
		return nil, status.Errorf(codes.FailedPrecondition, "the name and groups of %s take %d bytes, and a Hadoop token holds %d", who.Name, len(identifier), identifierBytes)
	}
	return reply, nil
}

func (i issuer) GetHadoopNodeKey(ctx context.Context, _ *pb.GetHadoopNodeKeyRequest) (*pb.GetHadoopNodeKeyResponse, error) {
	return &pb.GetHadoopNodeKeyResponse{Key: i.nodeKey(ids.Node(auth.Caller(ctx).Name))}, nil
}
