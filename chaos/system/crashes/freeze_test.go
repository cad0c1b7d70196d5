//go:build system

package crashes_test

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// dial returns once the handshake is over, so that a call to a daemon that is frozen later lies in its socket.
func dial(t *testing.T, address string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn := rig.Must(grpc.NewClient("passthrough:///"+address, append(options, grpc.WithNoProxy())...))
	t.Cleanup(func() { conn.Close() })
	conn.Connect()
	rig.Eventually(t, address+" is connected", func() bool { return conn.GetState() == connectivity.Ready })
	return conn
}

func dialAsAdmin(t *testing.T, c *rig.Cluster, replica string) *grpc.ClientConn {
	tls := rig.Must(auth.Load(c.AdminDir())).ClientTLS(auth.RoleRM, replica)
	return dial(t, rig.Must(c.Process(replica)).GRPCAddress, grpc.WithTransportCredentials(credentials.NewTLS(tls)))
}

// A call is a request that has been sent, and whose answer is read later.
type call struct {
	t      *testing.T
	method string
	stream grpc.ClientStream
}

func send(t *testing.T, conn *grpc.ClientConn, method string, request any) call {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	t.Cleanup(cancel)
	stream := rig.Must(conn.NewStream(ctx, &grpc.StreamDesc{}, method))
	rig.OK(t, stream.SendMsg(request))
	return call{t, method, stream}
}

func (c call) failsWith(want codes.Code) {
	c.t.Helper()
	if err := c.stream.RecvMsg(&pb.HeartbeatResponse{}); status.Code(err) != want {
		c.t.Errorf("%s: got %v, want %v", c.method, err, want)
	}
}

func TestAFrozenLeaderGrantsNothingAndKillsNothing(t *testing.T) {
	t.Parallel()
	const timeout = 10 * time.Second
	c := rig.Start(t, rig.With(local.Options{}, local.Replicas, "node-timeout", timeout.String(), "master-timeout", timeout.String()))
	before := c.Job(3, "--vcores=2")
	task := before.AwaitStarts(3)[0]
	master := actAs(t, c, task.App.Attempt(1))
	revision := rig.Must(master.register()).GetRegistration().GetRevision()
	old := c.Leader()
	asAdmin, asMaster := dialAsAdmin(t, c, old), master.dial(old)

	rig.OK(t, c.Signal(old, syscall.SIGSTOP))
	frozen := time.Now()
	// The old leader knows nothing of these containers, and takes their room to be free.
	meanwhile := c.Job(3, "--vcores=6")
	meanwhile.AwaitStarts(3)
	calls := []call{
		send(t, asMaster, pb.MasterService_Commit_FullMethodName, askFor(3, revision+1)),
		send(t, asMaster, pb.MasterService_Finish_FullMethodName, &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_FAILED}),
		send(t, asAdmin, pb.ClientService_KillApplication_FullMethodName, &pb.KillApplicationRequest{ApplicationId: string(task.App)}),
		send(t, asAdmin, pb.ClientService_SignalContainer_FullMethodName, &pb.SignalContainerRequest{ContainerId: string(task.Container), Signal: "KILL"}),
		send(t, asAdmin, pb.ClientService_GetApplication_FullMethodName, &pb.GetApplicationRequest{ApplicationId: string(meanwhile.ID())}),
		send(t, asAdmin, pb.ClientService_SubmitApplication_FullMethodName, &pb.SubmitApplicationRequest{
			Submission: &pb.Submission{Master: &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: []string{"true"}}}},
		}),
	}
	rig.Eventually(t, "every node and master is overdue by the old leader's clock", func() bool { return time.Since(frozen) > timeout+time.Second })

	// With the others frozen in their turn, nobody tells the old leader that it has been replaced.
	others := slices.DeleteFunc(daemons(c, "rm"), func(name string) bool { return name == old })
	each(t, others, func(name string) error { return c.Signal(name, syscall.SIGSTOP) })
	rig.OK(t, c.Signal(old, syscall.SIGCONT))
	for _, call := range calls {
		call.failsWith(codes.Unavailable)
	}
	each(t, others, func(name string) error { return c.Signal(name, syscall.SIGCONT) })

	c.Revive()
	for _, job := range []*rig.Job{before, meanwhile} {
		job.SucceedsOnce()
		wantAttempts(t, c, job.ID(), 1)
		if granted := rig.Must(c.Admin.Containers(t.Context(), job.ID(), true)); len(granted) != 4 {
			t.Errorf("a master and three tasks were granted %v", granted)
		}
	}
	if apps := rig.Must(c.Admin.Apps(t.Context(), true)); len(apps) != 2 {
		t.Errorf("the applications are %v", apps)
	}
	awaitIdle(t, c)
}

// The master's node is frozen with it. Otherwise the node would kill it before it could wake.
func TestAFrozenMasterWakesAfterItsSuccessorAndExits(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(local.Options{}, local.Replicas, "master-timeout", "5s", "node-timeout", "10m"))
	job := c.Job(4, wholeNode)
	tasks := job.AwaitStarts(3)
	old := job.Master()
	number := ids.Attempt(old.GetId()).Number()
	pid, _ := masterPIDs(c, old)
	rig.OK(t, c.Signal(old.GetNode(), syscall.SIGSTOP))
	rig.OK(t, syscall.Kill(pid, syscall.SIGSTOP))
	// This leaves an ending and a grant in the old master's socket, which it will want to act on.
	job.Release(tasks[slices.IndexFunc(tasks, func(task rig.TaskStart) bool { return task.Node != old.GetNode() })].Task, 0)

	awaitAttempt(t, c, job.ID(), number+1)
	job.AwaitStarts(4)
	rig.OK(t, syscall.Kill(pid, syscall.SIGCONT))
	awaitEnd(t, pid)
	if log := contentOf(filepath.Join(c.DataDir(old.GetNode()), "containers", old.GetContainerId(), "stderr")); !strings.Contains(log, "attempt is over") {
		t.Errorf("the old master's log does not say why it left:\n%s", log)
	}
	rig.OK(t, c.Signal(old.GetNode(), syscall.SIGCONT))
	job.SucceedsOnce()
	job.Exits(0, "the master is restarted", "sent no heartbeat for 5s")
	awaitIdle(t, c)
}

func TestAReplacedMasterIsRefusedEverywhere(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, patient(local.Options{Nodes: 2}))
	app := submitPuppet(t, c)
	old := actAs(t, c, app.Attempt(1))
	rig.Must(old.register())
	// It runs a task on the node that it does not run on itself, and holds an unstarted container there.
	away := slices.DeleteFunc(daemons(c, "node"), func(name string) bool { return name == old.env[pb.EnvNode] })[0]
	rig.Must(old.Commit(t.Context(), askFor(2, 1)))
	granted := old.awaitGrants(2)
	running, unstarted, node := granted[0].GetId(), granted[1].GetId(), old.dial(away)
	sleep := &pb.Command{Argv: []string{"sleep", "600"}}
	rig.Must(pb.NewContainerServiceClient(node).StartContainer(t.Context(), &pb.StartContainerRequest{ContainerId: running, Command: sleep}))
	pid, _ := c.PIDs(away, ids.Container(running))
	destroy := func() []call {
		return []call{
			send(t, node, pb.ContainerService_StopContainer_FullMethodName, &pb.StopContainerRequest{ContainerId: running}),
			send(t, node, pb.ContainerService_DeliverSignal_FullMethodName, &pb.DeliverSignalRequest{ContainerId: running, Signal: "KILL"}),
		}
	}

	// The node sleeps through the change of masters, and wakes to the old one's calls.
	rig.OK(t, c.Signal(away, syscall.SIGSTOP))
	rig.Eventually(t, "the node is missed", func() bool { return !rig.Must(c.Admin.Node(t.Context(), ids.Node(away))).GetConnected() })
	kill(t, old.pid)
	successor := actAs(t, c, app.Attempt(2))
	rig.Must(successor.register())
	early := destroy()
	rig.OK(t, c.Signal(away, syscall.SIGCONT))
	for _, call := range early {
		call.failsWith(codes.Aborted)
	}

	rig.OK(t, c.Start(t.Context(), away))
	leader := old.dial(c.Leader())
	for _, call := range append(destroy(),
		send(t, node, pb.ContainerService_StartContainer_FullMethodName, &pb.StartContainerRequest{ContainerId: unstarted, Command: sleep}),
		send(t, leader, pb.MasterService_Register_FullMethodName, &pb.RegisterRequest{}),
		send(t, leader, pb.MasterService_WatchEvents_FullMethodName, &pb.WatchEventsRequest{}),
		send(t, leader, pb.MasterService_Converse_FullMethodName, &pb.ConverseRequest{Message: &pb.ConverseRequest_Watch{Watch: &pb.WatchEventsRequest{}}}),
		send(t, leader, pb.MasterService_Heartbeat_FullMethodName, &pb.HeartbeatRequest{}),
		send(t, leader, pb.MasterService_Commit_FullMethodName, askFor(3, 2)),
		send(t, leader, pb.MasterService_Commit_FullMethodName, &pb.CommitRequest{RequestId: rand.Text(), Revision: 2, Release: []string{running}}),
		send(t, leader, pb.MasterService_Finish_FullMethodName, &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_FAILED}),
		send(t, leader, pb.ClientService_ResizeContainer_FullMethodName, &pb.ResizeContainerRequest{ContainerId: running, Resources: &pb.Resources{MemoryMib: 64}}),
	) {
		call.failsWith(codes.Aborted)
	}

	inherited := rig.Must(successor.register())
	held := inherited.GetContainers()
	if !alive(pid) || inherited.GetRegistration().GetRevision() != 1 || len(held) != 2 || held[0].GetStopCause() != 0 || held[1].GetState() != pb.ContainerState_CONTAINER_STATE_ALLOCATED {
		t.Errorf("the task is alive: %v; the successor has %v", alive(pid), inherited)
	}
	// What was refused to the one is open to the other.
	rig.Must(pb.NewContainerServiceClient(successor.dial(away)).StopContainer(t.Context(), &pb.StopContainerRequest{ContainerId: running}))
	awaitEnd(t, pid)
	successor.succeed()
	awaitIdle(t, c)
}
