//go:build system

package crashes_test

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A puppet is a master whose every call the test makes itself, with the token that the master's process
// was given. Unlike package am, it does not give up when it learns that its attempt is over.
type puppet struct {
	pb.MasterServiceClient // At whichever replica leads.
	t                      *testing.T
	cluster                *rig.Cluster
	env                    map[string]string
	leader                 *leader.Conn
	pid                    int
}

// submitPuppet submits an application whose masters fill a node, and do nothing by themselves.
func submitPuppet(t *testing.T, c *rig.Cluster) ids.App {
	return submit(t, c, "master: {command: [sleep, 600], vcores: 8}")
}

func submit(t *testing.T, c *rig.Cluster, description string) ids.App {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.yaml")
	rig.OK(t, os.WriteFile(path, []byte(description), 0o600))
	return ids.App(strings.TrimSpace(c.Plyard("submit", path).Succeeds()))
}

// actAs waits until the master of an attempt runs, and takes its part.
func actAs(t *testing.T, c *rig.Cluster, attempt ids.Attempt) *puppet {
	t.Helper()
	p := &puppet{t: t, cluster: c, env: map[string]string{}}
	rig.Eventually(t, "the master of "+string(attempt)+" runs", func() bool {
		attempts := rig.Must(c.Admin.App(t.Context(), attempt.App())).GetAttempts()
		newest := attempts[len(attempts)-1]
		if newest.GetId() != string(attempt) || newest.GetContainerId() == "" {
			return false
		}
		p.pid, _ = masterPIDs(c, newest)
		environment, _ := (&process.Process{Pid: int32(p.pid)}).Environ() // Until the exec, it is the starter's.
		for _, entry := range environment {
			name, value, _ := strings.Cut(entry, "=")
			p.env[name] = value
		}
		return p.env[pb.EnvMasterToken] != ""
	})
	p.leader = leader.Dial(leader.Config{
		Addresses: strings.Split(p.env[pb.EnvRMAddresses], ","), Token: p.env[pb.EnvMasterToken], GiveUpAfter: rig.Patience,
		TLS: rig.Must(auth.AnonymousTLS([]byte(p.env[pb.EnvCACert]), auth.RoleRM, "")),
	})
	t.Cleanup(func() { p.leader.Close() })
	p.MasterServiceClient = pb.NewMasterServiceClient(p.leader)
	return p
}

// dial connects to one daemon, whether or not it leads.
func (p *puppet) dial(name string) *grpc.ClientConn {
	daemon := rig.Must(p.cluster.Process(name))
	tls := rig.Must(auth.AnonymousTLS([]byte(p.env[pb.EnvCACert]), daemon.Role, name))
	return dial(p.t, daemon.GRPCAddress, grpc.WithTransportCredentials(credentials.NewTLS(tls)), grpc.WithPerRPCCredentials(auth.TokenCredentials(p.env[pb.EnvMasterToken])))
}

func (p *puppet) register() (*pb.RegisterResponse, error) {
	whole := &pb.RegisterResponse{}
	stream, err := p.Register(p.t.Context(), &pb.RegisterRequest{})
	for err == nil {
		var part *pb.RegisterResponse
		if part, err = stream.Recv(); err == nil {
			proto.Merge(whole, part)
		}
	}
	if errors.Is(err, io.EOF) {
		return whole, nil
	}
	return nil, err
}

// askFor returns the commit that raises the application's one ask to a count.
func askFor(count, revision uint64) *pb.CommitRequest {
	return &pb.CommitRequest{
		RequestId: rand.Text(), Revision: revision,
		Asks: []*pb.Ask{{Id: "work", Count: count, Resources: &pb.Resources{MemoryMib: 128, Vcores: 1}}},
	}
}

// awaitGrants waits until the application has n containers besides its master's, and returns them.
func (p *puppet) awaitGrants(n int) (granted []*pb.Container) {
	p.t.Helper()
	rig.Eventually(p.t, "the containers are granted", func() bool {
		granted = nil
		for _, c := range rig.Must(p.cluster.Admin.Containers(p.t.Context(), ids.App(p.env[pb.EnvAppID]), false)) {
			if !c.GetMaster() {
				granted = append(granted, c)
			}
		}
		return len(granted) >= n
	})
	return granted
}

// succeed finishes the application, and ends the process that stands for its master.
func (p *puppet) succeed() {
	p.t.Helper()
	_, err := p.Finish(p.t.Context(), &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED})
	rig.OK(p.t, err)
	_ = syscall.Kill(p.pid, syscall.SIGKILL) // Its node does the same after a grace.
	p.cluster.Plyard("app", "wait", p.env[pb.EnvAppID]).Succeeds()
}
