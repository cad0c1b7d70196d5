package client_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	deadline = 30 * time.Second
	appID    = ids.App("application_1_0001")
	noLeader = -1

	stdout = plyardv1.LogStream_LOG_STREAM_STDOUT
	stderr = plyardv1.LogStream_LOG_STREAM_STDERR
)

// A cluster is three replicas with real gRPC and TLS that share one state, with one application.
type cluster struct {
	t         *testing.T
	authority *auth.Authority
	replicas  []*replica

	mu         sync.Mutex
	changed    chan struct{}
	leader     int
	term       uint64
	state      plyardv1.ApplicationState
	containers []*plyardv1.Container // each is replaced, never changed
	logs       map[logKey]*storedLog
	blobs      map[string][]byte
	requests   []string       // the request id of every mutation that arrived
	calls      map[string]int // by method
	open, peak int            // streams of ReadLog
	// A failover follows each of the next so many messages, whether sent or received, or comes in
	// place of a unary call's answer.
	failovers int
}

type replica struct {
	plyardv1.UnimplementedClusterServiceServer
	plyardv1.UnimplementedClientServiceServer
	plyardv1.UnimplementedFileServiceServer
	plyardv1.UnimplementedAdminServiceServer
	*cluster
	index   int
	address string
	server  *grpc.Server
}

var errDeposed = status.Error(codes.Unavailable, "this replica does not lead")

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		t: t, authority: must(auth.NewAuthority(time.Now())), term: 1, state: plyardv1.ApplicationState_APPLICATION_STATE_RUNNING,
		changed: make(chan struct{}), logs: map[logKey]*storedLog{}, blobs: map[string][]byte{}, calls: map[string]int{},
	}
	for i := range 3 {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		r := &replica{cluster: c, index: i, address: listener.Addr().String()}
		r.server = grpc.NewServer(grpc.Creds(credentials.NewTLS(c.issue(auth.RoleRM).ServerTLS())),
			grpc.UnaryInterceptor(r.unary), grpc.StreamInterceptor(r.stream))
		plyardv1.RegisterClusterServiceServer(r.server, r)
		plyardv1.RegisterClientServiceServer(r.server, r)
		plyardv1.RegisterFileServiceServer(r.server, r)
		plyardv1.RegisterAdminServiceServer(r.server, r)
		c.update(func() { c.replicas = append(c.replicas, r) })
		go func() { _ = r.server.Serve(listener) }()
		t.Cleanup(r.server.Stop)
	}
	return c
}

func (c *cluster) issue(role auth.Role) *auth.Credentials {
	return must(c.authority.Issue(auth.Identity{Role: role, Name: "test"}, time.Now(), time.Hour))
}

// config names only the last replica.
func (c *cluster) config() *client.Config {
	return client.NewConfig([]string{c.replicas[2].address}, c.issue(auth.RoleAdmin))
}

func (c *cluster) client(opts ...client.Option) *client.Client {
	cl := must(client.New(c.config(), opts...))
	c.t.Cleanup(func() { cl.Close() })
	return cl
}

func (c *cluster) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

func get[T any](c *cluster, read func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return read()
}

func (c *cluster) callsOf(method string) int { return get(c, func() int { return c.calls[method] }) }

func (c *cluster) elect(leader int) { c.update(func() { c.leader, c.term = leader, c.term+1 }) }

func (c *cluster) failOver(times int) { c.update(func() { c.failovers = times }) }

func (c *cluster) finish() {
	c.update(func() { c.state = plyardv1.ApplicationState_APPLICATION_STATE_FINISHED })
}

// admit counts a call, and refuses it unless r leads.
func (r *replica) admit(method string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.leader != r.index && !strings.Contains(method, "ClusterService") {
		return errDeposed
	}
	r.calls[method[strings.LastIndex(method, "/")+1:]]++
	return nil
}

func (r *replica) maybeFailOver() error {
	if !get(r.cluster, func() bool { r.failovers--; return r.failovers >= 0 }) {
		return nil
	}
	r.elect((r.index + 1) % len(r.replicas))
	return errDeposed
}

func (r *replica) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if err := r.admit(info.FullMethod); err != nil {
		return nil, err
	}
	if mutation, ok := request.(interface{ GetRequestId() string }); ok {
		r.update(func() { r.requests = append(r.requests, mutation.GetRequestId()) })
	}
	reply, err := handler(ctx, request)
	if err == nil && !strings.Contains(info.FullMethod, "ClusterService") {
		err = r.maybeFailOver()
	}
	return reply, err
}

func (r *replica) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if err := r.admit(info.FullMethod); err != nil {
		return err
	}
	return handler(server, failingStream{stream, r})
}

type failingStream struct {
	grpc.ServerStream
	replica *replica
}

func (s failingStream) SendMsg(message any) error {
	if err := s.ServerStream.SendMsg(message); err != nil {
		return err
	}
	return s.replica.maybeFailOver()
}

// follow runs look, with the state locked, now and after each change. It runs what look returns,
// until that says it is done.
func (r *replica) follow(ctx context.Context, look func() func() (done bool, err error)) error {
	for {
		r.mu.Lock()
		act, changed, leads := look(), r.changed, r.leader == r.index
		r.mu.Unlock()
		if !leads {
			return errDeposed
		}
		if done, err := act(); done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (r *replica) name() string { return fmt.Sprint("rm-", r.index+1) }

func (r *replica) GetReplicaStatus(context.Context, *plyardv1.GetReplicaStatusRequest) (*plyardv1.GetReplicaStatusResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := &plyardv1.GetReplicaStatusResponse{Name: r.name(), Leading: r.leader == r.index, Leadership: &plyardv1.Leadership{Epoch: 1, Term: r.term}}
	if r.leader != noLeader {
		reply.Leader = r.replicas[r.leader].name()
	}
	for _, member := range r.replicas {
		reply.Replicas = append(reply.Replicas, &plyardv1.Replica{Name: member.name(), Address: member.address})
		reply.Voters = append(reply.Voters, member.name())
	}
	return reply, nil
}

func (r *replica) FindLeader(ctx context.Context, _ *plyardv1.FindLeaderRequest) (*plyardv1.FindLeaderResponse, error) {
	report := must(r.GetReplicaStatus(ctx, nil))
	reply := &plyardv1.FindLeaderResponse{Leadership: report.GetLeadership(), Replicas: report.GetReplicas()}
	if i := slices.Index(report.GetVoters(), report.GetLeader()); i >= 0 {
		reply.LeaderAddress = report.GetReplicas()[i].GetAddress()
	}
	return reply, nil
}

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func wantError(t *testing.T, err error, code codes.Code, part string) {
	t.Helper()
	if err == nil || status.Code(err) != code || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "rpc error") {
		t.Errorf("got %v (%s), want a plain message with %q (%s)", err, status.Code(err), part, code)
	}
}

func background(call func() error) (wait func(*testing.T)) {
	done := make(chan error, 1)
	go func() { done <- call() }()
	return func(t *testing.T) {
		t.Helper()
		select {
		case err := <-done:
			if err != nil {
				t.Fatal(err)
			}
		case <-time.After(deadline):
			t.Fatal("the call does not return")
		}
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
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
