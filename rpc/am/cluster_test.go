package am_test

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A cluster serves the model over gRPC with real TLS and tokens, as one replica and one node.
type cluster struct {
	pb.UnimplementedMasterServiceServer
	pb.UnimplementedClusterServiceServer
	pb.UnimplementedClientServiceServer
	pb.UnimplementedContainerServiceServer

	authority *auth.Authority
	ca        []byte
	rm, nm    *grpc.Server

	mu sync.Mutex
	*model
	rmAddress     string
	term          uint64
	masterAddress string
	progress      float64
	starts        int
	calls         []string // signals and resizes
	autoExit      bool     // tasks succeed as soon as they start
	lostReplies   int      // so many commits take effect and then fail with UNAVAILABLE
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCluster() *cluster {
	c := &cluster{model: newModel(), authority: must(auth.NewAuthority(time.Now()))}
	c.startRM()
	c.startNM()
	return c
}

func (c *cluster) stop() {
	c.rm.Stop()
	c.nm.Stop()
}

func (c *cluster) serve(role auth.Role, name string) (*grpc.Server, string) {
	own := must(c.authority.Issue(auth.Identity{Role: role, Name: name}, time.Now(), time.Hour))
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(own.ServerTLS())), grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(auth.NewGuard(policy(), own).Unary), grpc.StreamInterceptor(auth.NewGuard(policy(), own).Stream))
	pb.RegisterMasterServiceServer(server, c)
	pb.RegisterClusterServiceServer(server, c)
	pb.RegisterClientServiceServer(server, c)
	pb.RegisterContainerServiceServer(server, c)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	c.ca = own.CAPEM()
	return server, listener.Addr().String()
}

func policy() auth.Policy {
	p := auth.Policy{pb.ContainerService_FindMaster_FullMethodName: {auth.RoleTask}}
	for _, method := range strings.Fields(`MasterService/Register MasterService/Converse
		MasterService/Heartbeat MasterService/Finish ClusterService/FindLeader ClientService/ResizeContainer
		ContainerService/StartContainer ContainerService/DeliverSignal ContainerService/FindReplicas`) {
		p["/plyard.v1."+method] = []auth.Role{auth.RoleMaster}
	}
	return p
}

// startRM and startNM take a new address each time.
func (c *cluster) startRM() {
	c.with(func() {
		c.term++
		c.rm, c.rmAddress = c.serve(auth.RoleRM, "rm-1")
	})
}

func (c *cluster) startNM() {
	c.with(func() { c.nm, c.addresses["node-1"] = c.serve(auth.RoleNM, "node-1") })
}

func (c *cluster) with(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *cluster) config() (config am.Config) {
	c.with(func() {
		config = am.Config{
			Replicas: []string{c.rmAddress}, NodeManager: c.addresses["node-1"],
			CACert: c.ca, Token: c.authority.Token(auth.RoleMaster, 1, c.attempt()),
		}
	})
	return config
}

// asMaster runs f if the caller's attempt is the live one.
func (c *cluster) asMaster(ctx context.Context, f func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if auth.Caller(ctx).Attempt != c.attempt() || c.outcome != nil {
		return status.Error(codes.Aborted, "the attempt has ended")
	}
	f()
	return nil
}

func (c *cluster) FindLeader(context.Context, *pb.FindLeaderRequest) (r *pb.FindLeaderResponse, _ error) {
	c.with(func() {
		r = &pb.FindLeaderResponse{LeaderAddress: c.rmAddress, Leadership: &pb.Leadership{Epoch: 1, Term: c.term}}
	})
	return r, nil
}

func (c *cluster) FindReplicas(context.Context, *pb.FindReplicasRequest) (*pb.FindReplicasResponse, error) {
	return &pb.FindReplicasResponse{Addresses: c.config().Replicas}, nil
}

func (c *cluster) FindMaster(context.Context, *pb.FindMasterRequest) (r *pb.FindMasterResponse, _ error) {
	c.with(func() {
		r = &pb.FindMasterResponse{Address: c.masterAddress}
		c.calls = append(c.calls, "find")
	})
	return r, nil
}

func (c *cluster) Register(r *pb.RegisterRequest, stream grpc.ServerStreamingServer[pb.RegisterResponse]) error {
	var rest *pb.RegisterResponse
	if err := c.asMaster(stream.Context(), func() { rest, c.masterAddress = c.register(), r.Address }); err != nil {
		return err
	}
	if err := stream.Send(&pb.RegisterResponse{Registration: rest.Registration}); err != nil {
		return err
	}
	rest.Registration = nil
	return stream.Send(rest)
}

func (c *cluster) Converse(stream pb.MasterService_ConverseServer) error {
	ctx, requests := stream.Context(), make(chan *pb.ConverseRequest, 2) // a watch and one commit
	go func() {
		for r, err := stream.Recv(); err == nil; r, err = stream.Recv() {
			requests <- r
		}
		close(requests)
	}()
	for after := (<-requests).GetWatch().GetAfter(); ctx.Err() == nil; {
		news := &pb.ConverseResponse{}
		select {
		case r := <-requests:
			if r == nil {
				return nil
			}
			if err := c.takeCommit(ctx, r.GetCommit()); err != nil {
				return err
			}
			news.Committed = r.GetCommit().GetRevision()
		case <-time.After(time.Millisecond):
		}
		if err := c.asMaster(ctx, func() { news.Events = c.eventsAfter(after) }); err != nil {
			return err
		}
		if after += uint64(len(news.Events)); len(news.Events) > 0 || news.Committed > 0 {
			if err := stream.Send(news); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) takeCommit(ctx context.Context, r *pb.CommitRequest) (err error) {
	over := c.asMaster(ctx, func() {
		if err = c.commit(r); err == nil && c.lostReplies > 0 {
			c.lostReplies--
			err = status.Error(codes.Unavailable, "leadership lost")
		}
		for c.autoExit && c.grant("node-1") != nil {
			continue
		}
	})
	return cmp.Or(over, err)
}

func (c *cluster) Heartbeat(ctx context.Context, r *pb.HeartbeatRequest) (*pb.HeartbeatResponse, error) {
	return &pb.HeartbeatResponse{Headroom: &pb.Resources{MemoryMib: 768}}, c.asMaster(ctx, func() { c.progress = r.GetProgress() })
}

func (c *cluster) Finish(ctx context.Context, r *pb.FinishRequest) (*pb.FinishResponse, error) {
	err := c.asMaster(ctx, func() { c.outcome = r })
	// The stream of events gets to fail with ABORTED before this reply.
	time.Sleep(10 * time.Millisecond)
	return &pb.FinishResponse{}, err
}

func (c *cluster) StartContainer(ctx context.Context, r *pb.StartContainerRequest) (_ *pb.StartContainerResponse, err error) {
	over := c.asMaster(ctx, func() {
		c.starts++
		if err = c.start(r); err == nil && c.autoExit {
			c.end(c.container(r.ContainerId), exit(0))
		}
	})
	return &pb.StartContainerResponse{}, cmp.Or(over, err)
}

func (c *cluster) DeliverSignal(ctx context.Context, r *pb.DeliverSignalRequest) (*pb.DeliverSignalResponse, error) {
	return &pb.DeliverSignalResponse{}, c.asMaster(ctx, func() { c.calls = append(c.calls, r.Signal) })
}

func (c *cluster) ResizeContainer(ctx context.Context, r *pb.ResizeContainerRequest) (*pb.ResizeContainerResponse, error) {
	return &pb.ResizeContainerResponse{}, c.asMaster(ctx, func() { c.calls = append(c.calls, fmt.Sprint(r.Resources.MemoryMib, "MiB")) })
}
