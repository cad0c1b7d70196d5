package rm_test

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/chaos/daemontest"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAFollowerRefusesAndPointsToTheLeaderUnlessItsRedirectsAreOff(t *testing.T) {
	for _, redirects := range []bool{true, false} {
		c := start(t, 3, func(config *rm.Config) { config.Redirects, config.ElectionTimeout = redirects, time.Second })
		leader, conn := c.leader(), c.dial(auth.RoleUser, "ana")
		var wantLeader, wantReplicas []string
		if redirects {
			wantLeader, wantReplicas = c.addresses[leader:leader+1], c.addresses
		}
		follower := conn.Replica(c.addresses[(leader+1)%3])
		eventually(t, "the follower's refusal says what it should", func() bool {
			var header metadata.MD
			_, err := pb.NewClientServiceClient(follower).GetNode(t.Context(), &pb.GetNodeRequest{}, grpc.Header(&header))
			refused(t, err, codes.Unavailable, "not the leader")
			return slices.Equal(header[pb.MetadataLeader], wantLeader) && slices.Equal(header[pb.MetadataReplicas], wantReplicas)
		})
		for i, address := range c.addresses {
			health := must(grpc_health_v1.NewHealthClient(conn.Replica(address)).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "plyard.v1.ClientService"}))
			if serving := health.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING; serving != (i == leader) {
				t.Errorf("rm-%d is %s, and rm-%d leads", i+1, health.GetStatus(), leader+1)
			}
		}
	}
}

func TestATermsStreamsEndWithIt(t *testing.T) {
	c := start(t, 3, nil)
	n, old := c.readyNode(), c.leader()
	id, _ := c.unmanaged()
	watch := must(pb.NewClientServiceClient(c.dial(auth.RoleUser, "ana").Replica(c.addresses[old])).WatchApplication(t.Context(), &pb.WatchApplicationRequest{ApplicationId: string(id)}))
	must(watch.Recv())

	ok(t, c.admin.TransferLeadership(t.Context(), c.replicas[(old+1)%3].config.Name))
	_, err := drain(watch, nil)
	refused(t, err, codes.Unavailable, "no longer the leader")
	for err = nil; err == nil; {
		err = n.hear()
	}
	refused(t, err, codes.Unavailable, "leader")
	if node := must(c.admin.Node(t.Context(), "node-1")); node.GetConnected() || node.GetState() != pb.NodeState_NODE_STATE_RUNNING {
		t.Errorf("the new leader has %v, want a running node that it has not heard yet", node)
	}
}

func TestASubmissionIsStoredWithItsDefaultsAndRecognisedInEitherForm(t *testing.T) {
	c := start(t, 1, nil)
	terse := shell(&pb.ShellJob{})
	terse.Queue = "default"
	full := shell(&pb.ShellJob{Tasks: 1, Resources: &pb.Resources{MemoryMib: 512, Vcores: 1}})
	full.Queue, full.MaxAttempts, full.AttemptWindow = "root.default", 5, durationpb.New(10*time.Minute)
	full.MasterResources = &pb.Resources{MemoryMib: 128}

	first := must(c.admin.Submit(t.Context(), terse, client.WithRequestID("nightly")))
	// Since the first was accepted, a node has come that is too small for it. A repeat is not judged again.
	small := hello()
	small.Info.Capacity.MemoryMib = 256
	must(c.connect(small))
	if again := must(c.admin.Submit(t.Context(), full, client.WithRequestID("nightly"))); again != first {
		t.Errorf("the repeat made %s beside %s", again, first)
	}
	other := proto.CloneOf(full)
	other.Priority = 1
	_, err := c.admin.Submit(t.Context(), other, client.WithRequestID("nightly"))
	refused(t, err, codes.AlreadyExists, string(first))
	_, err = c.admin.Submit(t.Context(), full)
	refused(t, err, codes.InvalidArgument, "no node could ever hold a task of 512MiB")
}

func TestAMastersMistakesCostOnlyThatCall(t *testing.T) {
	c := start(t, 1, nil)
	c.readyNode()
	id, master := c.unmanaged()
	for _, progress := range []float64{-0.1, 1.1, math.NaN()} {
		_, err := master.Heartbeat(t.Context(), &pb.HeartbeatRequest{Progress: &progress})
		refused(t, err, codes.InvalidArgument, "from 0 to 1")
	}
	huge := ask(1)
	huge.Asks[0].Resources.Vcores = 9
	_, err := master.Commit(t.Context(), huge)
	refused(t, err, codes.InvalidArgument, `ask "work": no node could ever hold`)
	_, err = master.Commit(t.Context(), &pb.CommitRequest{Revision: 7})
	refused(t, err, codes.FailedPrecondition, "register again")

	must(master.Heartbeat(t.Context(), &pb.HeartbeatRequest{Progress: new(0.25)}))
	if app := must(c.admin.App(t.Context(), id)); app.GetProgress() != 0.25 {
		t.Errorf("the progress is %v, want 0.25", app.GetProgress())
	}
	finish := &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_FAILED, Diagnostics: strings.Repeat("long ", 400_000)}
	must(master.Finish(t.Context(), finish))
	must(master.Finish(t.Context(), finish))
	_, err = master.Commit(t.Context(), ask(1))
	refused(t, err, codes.Aborted, "has ended")
}

func TestAReplicaSaysWhyItCannotStart(t *testing.T) {
	c := start(t, 1, nil)
	fresh := func(role auth.Role) rm.Config {
		config := c.replicas[0].config
		config.Name, config.DataDir, config.Port = "rm-2", t.TempDir(), daemontest.Ports()
		config.RaftPort, config.GossipPort, config.MetricsPort = config.Port+1, config.Port+2, config.Port+3
		ok(t, c.issue(role, "rm-2").Save(filepath.Join(config.DataDir, "credentials")))
		return config
	}
	renamed, crowded := fresh(auth.RoleRM), fresh(auth.RoleRM)
	renamed.Name, crowded.RaftPort = "rm-3", c.replicas[0].config.RaftPort
	for words, config := range map[string]rm.Config{
		"in use by another process":  c.replicas[0].config,
		"of nm rm-2, not of rm rm-2": fresh(auth.RoleNM),
		"not of rm rm-3":             renamed,
		"cannot serve Raft":          crowded,
		"pass --join":                fresh(auth.RoleRM),
	} {
		if err := rm.Run(t.Context(), config); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got the error %v, want one with %q", err, words)
		}
	}
}

func TestASecondReplicaCannotTakeTheNameOfOneThatRuns(t *testing.T) {
	c := start(t, 3, nil)
	for _, s := range c.replicas {
		name := string(s.config.Name)
		twin := &pb.Replica{Name: name, Id: "0123456789abcdef", MaxVersion: 1, Address: address(1), RaftAddress: address(2)}
		_, err := pb.NewPeerServiceClient(c.dial(auth.RoleRM, name)).JoinCluster(t.Context(), &pb.JoinClusterRequest{Replica: twin})
		refused(t, err, codes.AlreadyExists, "another replica named "+name)
		_, err = pb.NewPeerServiceClient(c.dial(auth.RoleRM, "rm-9")).JoinCluster(t.Context(), &pb.JoinClusterRequest{Replica: twin})
		refused(t, err, codes.PermissionDenied, "certificate of rm-9")
	}
}
