package nm

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/daemontest"
	"github.com/plyard/plyard/nm/internal/filecache"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// TestMain lets the test binary be a built-in master and a NodeManager too. Package reexec makes it a shim.
func TestMain(m *testing.M) {
	switch strings.Join(os.Args[1:min(2, len(os.Args))], "") {
	case "master":
		fmt.Println(os.Args[2], os.Getuid(), os.Getenv(pb.EnvAttemptID), os.Getenv(pb.EnvMasterToken), os.Getenv(pb.EnvRMAddresses))
	case "nm":
		var config Config
		if err := json.Unmarshal([]byte(os.Args[2]), &config); err != nil {
			panic(err)
		}
		panic(Run(context.Background(), config))
	default:
		_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // It only saves time.
		_ = os.Setenv("NODE_SECRET", "not for tasks")
		daemontest.Main(m)
	}
}

func freeAddress() string { return hostPort("127.0.0.1", daemontest.Ports()) }

func portOf(address string) int {
	return must(strconv.Atoi(address[strings.LastIndex(address, ":")+1:]))
}

// A node is a NodeManager's data folder and settings, with its cluster.
type node struct {
	*cluster
	config Config
	shared string // A folder in which tasks leave notes and find orders.
	log    syncedText
	stop   func()
}

type syncedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *syncedText) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *syncedText) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// newNode returns a node that is not running yet, for a test that runs beside the others.
func newNode(t *testing.T) *node {
	t.Parallel()
	n := &node{cluster: newCluster(t), config: Defaults(), shared: t.TempDir(), stop: func() {}}
	c := &n.config
	c.DataDir, c.Bind, c.Join = t.TempDir(), "127.0.0.1", []string{n.address}
	c.Port, c.GossipPort, c.MetricsPort = portOf(freeAddress()), 0, portOf(freeAddress())
	c.AllowNoCgroups, c.RunAs, c.MinFreeDiskBytes = true, strconv.Itoa(os.Geteuid()), 0
	c.Logger = slog.New(slog.NewTextHandler(&n.log, nil))
	check(t, n.issue(auth.RoleNM, "node-1").Save(filepath.Join(c.DataDir, "credentials")))
	t.Cleanup(func() {
		n.stop()
		if err := Purge(c.DataDir); err != nil || t.Failed() {
			t.Errorf("purge: %v\nthe node's log:\n%s", err, &n.log)
		}
		// Unpacked archives are read-only, which stops TempDir's cleanup for anyone but root.
		must(filecache.Open(filecache.Config{Dir: filepath.Join(c.DataDir, "cache")})).Purge()
	})
	return n
}

// up runs the node until stop, and returns once it has said hello.
func (n *node) up() *node {
	n.t.Helper()
	var before int
	n.with(func() { before = len(n.hellos) })
	n.begin()
	n.until("the node says hello", func() bool { return len(n.hellos) > before })
	return n
}

func (n *node) begin() {
	ctx, cancel := context.WithCancel(context.Background())
	var run sync.WaitGroup
	run.Go(func() {
		if err := Run(ctx, n.config); err != nil {
			n.t.Errorf("the node failed: %v", err)
		}
	})
	n.stop = func() {
		cancel()
		run.Wait()
		n.awaitFreePorts()
	}
}

// awaitFreePorts outlasts the copies of a stopped node's sockets in a child that another test is forking.
func (n *node) awaitFreePorts() {
	for _, port := range []int{n.config.Port, n.config.MetricsPort} {
		eventually(n.t, "the node's ports are free", func() bool {
			conn, err := net.Dial("tcp", hostPort("127.0.0.1", port))
			if err == nil {
				conn.Close()
			}
			return err != nil
		})
	}
}

func (n *node) needCgroups() {
	var enforcement string
	n.with(func() { enforcement = n.hellos[0].GetInfo().GetEnforcement() })
	if enforcement == "none" {
		n.t.Skip("needs root or a delegated cgroup")
	}
}

func needRootOnLinux(t *testing.T) {
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		t.Skip("needs root on Linux")
	}
}

func (n *node) context() context.Context {
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	n.t.Cleanup(cancel)
	return ctx
}

func (n *node) dial(options ...grpc.DialOption) pb.ContainerServiceClient {
	quick := grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second}, MinConnectTimeout: patience}
	options = append(options, grpc.WithConnectParams(quick), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	conn := must(grpc.NewClient("passthrough:///"+hostPort(n.config.Bind, n.config.Port), options...))
	n.t.Cleanup(func() { _ = conn.Close() })
	return pb.NewContainerServiceClient(conn)
}

func (n *node) as(role auth.Role, attempt ids.Attempt) pb.ContainerServiceClient {
	tls := must(auth.AnonymousTLS(n.issue(auth.RoleUser, "anyone").CAPEM(), auth.RoleNM, "node-1"))
	return n.dial(grpc.WithTransportCredentials(credentials.NewTLS(tls)),
		grpc.WithPerRPCCredentials(auth.TokenCredentials(n.authority.Token(role, epoch, attempt))))
}

func (n *node) master() pb.ContainerServiceClient { return n.as(auth.RoleMaster, app.Attempt(1)) }

func (n *node) asLeader() pb.ContainerServiceClient {
	return n.dial(grpc.WithTransportCredentials(credentials.NewTLS(n.issue(auth.RoleRM, "rm-1").ClientTLS(auth.RoleNM, "node-1"))))
}

// script returns a command in which "note X" adds a line to the shared file X, and "await X" waits for that file.
func (n *node) script(text string) *pb.Command {
	const verbs = `note() { echo >> "$SHARED/$1"; }; await() { until [ -e "$SHARED/$1" ]; do sleep 0.02; done; }; `
	return &pb.Command{Argv: []string{"sh", "-c", verbs + text}, Env: map[string]string{"SHARED": n.shared}}
}

func (n *node) notes(name string) int {
	text, _ := os.ReadFile(filepath.Join(n.shared, name))
	return len(text)
}

func (n *node) awaitNote(name string) {
	n.t.Helper()
	eventually(n.t, "the task notes "+name, func() bool { return n.notes(name) > 0 })
}

func (n *node) order(name string) {
	check(n.t, os.WriteFile(filepath.Join(n.shared, name), nil, 0o644))
}

func (n *node) start(id ids.Container, command *pb.Command) error {
	_, err := n.master().StartContainer(n.context(), &pb.StartContainerRequest{ContainerId: string(id), Command: command})
	return err
}

func (n *node) run(command *pb.Command, changes ...func(*pb.Grant)) ids.Container {
	n.t.Helper()
	id := n.grant(changes...)
	check(n.t, n.start(id, command))
	return id
}

// awaitClean waits until nothing is left of any container.
func (n *node) awaitClean() {
	n.t.Helper()
	eventually(n.t, "the data folder is clean", func() bool {
		var left []string
		for _, folder := range []string{"state", "containers", "trash", "runner/containers"} {
			left = append(left, must(filepath.Glob(filepath.Join(n.config.DataDir, folder, "*")))...)
		}
		return len(left) == 0
	})
}

func expectCode(t *testing.T, err error, want codes.Code) {
	t.Helper()
	if status.Code(err) != want {
		t.Errorf("got %v, want %v", err, want)
	}
}

func expectText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want %q in it", got, part)
		}
	}
}
