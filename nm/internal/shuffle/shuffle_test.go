package shuffle

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	client "github.com/plyard/plyard/rpc/shuffle"
)

var (
	mint         = flag.Bool("mint", false, "write the output of the newest format")
	ours, theirs = ids.NewApp(1, 1), ids.NewApp(1, 2)
)

// A node serves a store as a NodeManager does.
type node struct {
	*testing.T
	*Store
	authority   *auth.Authority
	credentials *auth.Credentials
	address     string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, dir string) *node {
	n := &node{T: t, Store: must(Open(dir)), authority: must(auth.NewAuthority(time.Now()))}
	n.credentials = must(n.authority.Issue(auth.Identity{Role: auth.RoleNM, Name: "n1"}, time.Now(), time.Hour))
	guard := auth.NewGuard(auth.Methods(), n.credentials)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(n.credentials.ServerTLS())), grpc.StreamInterceptor(guard.Stream), grpc.WaitForHandlers(true))
	plyardv1.RegisterShuffleServiceServer(server, NewService(n.Store))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	n.address = listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return n
}

func welcoming(t *testing.T) *node {
	n := start(t, t.TempDir())
	n.KeepOnly([]string{string(ours), string(theirs)})
	return n
}

func (n *node) dial(app ids.App) *client.Conn {
	config := client.Config{CACert: n.credentials.CAPEM(), Token: n.authority.Token(auth.RoleTask, 1, app.Attempt(1))}
	conn := must(config.Dial("n1", n.address))
	n.Cleanup(func() { conn.Close() })
	return conn
}

func (n *node) write(app ids.App, name string, partitions ...string) error {
	return n.dial(app).Write(n.Context(), name, len(partitions), func(i int, w io.Writer) error {
		_, err := io.WriteString(w, partitions[i])
		return err
	})
}

func read(t *testing.T, conn *client.Conn, name string, partition int) (string, error) {
	var data bytes.Buffer
	err := conn.Read(t.Context(), name, partition, func(int64) (io.Writer, error) { return &data, nil })
	return data.String(), err
}

// has looks at the output "m".
func (n *node) has(app ids.App, partitions ...string) {
	n.Helper()
	for i, want := range partitions {
		if got, err := read(n.T, n.dial(app), "m", i); err != nil || got != want {
			n.Errorf("partition %d is %.20q, with %v", i, got, err)
		}
	}
}

func (n *node) lacks(app ids.App, name string) {
	n.Helper()
	if got, err := read(n.T, n.dial(app), name, 0); !errors.Is(err, client.ErrLost) {
		n.Errorf("%q is %q, with %v", name, got, err)
	}
}

func (n *node) ok(err error) {
	if n.Helper(); err != nil {
		n.Fatal(err)
	}
}

func TestAnOutputOutlivesARestartAndNotItsApplication(t *testing.T) {
	before, partitions := welcoming(t), []string{"", strings.Repeat("long", 1<<20), "short", ""}
	before.ok(errors.Join(before.write(ours, "m", "an earlier one"), before.write(ours, "m", partitions...), before.write(theirs, "m", "x")))
	unfinished := must(before.create(ours))
	defer unfinished.Close()

	n := start(t, before.dir)
	n.ok(n.Sweep())
	n.has(ours, partitions...)
	if err := n.write(ours, "early", "x"); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("a write before the leader is heard: %v", err)
	}
	n.KeepOnly([]string{string(theirs)})
	if files := must(filepath.Glob(filepath.Join(n.dir, "*", "*"))); len(files) != 2 {
		t.Errorf("after the restart there are %v", files)
	}
	n.ok(n.Sweep())
	n.lacks(ours, "m")
	n.has(theirs, "x")
	if err := n.write(ours, "late", partitions...); err == nil || !strings.Contains(err.Error(), "it has ended") || len(must(os.ReadDir(n.dir))) != 1 {
		t.Errorf("a write after the application's end: %v", err)
	}
}

func TestAnApplicationReachesOnlyItsOwnOutputs(t *testing.T) {
	n := welcoming(t)
	n.ok(n.write(ours, "m", "ours"))
	for _, name := range []string{"m", "../" + string(ours) + "/m", n.path(ours, "m")} {
		n.lacks(theirs, name)
		n.ok(n.write(theirs, name, "theirs"))
	}
	n.has(ours, "ours")
}

func TestAWriteThatBreaksOffLeavesNoOutput(t *testing.T) {
	n := welcoming(t)
	err := n.dial(ours).Write(t.Context(), "m", 2, func(i int, w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		return errors.Join(err, []error{nil, io.ErrClosedPipe}[i])
	})
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Error(err)
	}
	n.lacks(ours, "m")
}

func TestNoDamageGivesWrongBytes(t *testing.T) {
	n, partitions := welcoming(t), []string{"first", "", "third"}
	n.ok(n.write(ours, "m", partitions...))
	whole, conn := must(os.ReadFile(n.path(ours, "m"))), n.dial(ours)
	for at := range whole {
		flipped, zeroed := bytes.Clone(whole), bytes.Clone(whole)
		flipped[at] ^= 1
		clear(zeroed[at:max(at+1, len(whole)-footerBytes)])
		for _, damaged := range [][]byte{flipped, zeroed, whole[:at]} {
			n.ok(os.WriteFile(n.path(ours, "m"), damaged, 0o600))
			for i, want := range partitions {
				if got, err := read(t, conn, "m", i); !errors.Is(err, client.ErrLost) && (err != nil || got != want) {
					t.Fatalf("with damage at byte %d, partition %d is %q, with %v", at, i, got, err)
				}
			}
		}
	}
}

func TestAnOutputOfFormat1IsRead(t *testing.T) {
	const fixture = "testdata/output-1"
	n := welcoming(t)
	if n.ok(n.write(ours, "m", "first", "", "third")); *mint {
		n.ok(os.WriteFile(fixture, must(os.ReadFile(n.path(ours, "m"))), 0o600))
	}
	n.ok(os.WriteFile(n.path(ours, "m"), must(os.ReadFile(fixture)), 0o600))
	n.has(ours, "first", "", "third")
}
