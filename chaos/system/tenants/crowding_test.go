//go:build system

package tenants_test

import (
	"context"
	"crypto/tls"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/limits"
)

func TestASlowOrOversizedCallerHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	analyst := rig.Must(c.Issue(auth.Identity{Role: auth.RoleUser, Name: "analyst"}))
	intern := rig.Must(c.Issue(auth.Identity{Role: auth.RoleUser, Name: "intern"}))
	for _, daemon := range rig.Must(c.Processes()) {
		connect := func(config *tls.Config) *grpc.ClientConn {
			conn := rig.Must(grpc.NewClient(daemon.GRPCAddress, grpc.WithTransportCredentials(credentials.NewTLS(config))))
			t.Cleanup(func() { conn.Close() })
			return conn
		}
		ask := func(conn *grpc.ClientConn, service string) error {
			_, err := health.NewHealthClient(conn).Check(t.Context(), &health.HealthCheckRequest{Service: service})
			return err
		}
		slowly, giveUp := context.WithTimeout(t.Context(), rig.Patience)
		// stall begins a call, and never sends its request.
		stall := func(conn *grpc.ClientConn) grpc.ClientStream {
			return rig.Must(conn.NewStream(slowly, &grpc.StreamDesc{ClientStreams: true}, health.Health_Check_FullMethodName))
		}

		stranger := connect(rig.Must(auth.AnonymousTLS(analyst.CAPEM(), daemon.Role, "")))
		wantRefusal(t, stall(stranger).RecvMsg(&health.HealthCheckResponse{}), codes.Unauthenticated, "present a certificate")

		slow, second := connect(analyst.ClientTLS(daemon.Role, "")), connect(analyst.ClientTLS(daemon.Role, ""))
		for range limits.OpenCalls {
			stall(slow)
		}
		for _, conn := range []*grpc.ClientConn{slow, second} {
			wantRefusal(t, ask(conn, ""), codes.ResourceExhausted, "user analyst is past the limit of 4096 open calls")
		}
		rig.Must(health.NewHealthClient(slow).List(t.Context(), &health.HealthListRequest{}))
		other := connect(intern.ClientTLS(daemon.Role, ""))
		wantRefusal(t, ask(other, strings.Repeat("x", 4<<20)), codes.ResourceExhausted, "larger than max")
		rig.OK(t, ask(other, ""))
		c.Plyard("run", "--", "true").Succeeds()

		giveUp()
		rig.Eventually(t, "the slow caller is served again", func() bool { return ask(second, "") == nil })
	}
}
