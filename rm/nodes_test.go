package rm_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A node is one stream of node-1, which a test plays. It keeps the stream alive, and sends a
// heartbeat only when it is told to.
type node struct {
	t      *testing.T
	stream pb.NodeService_ConnectClient
	sends  sync.Mutex
	grants map[string]*pb.Grant
	parts  int // of the latest whole list
}

func hello() *pb.Hello {
	return &pb.Hello{Info: &pb.NodeInfo{Name: "node-1", InstanceId: "first", Address: address(1), Capacity: &pb.Resources{MemoryMib: 1 << 20, Vcores: 8}}}
}

// connect returns once the node has its whole list, or the refusal.
func (c *cluster) connect(hello *pb.Hello) (*node, error) {
	ctx, cancel := context.WithCancel(c.t.Context())
	n := &node{t: c.t, grants: map[string]*pb.Grant{}}
	n.stream = must(pb.NewNodeServiceClient(c.dial(auth.RoleNM, "node-1")).Connect(ctx))
	n.send(&pb.ConnectRequest{Hello: hello})
	var breathing sync.WaitGroup
	breathing.Go(func() {
		for tick := time.Tick(time.Second); ; n.send(&pb.ConnectRequest{}) {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
		}
	})
	c.t.Cleanup(func() {
		cancel()
		breathing.Wait()
	})
	return n, n.hear()
}

func (c *cluster) readyNode() *node {
	n := must(c.connect(hello()))
	n.beat(0)
	return n
}

func (n *node) send(message *pb.ConnectRequest) {
	n.sends.Lock()
	defer n.sends.Unlock()
	_ = n.stream.Send(message) // Recv tells.
}

func (n *node) beat(strays uint32) {
	n.send(&pb.ConnectRequest{Heartbeat: &pb.NodeHeartbeat{Strays: strays}})
}

// hear reads until its list is whole again.
func (n *node) hear() error {
	for n.parts = 1; ; n.parts++ {
		message, err := n.stream.Recv()
		for _, grant := range message.GetGrants() {
			n.grants[grant.GetContainerId()] = grant
		}
		for _, id := range message.GetGone() {
			delete(n.grants, id)
		}
		if err != nil || message.GetWhole() {
			return err
		}
	}
}

func (n *node) awaitGrants(count int) {
	for len(n.grants) != count {
		ok(n.t, n.hear())
	}
}

func ask(count uint64) *pb.CommitRequest {
	return &pb.CommitRequest{RequestId: "ask", Revision: 1, Asks: []*pb.Ask{{Id: "work", Count: count, Resources: &pb.Resources{MemoryMib: 1}}}}
}

func TestAHelloThatDoesNotFitIsRefusedWithItsReason(t *testing.T) {
	c := start(t, 1, nil)
	c.readyNode()
	for name, tc := range map[string]struct {
		change func(*pb.Hello)
		code   codes.Code
		words  string
	}{
		"another's name":   {func(h *pb.Hello) { h.Info.Name = "node-2" }, codes.PermissionDenied, "hello from node-1"},
		"a second machine": {func(h *pb.Hello) { h.Info.InstanceId = "second" }, codes.AlreadyExists, "is connected as node-1"},
		"no memory":        {func(h *pb.Hello) { h.Info.Capacity = nil }, codes.InvalidArgument, "memory"},
		"a huge rack":      {func(h *pb.Hello) { h.Info.Rack = strings.Repeat("r", 1<<20) }, codes.InvalidArgument, "the rack"},
		"a newer leader":   {func(h *pb.Hello) { h.Leadership = &pb.Leadership{Epoch: 1 << 40} }, codes.Unavailable, "has obeyed"},
	} {
		t.Run(name, func(t *testing.T) {
			h := hello()
			tc.change(h)
			_, err := c.connect(h)
			refused(t, err, tc.code, tc.words)
		})
	}
	eventually(t, "the first stream is still the node's", func() bool { return must(c.admin.Node(t.Context(), "node-1")).GetConnected() })
}

func TestANodeWithStraysGetsNoGrant(t *testing.T) {
	c := start(t, 1, nil)
	n := must(c.connect(hello()))
	n.beat(1)
	eventually(t, "its heartbeat is heard", func() bool { return must(c.admin.Node(t.Context(), "node-1")).GetConnected() })
	id := c.submit(shell(&pb.ShellJob{}))
	if waits := must(c.admin.Explain(t.Context(), id)).GetWaits(); len(waits) != 1 || waits[0].GetReason() != "NO_NODES" {
		t.Fatalf("the master waits with %v, want NO_NODES", waits)
	}
	n.beat(0)
	n.awaitGrants(1)
	if grant := n.grants[string(id.Attempt(1).Container(1))]; grant.GetBuiltin() != "shell" || grant.GetToken() == "" {
		t.Errorf("got %v, want the grant of a shell master", n.grants)
	}
}

func TestListsTooLongForOneMessageArriveWhole(t *testing.T) {
	const count = 6000
	c := start(t, 1, nil)
	first := c.readyNode()
	id, master := c.unmanaged()
	must(master.Commit(t.Context(), ask(count)))
	first.awaitGrants(count)

	again := must(c.connect(hello()))
	if len(again.grants) != count || again.parts < 2 {
		t.Errorf("a new stream had %d grants in %d messages when its list was whole, want %d in several", len(again.grants), again.parts, count)
	}
	refused(t, first.hear(), codes.Unavailable, "another stream")

	var containers, events int
	for _, part := range must(drain(master.Register(t.Context(), &pb.RegisterRequest{}))) {
		containers, events = containers+len(part.GetContainers()), events+len(part.GetEvents())
	}
	if listed := len(must(c.admin.Containers(t.Context(), id, false))); containers != count || events != count || listed != count {
		t.Errorf("the master got %d containers and %d events and the user %d containers, want %d of each", containers, events, listed, count)
	}

	// Together these reports are several times a log entry, even once their messages are cut.
	var reports []*pb.ContainerReport
	for id := range again.grants {
		ending := &pb.Ending{Cause: pb.Cause_CAUSE_NODE_FAULT, Message: strings.Repeat("x", 3000)}
		if reports = append(reports, &pb.ContainerReport{ContainerId: id, Ending: ending}); len(reports) == 1000 {
			again.send(&pb.ConnectRequest{Reports: reports})
			reports = nil
		}
	}
	again.awaitGrants(0)
	if ending := must(c.admin.Container(t.Context(), id.Attempt(1).Container(count))).GetEnding(); len(ending.GetMessage()) != limits.DiagnosticsBytes {
		t.Errorf("an ending kept %d bytes of its message, want %d", len(ending.GetMessage()), limits.DiagnosticsBytes)
	}
	if violations := must(c.admin.Check(t.Context())).GetViolations(); len(violations) > 0 {
		t.Error(violations)
	}
}

func TestAWatcherHearsOfEveryContainersEnd(t *testing.T) {
	const count = 200
	c := start(t, 1, nil)
	n := c.readyNode()
	id, master := c.unmanaged()
	watch, err := pb.NewClientServiceClient(c.dial(auth.RoleUser, "onlooker")).WatchApplication(t.Context(),
		&pb.WatchApplicationRequest{ApplicationId: string(id), Containers: true})
	must(watch.Recv())
	must(master.Commit(t.Context(), ask(count)))
	n.awaitGrants(count)
	must(c.admin.Kill(t.Context(), id, ""))
	for id := range n.grants {
		n.send(&pb.ConnectRequest{Reports: []*pb.ContainerReport{{ContainerId: id, Ending: &pb.Ending{Cause: pb.Cause_CAUSE_APPLICATION_ENDED}}}})
	}
	ended := map[string]bool{}
	for _, message := range must(drain(watch, err)) {
		for _, container := range message.GetContainers() {
			ended[container.GetId()] = container.GetEnding() != nil
		}
	}
	for i := range uint64(count) {
		if container := id.Attempt(1).Container(i + 1); !ended[string(container)] {
			t.Fatalf("the stream ended without the end of %s", container)
		}
	}
}

func TestComingBackUnchangedWritesNothing(t *testing.T) {
	c := start(t, 1, nil)
	c.readyNode()
	_, master := c.unmanaged()
	index := func() uint64 { return must(c.admin.Status(t.Context())).Replicas[0].Report.GetAppliedIndex() }
	before := index()
	for range 3 {
		ok(t, c.readyNode().hear())
		must(drain(master.Register(t.Context(), &pb.RegisterRequest{})))
		must(master.Heartbeat(t.Context(), &pb.HeartbeatRequest{}))
	}
	if after := index(); after != before {
		t.Errorf("the log grew from %d to %d", before, after)
	}
}

func TestOnlyTheNodeOfALiveContainerGetsItsFiles(t *testing.T) {
	c := start(t, 1, nil)
	n, file, other := c.readyNode(), c.stage(c.admin, "wanted"), c.stage(c.admin, "not this application's")
	id, master := c.unmanaged(file)
	must(master.Commit(t.Context(), ask(1)))
	n.awaitGrants(1)
	container := id.Attempt(1).Container(1)
	download := func(by ids.Node, file *pb.File, offset int64) (string, error) {
		parts, err := drain(pb.NewFileServiceClient(c.dial(auth.RoleNM, string(by))).DownloadFile(t.Context(),
			&pb.DownloadFileRequest{ContainerId: string(container), Digest: file.GetDigest(), Offset: offset}))
		var text string
		for _, part := range parts {
			text += string(part.GetData())
		}
		return text, err
	}
	for offset, want := range map[int64]string{0: "wanted", 4: "ed", 6: "", 99: ""} {
		if got := must(download("node-1", file, offset)); got != want {
			t.Errorf("from offset %d got %q, want %q", offset, got, want)
		}
	}
	_, err := download("node-2", file, 0)
	refused(t, err, codes.PermissionDenied, fmt.Sprintf("%s is not a live container of node-2", container))
	_, err = download("node-1", other, 0)
	refused(t, err, codes.PermissionDenied, other.GetDigest())
	_, err = download("node-1", file, -1)
	refused(t, err, codes.InvalidArgument, "offset")
}
