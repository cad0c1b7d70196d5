//go:build system

package deploy_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
)

// The methods are those that the daemons say they serve, so one that the table lacks fails here.
func TestEveryMethodIsOpenToItsRolesAndToNobodyElse(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Replicas: 1, Nodes: 1})
	holder := rig.Must(auth.Load(filepath.Join(c.Dir(), "authority")))
	authority := rig.Must(holder.Authority())
	tokens := map[auth.Role]string{
		auth.RoleMaster: authority.Token(auth.RoleMaster, 1, "appattempt_1_0001_000001"),
		auth.RoleTask:   authority.Token(auth.RoleTask, 1, "appattempt_1_0001_000001"),
		auth.RoleJoiner: authority.JoinToken(auth.RoleNM, 0, time.Now().Add(time.Hour)),
	}
	for _, daemon := range rig.Must(c.Processes()) {
		conns := map[auth.Role]*grpc.ClientConn{}
		dial := func(role auth.Role, config *tls.Config, options ...grpc.DialOption) {
			conn := rig.Must(grpc.NewClient(daemon.GRPCAddress, append(options, grpc.WithTransportCredentials(credentials.NewTLS(config)))...))
			t.Cleanup(func() { conn.Close() })
			conns[role] = conn
		}
		anonymous := rig.Must(auth.AnonymousTLS(holder.CAPEM(), daemon.Role, ""))
		dial("", anonymous)
		for role, token := range tokens {
			dial(role, anonymous, grpc.WithPerRPCCredentials(auth.TokenCredentials(token)))
		}
		for _, role := range []auth.Role{auth.RoleRM, auth.RoleNM, auth.RoleAdmin, auth.RoleUser} {
			dial(role, rig.Must(c.Issue(auth.Identity{Role: role, Name: "walker"})).ClientTLS(daemon.Role, ""))
		}

		for _, method := range served(t, conns[auth.RoleAdmin]) {
			allowed := auth.Methods()[method]
			if len(allowed) == 0 {
				t.Errorf("%s serves %s, which the table lacks", daemon.Name, method)
			}
			for role, conn := range conns {
				err := callEmpty(t, conn, method)
				turnedAway := status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.PermissionDenied && strings.Contains(err.Error(), "may not call")
				if turnedAway == slices.Contains(allowed, role) {
					t.Errorf("%s answers role %q with %v, and is open to %v", method, role, err, allowed)
				}
			}
		}
	}
}

func served(t *testing.T, conn *grpc.ClientConn) (methods []string) {
	stream := rig.Must(reflection.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context()))
	rig.OK(t, stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}}))
	for _, listed := range rig.Must(stream.Recv()).GetListServicesResponse().GetService() {
		service := rig.Must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(listed.GetName()))).(protoreflect.ServiceDescriptor)
		for i := range service.Methods().Len() {
			methods = append(methods, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(i).Name()))
		}
	}
	if len(methods) < 10 {
		t.Fatalf("the daemon lists only %q", methods)
	}
	return methods
}

// callEmpty sends an empty request, which names nothing that a method could act on, and returns
// how the first answer went.
func callEmpty(t *testing.T, conn *grpc.ClientConn, method string) error {
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	stream := rig.Must(conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method))
	_ = stream.SendMsg(&emptypb.Empty{}) // RecvMsg tells.
	rig.OK(t, stream.CloseSend())
	return stream.RecvMsg(&emptypb.Empty{})
}
