package rm_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/rpc/auth"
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
