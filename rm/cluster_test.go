package rm_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/daemontest"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// These tests run real replicas in this process, and play nodes and masters by hand, to say on the
// wire what the real ones never would. The system tests have the real ones.

func TestMain(m *testing.M) { daemontest.Main(m) }

type cluster struct {
	t         *testing.T
	authority *auth.Authority
	replicas  []*server
	addresses []string
	admin     *client.Client
}

type server struct {
	config rm.Config
	stop   func()
}

// start returns once every replica votes. tune may be nil.
func start(t *testing.T, replicas int, tune func(*rm.Config)) *cluster {
	t.Helper()
	c := &cluster{t: t, authority: must(auth.NewAuthority(time.Now()))}
	for i := range replicas {
		config := rm.Defaults()
		config.Name, config.DataDir, config.Bind = ids.Replica(fmt.Sprint("rm-", i+1)), t.TempDir(), "127.0.0.1"
		config.Port = daemontest.Ports()
		config.RaftPort, config.GossipPort, config.MetricsPort = config.Port+1, config.Port+2, config.Port+3
		config.Join, config.MasterTimeout, config.NodeTimeout, config.MinFreeDiskBytes = c.addresses, time.Hour, time.Hour, 0
		if tune != nil {
			tune(&config)
		}
		if i == 0 {
			ok(t, rm.Init(config, c.authority, time.Hour))
		} else {
			ok(t, c.issue(auth.RoleRM, string(config.Name)).Save(filepath.Join(config.DataDir, "credentials")))
		}
		c.replicas, c.addresses = append(c.replicas, &server{config: config}), append(c.addresses, address(config.Port))
		c.run(c.replicas[i])
	}
	c.admin = c.client(auth.RoleAdmin, "ops")
	eventually(t, "every replica votes", func() bool {
		s := must(c.admin.Status(t.Context()))
		return s.HasQuorum && len(s.Replicas) == replicas && s.FailureTolerance == replicas/2
	})
	return c
}

func (c *cluster) run(s *server) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- rm.Run(ctx, s.config) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			c.t.Errorf("%s: %v", s.config.Name, err)
		}
	})
	c.t.Cleanup(s.stop)
}

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func (c *cluster) issue(role auth.Role, name string) *auth.Credentials {
	return must(c.authority.Issue(auth.Identity{Role: role, Name: name}, time.Now(), time.Hour))
}

func (c *cluster) client(role auth.Role, name string) *client.Client {
	user := must(client.New(client.NewConfig(c.addresses, c.issue(role, name))))
	c.t.Cleanup(func() { user.Close() })
	return user
}

func (c *cluster) dial(role auth.Role, name string) *leader.Conn {
	return c.dialWith(leader.Config{TLS: c.issue(role, name).ClientTLS(auth.RoleRM, "")})
}

func (c *cluster) dialWith(config leader.Config) *leader.Conn {
	config.Addresses = c.addresses
	conn := leader.Dial(config)
	c.t.Cleanup(func() { conn.Close() })
	return conn
}

// leader returns the leader's place among the replicas.
func (c *cluster) leader() (place int) {
	eventually(c.t, "there is a leader", func() bool {
		s := must(c.admin.Status(c.t.Context()))
		_, err := fmt.Sscanf(string(s.Leader), "rm-%d", &place)
		return err == nil && s.HasQuorum
	})
	return place - 1
}

func (c *cluster) submit(s *pb.Submission) ids.App {
	c.t.Helper()
	id, err := c.admin.Submit(c.t.Context(), s)
	ok(c.t, err)
	return id
}

// unmanaged submits an application and registers as its master.
func (c *cluster) unmanaged(files ...*pb.File) (ids.App, pb.MasterServiceClient) {
	c.t.Helper()
	id, conn := c.unmanagedOn(files...)
	return id, pb.NewMasterServiceClient(conn)
}

// unmanagedOn is unmanaged, and returns the master's connection.
func (c *cluster) unmanagedOn(files ...*pb.File) (ids.App, *leader.Conn) {
	c.t.Helper()
	id := c.submit(&pb.Submission{Files: files, Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}})
	token := must(pb.NewClientServiceClient(c.dial(auth.RoleAdmin, "ops")).GetMasterToken(c.t.Context(), &pb.GetMasterTokenRequest{ApplicationId: string(id)}))
	tls := must(auth.AnonymousTLS(c.issue(auth.RoleUser, "anyone").CAPEM(), auth.RoleRM, ""))
	conn := c.dialWith(leader.Config{TLS: tls, Token: token.GetToken()})
	_, err := drain(pb.NewMasterServiceClient(conn).Register(c.t.Context(), &pb.RegisterRequest{}))
	ok(c.t, err)
	return id, conn
}

func shell(job *pb.ShellJob) *pb.Submission {
	job.Argv = []string{"true"}
	return &pb.Submission{Master: &pb.Submission_Shell{Shell: job}}
}

// drain reads a stream to its end.
func drain[M any](stream grpc.ServerStreamingClient[M], err error) (messages []*M, _ error) {
	for err == nil {
		var message *M
		if message, err = stream.Recv(); err == nil {
			messages = append(messages, message)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, err
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, code codes.Code, words string) {
	if t.Helper(); status.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want %s with the words %q", err, code, words)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
