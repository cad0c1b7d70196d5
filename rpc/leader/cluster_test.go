package leader_test

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const deadline = 30 * time.Second

// A cluster is three replicas with real gRPC and TLS, whose elections the test decides.
type cluster struct {
	t         *testing.T
	authority *auth.Authority
	replicas  []*replica

	quietFollowers atomic.Bool // their redirects are off
	takingOver     atomic.Bool // the leader names itself and refuses calls
}

type replica struct {
	plyardv1.UnimplementedClusterServiceServer
	plyardv1.UnimplementedClientServiceServer

	cluster *cluster
	address string
	creds   *auth.Credentials
	server  *grpc.Server
	port    net.Listener
	release chan struct{} // lets one call for the node "slow" return

	view          atomic.Pointer[view]
	asked, served atomic.Int64

	frozen sync.RWMutex // held while no byte moves
	thaw   func()       // undoes the latest freeze
}

type view struct {
	leader *replica
	term   uint64
}

// newCluster returns a cluster whose first replica leads.
func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, authority: must(auth.NewAuthority(time.Now().Add(-72 * time.Hour)))}
	for range 3 {
		r := &replica{cluster: c, address: "127.0.0.1:0", creds: c.issue(auth.RoleRM), release: make(chan struct{})}
		r.view.Store(&view{})
		r.start()
		c.replicas = append(c.replicas, r)
	}
	c.elect(c.replicas[0], 1, c.replicas...)
	return c
}

func (c *cluster) issue(role auth.Role) *auth.Credentials {
	return must(c.authority.Issue(auth.Identity{Role: role, Name: "test"}, time.Now(), time.Hour))
}

func (c *cluster) elect(leader *replica, term uint64, knownTo ...*replica) {
	for _, r := range knownTo {
		r.view.Store(&view{leader, term})
	}
}

func (c *cluster) addresses() []string { return addressesOf(c.replicas...) }

func addressesOf(replicas ...*replica) (addresses []string) {
	for _, r := range replicas {
		addresses = append(addresses, r.address)
	}
	return addresses
}

func (c *cluster) dial(config leader.Config) *leader.Conn {
	if config.TLS == nil {
		config.TLS = c.issue(auth.RoleUser).ClientTLS(auth.RoleRM, "")
	}
	conn := leader.Dial(config)
	c.t.Cleanup(func() { conn.Close() })
	return conn
}

func (r *replica) start() {
	listener := must(net.Listen("tcp", r.address))
	if r.server == nil {
		r.address = listener.Addr().String()
	}
	callers := []auth.Role{auth.RoleUser, auth.RoleMaster}
	guard := auth.NewGuard(auth.Policy{
		plyardv1.ClusterService_FindLeader_FullMethodName: callers,
		plyardv1.ClientService_GetNode_FullMethodName:     callers,
	}, r.creds)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(r.creds.ServerTLS())), grpc.UnaryInterceptor(guard.Unary))
	plyardv1.RegisterClusterServiceServer(server, r)
	plyardv1.RegisterClientServiceServer(server, r)
	r.server, r.port = server, listener
	go func() { _ = server.Serve(freezableListener{listener, &r.frozen}) }()
	r.cluster.t.Cleanup(server.Stop)
}

// kill closes the port itself: Stop does so only once Serve has begun.
func (r *replica) kill() {
	r.port.Close()
	r.server.Stop()
}

// freeze is SIGSTOP: the kernel goes on accepting connections, and nothing is answered or closed.
func (r *replica) freeze() {
	r.frozen.Lock()
	r.thaw = sync.OnceFunc(r.frozen.Unlock)
	r.cluster.t.Cleanup(r.thaw)
}

type freezableListener struct {
	net.Listener
	frozen *sync.RWMutex
}

func (l freezableListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return freezableConn{conn, l.frozen}, err
}

type freezableConn struct {
	net.Conn
	frozen *sync.RWMutex
}

func (c freezableConn) Write(p []byte) (int, error) {
	c.frozen.RLock()
	defer c.frozen.RUnlock()
	return c.Conn.Write(p)
}

func (r *replica) FindLeader(context.Context, *plyardv1.FindLeaderRequest) (*plyardv1.FindLeaderResponse, error) {
	r.asked.Add(1)
	v := r.view.Load()
	reply := &plyardv1.FindLeaderResponse{Leadership: &plyardv1.Leadership{Epoch: 1, Term: v.term}}
	if v.leader != r && r.cluster.quietFollowers.Load() {
		return reply, nil
	}
	if v.leader != nil {
		reply.LeaderAddress = v.leader.address
	}
	for _, address := range r.cluster.addresses() {
		reply.Replicas = append(reply.Replicas, &plyardv1.Replica{Address: address})
	}
	return reply, nil
}

func (r *replica) admit(ctx context.Context) error {
	r.served.Add(1)
	switch {
	case r.view.Load().leader != r:
		return status.Error(codes.Unavailable, "this replica does not lead")
	case r.cluster.takingOver.Load():
		return status.Error(codes.Unavailable, "still taking over")
	}
	return grpc.SetHeader(ctx, metadata.MD{plyardv1.MetadataReplicas: r.cluster.addresses()})
}

func (r *replica) node() *plyardv1.Node {
	return &plyardv1.Node{Info: &plyardv1.NodeInfo{Address: r.address}}
}

// GetNode answers with the replica's own address.
func (r *replica) GetNode(ctx context.Context, request *plyardv1.GetNodeRequest) (*plyardv1.GetNodeResponse, error) {
	if err := r.admit(ctx); err != nil {
		return nil, err
	}
	switch request.GetName() {
	case "unknown":
		return nil, status.Error(codes.NotFound, "no such node")
	case "slow":
		select {
		case <-r.release:
		case <-ctx.Done():
		}
	}
	return &plyardv1.GetNodeResponse{Node: r.node()}, nil
}

// ListNodes sends the replica's own address once, again at each release, and never ends.
func (r *replica) ListNodes(_ *plyardv1.ListNodesRequest, stream plyardv1.ClientService_ListNodesServer) error {
	err := r.admit(stream.Context())
	for err == nil {
		err = stream.Send(&plyardv1.ListNodesResponse{Nodes: []*plyardv1.Node{r.node()}})
		select {
		case <-r.release:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
	return err
}

type outcome struct {
	servedBy string
	err      error
}

// call starts a unary call.
func call(t *testing.T, cc grpc.ClientConnInterface, name string) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		reply, err := plyardv1.NewClientServiceClient(cc).GetNode(t.Context(), &plyardv1.GetNodeRequest{Name: name})
		done <- outcome{reply.GetNode().GetInfo().GetAddress(), err}
	}()
	return done
}

// listen keeps a stream open through failovers, and reports each message and the final error.
func listen(t *testing.T, conn *leader.Conn) <-chan outcome {
	heard := make(chan outcome, 100)
	go func() {
		heard <- outcome{err: conn.Do(t.Context(), func(ctx context.Context, cc grpc.ClientConnInterface) error {
			stream, err := plyardv1.NewClientServiceClient(cc).ListNodes(ctx, &plyardv1.ListNodesRequest{})
			for err == nil {
				var reply *plyardv1.ListNodesResponse
				if reply, err = stream.Recv(); err == nil {
					heard <- outcome{servedBy: reply.GetNodes()[0].GetInfo().GetAddress()}
				}
			}
			return err
		})}
	}()
	return heard
}

func next[T any](t *testing.T, ch <-chan T) T {
	t.Helper()
	select {
	case value := <-ch:
		return value
	case <-time.After(deadline):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

func wantServed(t *testing.T, ch <-chan outcome, by *replica) {
	t.Helper()
	if got := next(t, ch); got.err != nil || got.servedBy != by.address {
		t.Fatalf("served by %q with error %v, want %s", got.servedBy, got.err, by.address)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(time.Millisecond) {
		if time.Since(start) > deadline {
			t.Fatalf("never saw that %s", what)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
