package rm_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestHellosAloneKeepNoNodeAlive(t *testing.T) {
	c := start(t, 1, nil)
	lastHeard := func() time.Time { return must(c.admin.Node(t.Context(), "node-1")).GetLastHeard().AsTime() }
	greet := func() {
		stream := must(pb.NewNodeServiceClient(c.dial(auth.RoleNM, "node-1")).Connect(t.Context()))
		ok(t, stream.Send(&pb.ConnectRequest{Hello: hello()}))
		must(stream.Recv())
	}
	greet()
	registered := lastHeard()
	greet()
	if heard := lastHeard(); registered.Unix() == 0 || !heard.Equal(registered) {
		t.Errorf("it was last heard at %v after registering, and at %v after another hello", registered, heard)
	}
	c.readyNode()
	eventually(t, "a heartbeat counts", func() bool { return lastHeard().After(registered) })
}

func TestACertificateSpeaksForTheNodesThatItNamesUntilOneOfThemIsRevoked(t *testing.T) {
	c := start(t, 1, nil)
	shared := must(c.authority.Issue(auth.Identity{Role: auth.RoleNM, Name: "node-1", Groups: []string{"node-2"}}, time.Now(), time.Hour))
	nodes := pb.NewNodeServiceClient(c.dialWith(leader.Config{TLS: shared.ClientTLS(auth.RoleRM, "")}))
	greet := func(name string) (pb.NodeService_ConnectClient, error) {
		stream, h := must(nodes.Connect(t.Context())), hello()
		h.Info.Name = name
		_ = stream.Send(&pb.ConnectRequest{Hello: h}) // Recv tells of a refusal.
		_, err := stream.Recv()
		return stream, err
	}
	_, err := greet("node-3")
	refused(t, err, codes.PermissionDenied, "hello from node-1")
	stream := must(greet("node-2"))
	ok(t, c.admin.RevokeNode(t.Context(), "node-2", client.RevokeOptions{}))
	_, err = stream.Recv()
	refused(t, err, codes.Unauthenticated, "has been revoked")
}
