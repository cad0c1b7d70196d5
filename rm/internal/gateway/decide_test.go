package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/validate"
)

// A scene is a state and a registered Hadoop master. Of its nodes, n3 does not serve Hadoop's protocol.
type scene struct {
	*fsmtest.Cluster
	app        ids.App
	call, seen int32
}

func newScene(t fsmtest.T) *scene {
	s := &scene{Cluster: fsmtest.New(t)}
	for i, address := range []string{"h1:7324", "h2:7324", ""} {
		info := &pb.NodeInfo{Name: fmt.Sprint("n", i+1), Host: fmt.Sprint("h", i+1), Rack: fmt.Sprint("/r", i+1), HadoopAddress: address,
			Capacity: resources.Resources{MemoryMiB: 1 << 20, VCores: 1 << 10}.Proto()}
		s.Do(&statev1.Command{Operation: &statev1.Command_RegisterNode{RegisterNode: &statev1.RegisterNode{Info: info}}})
		if address != "" {
			s.Say(ids.Node(info.GetName()), &pb.Traits{Attributes: map[string]string{hadoop.NodeAttribute: "true"}})
		}
	}
	s.app = s.Submit(&pb.Submission{})
	s.Launch(s.app, "n1")
	commit, _ := s.register()
	s.commit(commit)
	return s
}

func (s *scene) register() (*pb.CommitRequest, []*pb.Container) {
	s.Register(s.app)
	s.seen = 0
	all := &pb.RegisterResponse{}
	for part := range steps.Registration(s.State, s.App(s.app)) {
		proto.Merge(all, part)
	}
	return takeOver(s.Attempt(s.app).ID, all)
}

func (s *scene) commit(request *pb.CommitRequest) {
	if err := validate.Commit(request); err != nil {
		s.T.Fatalf("%v", err)
	}
	s.Do(&statev1.Command{Operation: &statev1.Command_CommitMaster{CommitMaster: &statev1.CommitMaster{Attempt: string(s.Attempt(s.app).ID), Request: request}}})
}

// deliver has the gateway handle a call, whose response the master may never get.
func (s *scene) deliver(call int32, request *hd.AllocateRequest) (*hd.AllocateResponse, []*pb.Container) {
	commit, err := decide(s.State, s.App(s.app), ipc.Call{Client: []byte("jvm"), ID: call}, request)
	if err != nil {
		s.T.Fatalf("%v", err)
	} else if commit != nil {
		s.commit(commit)
	}
	return news(s.State, s.App(s.app), request)
}

func (s *scene) allocate(request *hd.AllocateRequest) (*hd.AllocateResponse, []*pb.Container) {
	s.call, request.ResponseId = s.call+1, s.seen
	reply, granted := s.deliver(s.call, request)
	s.seen = reply.GetResponseId()
	return reply, granted
}

// grant gives each ask one container that it waits for.
func (s *scene) grant() (some bool) {
	for _, ask := range slices.Collect(s.Asks(s.app)) {
		if ask.Pending() > 0 {
			s.Grant(&statev1.Placement{App: string(s.app), Ask: string(ask.ID), Node: "n1"})
			some = true
		}
	}
	return some
}

func wants(priority, count int32, places ...string) (asks []*hd.ResourceRequest) {
	for _, place := range append(places, anywhere) {
		asks = append(asks, &hd.ResourceRequest{Priority: &hd.Priority{Value: priority}, Place: place, Count: count, Resource: &hd.Resource{MemoryMib: 64, Vcores: 1}})
	}
	return asks
}

func want[T any](t fsmtest.T, what string, got, wanted T) {
	if t.Helper(); fmt.Sprint(got) != fmt.Sprint(wanted) {
		t.Fatalf("%s: got %v, want %v", what, got, wanted)
	}
}

func TestMasterGetsEachContainerAndEndingOnceHoweverItsCallsAreLostRepeatedOrDelayed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newScene(t)
		var (
			outstanding, changed = map[int32]int32{}, map[int32]bool{}
			asked                int
			granted, ended       []string
			sent                 []*hd.AllocateRequest
		)
		heartbeat := func(lost int) {
			request := &hd.AllocateRequest{ResponseId: s.seen}
			for priority := range int32(3) {
				if changed[priority] {
					request.Asks = append(request.Asks, wants(priority, outstanding[priority])...)
				}
			}
			clear(changed)
			for range lost {
				s.deliver(s.call+1, request)
				s.grant()
			}
			reply, containers := s.allocate(request)
			sent = append(sent, request)
			for _, c := range containers {
				priority := parseOrigin(c.GetLabel()).priority
				outstanding[priority]--
				changed[priority], granted = true, append(granted, c.GetId())
			}
			for _, status := range reply.GetCompleted() {
				ended = append(ended, string(hadoop.Container(status.GetId())))
			}
		}
		exited := 0
		t.Repeat(map[string]func(*rapid.T){
			"want": func(t *rapid.T) {
				priority := rapid.Int32Range(0, 2).Draw(t, "priority")
				outstanding[priority]++
				changed[priority], asked = true, asked+1
			},
			"heartbeat": func(t *rapid.T) { heartbeat(rapid.IntRange(0, 2).Draw(t, "lost")) },
			"grant":     func(*rapid.T) { s.grant() },
			"exit": func(*rapid.T) {
				if exited < len(granted) {
					s.Exit(ids.Container(granted[exited]), 0)
					exited++
				}
			},
			"echo": func(t *rapid.T) {
				if len(sent) > 0 {
					i := rapid.IntRange(0, len(sent)-1).Draw(t, "call")
					s.deliver(int32(i+1), sent[i])
				}
			},
		})
		for heartbeat(0); s.grant() || len(changed) > 0; {
			heartbeat(0)
		}
		heartbeat(0)
		want(t, "the containers", len(slices.Compact(slices.Sorted(slices.Values(granted)))), asked)
		want(t, "the grants", len(granted), asked)
		want(t, "the endings", ended, granted[:exited])
		written := s.Index()
		heartbeat(1)
		want(t, "the log after a call with no news", s.Index(), written)
	})
}

func TestPlacesAndTheBlacklistReachTheScheduler(t *testing.T) {
	s := newScene(t)
	spec := func() string {
		ask := slices.Collect(s.Asks(s.app))[0]
		return fmt.Sprint(ask.Pending(), ask.Spec.GetPriority(), ask.Spec.GetPreferredNodes(), ask.Spec.GetPreferredRacks(), ask.Spec.GetAvoidNodes())
	}
	s.allocate(&hd.AllocateRequest{Asks: wants(5, 2, "h1", "h2", "elsewhere", "/r1")})
	want(t, "the ask", spec(), "2 -5 [n1 n2] [/r1] []")
	for n := range s.Nodes() {
		want(t, "whether it allows "+string(n.Name), s.Allows(slices.Collect(s.Asks(s.app))[0], n), n.Name != "n3")
	}
	s.allocate(&hd.AllocateRequest{Asks: wants(5, 0, "h1")[:1], Blacklist: &hd.Blacklist{Add: []string{"h1", "/r2"}}})
	want(t, "the ask", spec(), "2 -5 [n2] [/r1] [n1 n2]")
	s.allocate(&hd.AllocateRequest{Blacklist: &hd.Blacklist{Remove: []string{"/r2"}}})
	want(t, "the ask", spec(), "2 -5 [n2] [/r1] [n1]")

	s.allocate(&hd.AllocateRequest{Asks: wants(5, 0)})
	s.allocate(&hd.AllocateRequest{Asks: wants(6, 1)})
	want(t, "a later ask, in place of the spent one", spec(), "1 -6 [] [] [n1]")
}

func TestCallThatCannotBeObeyedIsRefusedWhole(t *testing.T) {
	s, strict := newScene(t), wants(1, 1)
	strict[0].RelaxLocality = new(false)
	for words, request := range map[string]*hd.AllocateRequest{
		"do not relax locality": {Asks: strict},
		"up to 10000 places":    {Blacklist: &hd.Blacklist{Add: make([]string, blacklistPlaces+1)}},
		"another application":   {Asks: wants(1, 1), Release: []*hd.ContainerId{hadoop.ContainerID("container_1_0009_01_000002")}},
	} {
		if commit, err := decide(s.State, s.App(s.app), ipc.Call{}, request); commit != nil || err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v and %v, want %q", commit, err, words)
		}
	}
}

func TestNextAttemptInheritsWhatRunsAndNothingElse(t *testing.T) {
	s := newScene(t)
	s.allocate(&hd.AllocateRequest{Asks: wants(1, 3)})
	s.grant()
	s.grant()
	_, granted := s.allocate(&hd.AllocateRequest{})
	s.Start(ids.Container(granted[0].GetId()))
	s.Exit(s.Attempt(s.app).Container, 1)
	s.Launch(s.app, "n2")

	commit, kept := s.register()
	s.grant() // It crosses the withdrawal.
	s.commit(commit)
	want(t, "the inherited", []any{len(kept), kept[0].GetId()}, []any{1, granted[0].GetId()})
	for range 2 {
		_, granted = s.allocate(&hd.AllocateRequest{})
		want(t, "the new grants", len(granted), 0)
	}
	var released int
	for c := range s.LiveContainers(s.app) {
		if c.Stop == pb.Cause_CAUSE_RELEASED {
			released++
		}
	}
	want(t, "the containers given back", released, 2)
	want(t, "anything still asked for", s.grant(), false)
}

func TestMasterIsToldOnceOfEachChangeInANode(t *testing.T) {
	s, told := newScene(t), toldNodes{}
	update := func() (text string) {
		s.allocate(&hd.AllocateRequest{})
		news, usable := told.update(s.State, readDialogue(s.State, s.Attempt(s.app).ID))
		for _, n := range news {
			text += fmt.Sprint(n.GetId().GetHost(), " ", bare(n.GetState()), " ", n.GetUpdateKind(), ", ")
		}
		return fmt.Sprint(text, usable)
	}
	want(t, "at first", update(), "3")
	s.Drain("n1")
	s.Lose("n2")
	want(t, "the news", update(), "h1 DECOMMISSIONING 2, h2 LOST 1, 1")
	want(t, "after that", update(), "1")

	clear(told)
	s.Do(&statev1.Command{Operation: &statev1.Command_RegisterNode{RegisterNode: &statev1.RegisterNode{Info: s.Node("n2").Info}}})
	want(t, "the news over another connection", update(), "h1 DECOMMISSIONING 2, h2 RUNNING 0, 2")
	want(t, "after that", update(), "2")
}

func TestMasterIsWarnedOfAPreemption(t *testing.T) {
	s := newScene(t)
	s.allocate(&hd.AllocateRequest{Asks: wants(1, 1)})
	s.grant()
	_, granted := s.allocate(&hd.AllocateRequest{})
	claimant := s.Submit(&pb.Submission{MasterResources: fsmtest.MiB(1<<20 - 32).Proto()})
	claim := &statev1.Reserve{App: string(claimant), Node: "n1", Victims: []string{granted[0].GetId()}, Grace: durationpb.New(time.Minute)}
	s.Do(&statev1.Command{Operation: &statev1.Command_Grant{Grant: &statev1.Grant{Reservations: []*statev1.Reserve{claim}}}})
	reply, _ := s.allocate(&hd.AllocateRequest{})
	victims := reply.GetPreemption().GetContract().GetContainers()
	want(t, "the victims", len(victims), 1)
	want(t, "the victim", string(hadoop.Container(victims[0].GetContainer())), granted[0].GetId())
}

func TestReplicaThatLacksTheLeadersLatestEventDoesNotAnswer(t *testing.T) {
	s := newScene(t)
	s.allocate(&hd.AllocateRequest{Asks: wants(1, 1)})
	stalled := s.Clone()
	s.grant()
	attempt, last := s.Attempt(s.app).ID, s.App(s.app).LastEvent
	want(t, "who answers", []bool{current(stalled, stalled.App(s.app), attempt, 0, last), current(s.State, s.App(s.app), attempt, 0, last)}, []bool{false, true})
}

func TestReleaseThatIsRepeatedEndsItsContainerOnce(t *testing.T) {
	s := newScene(t)
	s.allocate(&hd.AllocateRequest{Asks: wants(1, 1)})
	s.grant()
	_, granted := s.allocate(&hd.AllocateRequest{})
	id := ids.Container(granted[0].GetId())
	release := &hd.AllocateRequest{ResponseId: s.seen, Asks: wants(1, 0), Release: []*hd.ContainerId{hadoop.ContainerID(id)}}
	s.deliver(s.call+1, release)
	s.Confirm(id)
	reply, _ := s.allocate(release)
	later, _ := s.allocate(&hd.AllocateRequest{})
	want(t, "the endings", []int{len(reply.GetCompleted()), len(later.GetCompleted())}, []int{1, 0})
	want(t, "anything still asked for", s.grant(), false)
}
