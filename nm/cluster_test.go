package nm

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	epoch    = 1700000000
	patience = time.Minute
)

var app = ids.NewApp(epoch, 1)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A cluster stands in for the ResourceManager of one node: a state that outlives its leaders.
type cluster struct {
	pb.UnimplementedClusterServiceServer
	pb.UnimplementedNodeServiceServer
	pb.UnimplementedFileServiceServer
	t         *testing.T
	authority *auth.Authority
	server    *grpc.Server

	mu          sync.Mutex
	address     string
	term, index uint64
	live        ids.Attempt
	grants      map[ids.Container]*pb.Grant
	reports     map[ids.Container]*pb.ContainerReport // The latest of each.
	files       map[string][]byte
	hellos      []*pb.Hello
	heartbeats  []*pb.NodeHeartbeat
	downloads   []int64 // The offset of each.
	refusals    int

	pace           *durationpb.Duration
	refuseNode     error
	silent         bool // The stream of the next hello says nothing.
	storeFull      bool
	keepEnded      bool // Endings are not committed.
	stallDownloads bool // After half of the file.
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		t: t, authority: must(auth.NewAuthority(time.Now())), address: freeAddress(), live: app.Attempt(1),
		grants: map[ids.Container]*pb.Grant{}, reports: map[ids.Container]*pb.ContainerReport{}, files: map[string][]byte{},
	}
	c.elect(1)
	t.Cleanup(c.crash)
	return c
}

func (c *cluster) issue(role auth.Role, name string) *auth.Credentials {
	return must(c.authority.Issue(auth.Identity{Role: role, Name: name}, time.Now(), time.Hour))
}

// elect replaces the leader with one of the given term.
func (c *cluster) elect(term uint64) {
	c.crash()
	c.with(func() { c.term = term })
	creds := c.issue(auth.RoleRM, "rm-1")
	guard := auth.NewGuard(auth.Methods(), creds)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(creds.ServerTLS())), grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(guard.Unary), grpc.StreamInterceptor(guard.Stream))
	pb.RegisterClusterServiceServer(server, c)
	pb.RegisterNodeServiceServer(server, c)
	pb.RegisterFileServiceServer(server, c)
	var listener net.Listener
	eventually(c.t, "no forked child has a copy of the last leader's port", func() bool {
		var err error
		listener, err = net.Listen("tcp", c.address)
		return err == nil
	})
	go func() { _ = server.Serve(listener) }()
	c.server = server
}

func (c *cluster) crash() {
	if c.server != nil {
		c.server.Stop()
	}
}

func (c *cluster) with(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

func (c *cluster) until(what string, holds func() bool) {
	c.t.Helper()
	eventually(c.t, what, func() (held bool) {
		c.with(func() { held = holds() })
		return held
	})
}

func (c *cluster) grant(changes ...func(*pb.Grant)) (id ids.Container) {
	c.with(func() {
		c.index++
		id = app.Attempt(1).Container(c.index)
		grant := &pb.Grant{ContainerId: string(id), Index: c.index, AttemptId: string(c.live), Token: "token", Resources: &pb.Resources{MemoryMib: 256}}
		for _, change := range changes {
			change(grant)
		}
		c.grants[id] = grant
	})
	return id
}

func (c *cluster) change(id ids.Container, change func(*pb.Grant)) {
	c.with(func() {
		c.grants[id] = proto.CloneOf(c.grants[id])
		change(c.grants[id])
	})
}

// stage returns a change that gives a grant a file.
func (c *cluster) stage(file *pb.File, content []byte) func(*pb.Grant) {
	sum := sha256.Sum256(content)
	file.Digest, file.SizeBytes = string(ids.NewDigest(sum[:])), int64(len(content))
	c.with(func() { c.files[file.GetDigest()] = content })
	return func(g *pb.Grant) { g.Files = append(g.Files, file) }
}

func (c *cluster) stored(file *pb.StoredFile) (content string) {
	c.with(func() { content = string(c.files[file.GetDigest()]) })
	return content
}

func (c *cluster) report(id ids.Container, what string, holds func(*pb.ContainerReport) bool) (r *pb.ContainerReport) {
	c.t.Helper()
	c.until(string(id)+" "+what, func() bool {
		r = c.reports[id]
		return holds(r)
	})
	return r
}

// ended waits for a container's ending, and checks how its description begins.
func (c *cluster) ended(id ids.Container, want string) *pb.ContainerReport {
	c.t.Helper()
	r := c.report(id, "ends", func(r *pb.ContainerReport) bool { return r.GetEnding() != nil })
	if got := r.GetEnding().Describe(); len(got) < len(want) || got[:len(want)] != want {
		c.t.Fatalf("%s %s, want: %s\nstderr: %s", id, got, want, c.stored(r.GetResults().GetStderr()))
	}
	return r
}

func (c *cluster) heartbeat(what string, holds func(*pb.NodeHeartbeat) bool) {
	c.t.Helper()
	c.until("a heartbeat shows "+what, func() bool { return len(c.heartbeats) > 0 && holds(c.heartbeats[len(c.heartbeats)-1]) })
}

func (c *cluster) FindLeader(context.Context, *pb.FindLeaderRequest) (*pb.FindLeaderResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &pb.FindLeaderResponse{LeaderAddress: c.address, Leadership: &pb.Leadership{Epoch: epoch, Term: c.term}}, nil
}

func (c *cluster) GetLiveAttempt(context.Context, *pb.GetLiveAttemptRequest) (*pb.GetLiveAttemptResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &pb.GetLiveAttemptResponse{Attempt: &pb.Attempt{Id: string(c.live), Address: "master:1"}}, nil
}

func (c *cluster) Connect(stream pb.NodeService_ConnectServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	var silent bool
	c.with(func() {
		c.hellos, err, silent, c.silent = append(c.hellos, first.GetHello()), c.refuseNode, c.silent, false
	})
	if silent {
		<-stream.Context().Done()
	}
	owed := true
	go func() {
		for request, err := stream.Recv(); err == nil; request, err = stream.Recv() {
			c.with(func() { owed = c.hear(request) || owed })
		}
	}()
	sent := map[ids.Container]*pb.Grant{}
	for err == nil && wait.For(stream.Context(), 5*time.Millisecond) {
		var message *pb.ConnectResponse
		c.with(func() {
			if news := c.news(sent); owed || len(news.GetGrants())+len(news.GetGone()) > 0 {
				message, owed, sent = news, false, maps.Clone(c.grants)
			}
		})
		if message != nil {
			err = stream.Send(message)
		}
	}
	return err
}

func (c *cluster) news(sent map[ids.Container]*pb.Grant) *pb.ConnectResponse {
	news := &pb.ConnectResponse{
		Leadership: &pb.Leadership{Epoch: epoch, Term: c.term}, Index: c.index, Whole: true,
		Replicas: []*pb.Replica{{Address: c.address}}, HeartbeatInterval: c.pace,
	}
	for id, grant := range c.grants {
		if sent[id] != grant {
			news.Grants = append(news.Grants, grant)
		}
	}
	for id := range sent {
		if c.grants[id] == nil {
			news.Gone = append(news.Gone, string(id))
		}
	}
	return news
}

func (c *cluster) hear(request *pb.ConnectRequest) (answer bool) {
	for _, r := range request.GetReports() {
		id := ids.Container(r.GetContainerId())
		switch grant := c.grants[id]; {
		case grant == nil:
			continue
		case r.GetEnding() != nil && !c.keepEnded:
			delete(c.grants, id)
		case r.GetStarted() && !grant.GetStarted():
			c.grants[id] = proto.CloneOf(grant)
			c.grants[id].Started = true
		}
		c.reports[id] = r
	}
	if request.GetHeartbeat() != nil {
		c.heartbeats = append(c.heartbeats, request.GetHeartbeat())
	}
	return request.GetHeartbeat() != nil
}

func (c *cluster) DownloadFile(request *pb.DownloadFileRequest, stream pb.FileService_DownloadFileServer) error {
	var content []byte
	var stall bool
	c.with(func() {
		content, stall = c.files[request.GetDigest()], c.stallDownloads
		c.downloads = append(c.downloads, request.GetOffset())
	})
	if stall {
		content = content[:len(content)/2]
		defer func() { <-stream.Context().Done() }()
	}
	for chunk := range slices.Chunk(content[request.GetOffset():], 64<<10) {
		if err := stream.Send(&pb.DownloadFileResponse{Data: chunk}); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) UploadFile(stream pb.FileService_UploadFileServer) error {
	part, err := stream.Recv()
	digest := part.GetHeader().GetDigest()
	var held bool
	c.with(func() {
		if _, held = c.files[digest]; c.storeFull {
			c.refusals++
			held, err = false, status.Error(codes.ResourceExhausted, "the quota is used up")
		}
	})
	if held {
		return stream.SendAndClose(&pb.UploadFileResponse{})
	}
	var content []byte
	for ; err == nil; part, err = stream.Recv() {
		content = append(content, part.GetData()...)
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if sum := sha256.Sum256(content); string(ids.NewDigest(sum[:])) != digest {
		c.t.Errorf("an upload of %d bytes does not match its digest", len(content))
	}
	c.with(func() { c.files[digest] = content })
	return stream.SendAndClose(&pb.UploadFileResponse{})
}
