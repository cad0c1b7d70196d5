package cli

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	scriptedApp       = "application_1_0001"
	scriptedContainer = "container_1_0001_01_000002"
)

// A scriptedLeader is one replica, with real gRPC and TLS, that tells of one application and its one task.
type scriptedLeader struct {
	pb.UnimplementedClusterServiceServer
	pb.UnimplementedClientServiceServer
	pb.UnimplementedFileServiceServer

	app      *pb.Application
	logs     map[pb.LogStream]string
	onWatch  func()     // if set, the application never ends
	refusals chan error // Each answers one submission.

	address, config string
	server          *grpc.Server
	submitted       atomic.Pointer[pb.SubmitApplicationRequest]
	killed          atomic.Pointer[pb.KillApplicationRequest]
}

func (l *scriptedLeader) start(t *testing.T) *scriptedLeader {
	t.Helper()
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	authority, err := auth.NewAuthority(time.Now())
	check(err)
	issue := func(role auth.Role) *auth.Credentials {
		creds, err := authority.Issue(auth.Identity{Role: role, Name: "test"}, time.Now(), time.Hour)
		check(err)
		return creds
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	l.address, l.config = listener.Addr().String(), filepath.Join(t.TempDir(), "client.yaml")
	check(client.NewConfig([]string{l.address}, issue(auth.RoleAdmin)).Save(l.config))

	l.server = grpc.NewServer(grpc.Creds(credentials.NewTLS(issue(auth.RoleRM).ServerTLS())))
	pb.RegisterClusterServiceServer(l.server, l)
	pb.RegisterClientServiceServer(l.server, l)
	pb.RegisterFileServiceServer(l.server, l)
	go func() { _ = l.server.Serve(listener) }()
	t.Cleanup(l.server.Stop)
	return l
}

// An exchange is what a user sees of one command.
type exchange struct {
	Status         int
	Stdout, Stderr string
}

// converse runs a command line with the given client configuration.
func converse(t *testing.T, config string, args ...string) exchange {
	t.Setenv("PLYARD_CONFIG", config)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	root := newRoot()
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := execute(ctx, root, args)
	// A loaded machine may be this slow to connect.
	return exchange{status, stdout.String(), strings.ReplaceAll(stderr.String(), "plyard: waiting for a leader\n", "")}
}

func (l *scriptedLeader) task() *pb.Container {
	return &pb.Container{
		Id: scriptedContainer, Node: "node-1", Task: "0", State: pb.ContainerState_CONTAINER_STATE_RUNNING,
		Resources: &pb.Resources{MemoryMib: 512, Vcores: 1},
	}
}

func (l *scriptedLeader) FindLeader(context.Context, *pb.FindLeaderRequest) (*pb.FindLeaderResponse, error) {
	return &pb.FindLeaderResponse{LeaderAddress: l.address, Leadership: &pb.Leadership{Epoch: 1, Term: 2}}, nil
}

func (l *scriptedLeader) GetReplicaStatus(context.Context, *pb.GetReplicaStatusRequest) (*pb.GetReplicaStatusResponse, error) {
	return &pb.GetReplicaStatusResponse{
		Name: "rm-1", Leading: true, Leader: "rm-1", Leadership: &pb.Leadership{Epoch: 1, Term: 2}, AppliedIndex: 9,
		Replicas: []*pb.Replica{{Name: "rm-1", Address: l.address}}, Voters: []string{"rm-1"},
	}, nil
}

func (l *scriptedLeader) SubmitApplication(_ context.Context, r *pb.SubmitApplicationRequest) (*pb.SubmitApplicationResponse, error) {
	if len(l.refusals) > 0 {
		return nil, <-l.refusals
	}
	l.submitted.Store(r)
	return &pb.SubmitApplicationResponse{ApplicationId: scriptedApp}, nil
}

func (l *scriptedLeader) GetApplication(context.Context, *pb.GetApplicationRequest) (*pb.GetApplicationResponse, error) {
	return &pb.GetApplicationResponse{Application: l.app}, nil
}

func (l *scriptedLeader) ListApplications(_ *pb.ListApplicationsRequest, stream pb.ClientService_ListApplicationsServer) error {
	return stream.Send(&pb.ListApplicationsResponse{Applications: []*pb.Application{l.app}})
}

func (l *scriptedLeader) WatchApplication(_ *pb.WatchApplicationRequest, stream pb.ClientService_WatchApplicationServer) error {
	if l.onWatch != nil {
		l.onWatch()
		<-stream.Context().Done()
		return stream.Context().Err()
	}
	return stream.Send(&pb.WatchApplicationResponse{Application: l.app, Containers: []*pb.Container{l.task()}})
}

func (l *scriptedLeader) KillApplication(_ context.Context, r *pb.KillApplicationRequest) (*pb.KillApplicationResponse, error) {
	l.killed.Store(r)
	return &pb.KillApplicationResponse{Application: &pb.Application{Id: scriptedApp, State: pb.ApplicationState_APPLICATION_STATE_KILLED}}, nil
}

func (l *scriptedLeader) ListContainers(_ *pb.ListContainersRequest, stream pb.ClientService_ListContainersServer) error {
	return stream.Send(&pb.ListContainersResponse{Containers: []*pb.Container{l.task()}})
}

func (l *scriptedLeader) ListNodes(_ *pb.ListNodesRequest, stream pb.ClientService_ListNodesServer) error {
	node := &pb.Node{Info: &pb.NodeInfo{Name: "node-1", Rack: "/a"}, State: pb.NodeState_NODE_STATE_RUNNING}
	return stream.Send(&pb.ListNodesResponse{Nodes: []*pb.Node{node}})
}

func (l *scriptedLeader) ReadLog(r *pb.ReadLogRequest, stream pb.FileService_ReadLogServer) error {
	return stream.Send(&pb.ReadLogResponse{Chunk: &pb.LogChunk{Data: []byte(l.logs[r.GetCursor().GetStream()])}})
}
