package dialer_test

import (
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/internal/dialer"
	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestACallWhoseConnectionWasReplacedMayBeRepeated(t *testing.T) {
	authority := must(auth.NewAuthority(time.Now()))
	d := dialer.New(must(authority.Issue(auth.Identity{Role: auth.RoleRM, Name: "rm-1"}, time.Now(), time.Hour)))
	defer d.Close()
	before, after := must(net.Listen("tcp", "127.0.0.1:0")), must(net.Listen("tcp", "127.0.0.1:0"))
	defer before.Close()
	defer after.Close()

	stale := must(d.Node(&pb.NodeInfo{Name: "node-1", Address: before.Addr().String()}))
	must(d.Node(&pb.NodeInfo{Name: "node-1", Address: after.Addr().String()}))
	if _, err := stale.DeliverSignal(t.Context(), &pb.DeliverSignalRequest{}); status.Code(err) != codes.Unavailable {
		t.Errorf("got the error %v, want UNAVAILABLE", err)
	}
}
