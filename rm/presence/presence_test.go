package presence_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/rm/presence"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func hello(name, folder, address string) *pb.Hello {
	return &pb.Hello{Info: &pb.NodeInfo{Name: name, InstanceId: folder, Address: address}}
}

func connect(t *testing.T, b *presence.Book, name string, interrupt func()) *presence.Session {
	t.Helper()
	session, err := b.Connect(hello(name, "folder", "here:1"), interrupt)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func TestNodeIsReadyOnlyWithAHeartbeatNoStraysAndNoSuspicion(t *testing.T) {
	b := presence.New()
	session := connect(t, b, "n1", nil)
	for _, step := range []struct {
		name         string
		do           func()
		ready, wakes bool
	}{
		{"a sign of life", session.Hear, false, false},
		{"a heartbeat with strays", func() { session.Beat(&pb.NodeHeartbeat{Strays: 1}) }, false, false},
		{"one without", func() { session.Beat(&pb.NodeHeartbeat{}) }, true, true},
		{"another", func() { session.Beat(&pb.NodeHeartbeat{}) }, true, false},
		{"a suspicion", func() { b.Suspect([]ids.Node{"n1"}) }, false, true},
		{"a suspicion of another node", func() { b.Suspect([]ids.Node{"n2"}) }, true, true},
		{"the stream's end", session.Close, false, true},
		{"a late heartbeat", func() { session.Beat(&pb.NodeHeartbeat{}) }, false, false},
	} {
		step.do()
		woke := len(b.Changed()) > 0
		if woke {
			<-b.Changed()
		}
		if b.Ready("n1") != step.ready || woke != step.wakes {
			t.Fatalf("after %s: ready is %t and the scheduler woke %t, want %t and %t", step.name, b.Ready("n1"), woke, step.ready, step.wakes)
		}
	}
}

func TestWhoeverFollowsTheTurnsKnowsWhichNodesAreReady(t *testing.T) {
	b, random := presence.New(), rand.New(rand.NewPCG(1, 2))
	names, sessions := []ids.Node{"n1", "n2", "n3"}, map[ids.Node]*presence.Session{}
	believed, mark, behind := map[ids.Node]bool{}, uint64(0), 0
	for round := range 500 {
		for range 1 + round%100/99*10_000 {
			switch name, draw := names[random.IntN(len(names))], random.IntN(6); {
			case sessions[name] == nil || draw == 0:
				sessions[name] = connect(t, b, string(name), func() {})
			case draw == 1:
				sessions[name].Close()
			case draw == 2:
				b.Suspect(names[:random.IntN(2)])
			default:
				sessions[name].Beat(&pb.NodeHeartbeat{Strays: random.Uint32N(3) / 2})
			}
		}
		turned, next, known := b.ReadySince(mark)
		if mark = next; !known {
			turned, behind = names, behind+1
		}
		for _, name := range turned {
			believed[name] = b.Ready(name)
		}
		for _, name := range names {
			if believed[name] != b.Ready(name) {
				t.Fatalf("round %d: %s has turned unnoticed", round, name)
			}
		}
	}
	if behind != 5 {
		t.Errorf("it fell behind %d times, want only in the 5 long rounds", behind)
	}
}

func TestNewStreamReplacesTheOldOneAndKeepsTheCount(t *testing.T) {
	b, interrupted := presence.New(), false
	old := connect(t, b, "n1", func() { interrupted = true })
	old.Hear()
	old.Beat(&pb.NodeHeartbeat{})

	connect(t, b, "n1", nil).Hear()
	old.Close()
	if !interrupted || !b.Connected("n1") || b.Ready("n1") || b.FromNode("n1") != 2 {
		t.Errorf("interrupted %t, connected %t, ready %t, %d signs; want true, true, false, 2", interrupted, b.Connected("n1"), b.Ready("n1"), b.FromNode("n1"))
	}
}

func TestSecondNodeManagerOfOneNameIsRefusedWhileTheFirstIsConnected(t *testing.T) {
	for _, other := range []*pb.Hello{hello("n1", "another folder", "here:1"), hello("n1", "folder", "there:1")} {
		b := presence.New()
		first := connect(t, b, "n1", func() { t.Error("the first was interrupted") })
		if _, err := b.Connect(other, nil); err == nil || !strings.Contains(err.Error(), "at here:1 is connected as n1") {
			t.Errorf("got %v, want a refusal that names the first", err)
		}
		first.Close()
		if _, err := b.Connect(other, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestMeasurementsAreSummedAndGoWithTheirStream(t *testing.T) {
	b := presence.New()
	describe := func() *pb.Node {
		view := &pb.Node{Info: &pb.NodeInfo{Name: "n1"}}
		b.Describe(view)
		return view
	}
	if view := describe(); view.GetConnected() || view.GetLastHeard() != nil {
		t.Errorf("a node that was never heard is %v", view)
	}

	session := connect(t, b, "n1", nil)
	session.Hear()
	session.Beat(new(pb.NodeHeartbeat).WithContainers(map[string]*pb.Usage{
		"a": {MemoryBytes: proto.Int64(1), CpuCores: proto.Float64(0.5)}, "b": {MemoryBytes: proto.Int64(2)},
	}))
	sum := &pb.Usage{MemoryBytes: proto.Int64(3), CpuCores: proto.Float64(0.5)}
	if view := describe(); !view.GetConnected() || !proto.Equal(view.GetContainerUsage(), sum) || b.Usage("n1", "b").GetMemoryBytes() != 2 {
		t.Errorf("got %v, want it connected and its containers to use %v", view, sum)
	}

	session.Beat(&pb.NodeHeartbeat{Containers: []byte("damaged")})
	if got := b.Usage("n1", "b"); got != nil || !b.Ready("n1") {
		t.Errorf("after figures that do not decode, a container uses %v, and the node's readiness is %t", got, b.Ready("n1"))
	}

	session.Close()
	if view := describe(); view.GetConnected() || view.GetContainerUsage() != nil || view.GetLastHeard() == nil || b.Usage("n1", "b") != nil {
		t.Errorf("got %v, want only when it was last heard", view)
	}
}

func TestProgressOutlastsAHeartbeatWithoutOne(t *testing.T) {
	b := presence.New()
	b.HearMaster("attempt", proto.Float64(0.25))
	b.HearMaster("attempt", nil)
	if got := b.Progress("attempt"); got == nil || *got != 0.25 || b.FromMaster("attempt") != 2 {
		t.Errorf("got progress %v after %d signs, want 0.25 after 2", got, b.FromMaster("attempt"))
	}
}

func TestOnlyWhatTheStateHasDroppedIsForgotten(t *testing.T) {
	b, c := presence.New(), fsmtest.New(t)
	c.AddNode("known", fsmtest.MiB(10))
	live, ended := c.Run(&pb.Submission{}, "known"), c.Run(&pb.Submission{}, "known")
	c.Finish(ended)
	for _, app := range []ids.App{live, ended} {
		b.HearMaster(c.Attempt(app).ID, nil)
	}
	for _, name := range []string{"known", "removed"} {
		session := connect(t, b, name, nil)
		session.Hear()
		session.Close()
	}
	connect(t, b, "registering", nil).Hear()

	b.Forget(c.State)
	got := [...]uint64{b.FromMaster(c.Attempt(live).ID), b.FromMaster(c.Attempt(ended).ID), b.FromNode("known"), b.FromNode("removed"), b.FromNode("registering")}
	if want := [...]uint64{1, 0, 1, 0, 1}; got != want {
		t.Errorf("the signs of life are %v, want %v", got, want)
	}
}
