//go:build system

// Package disaster_test follows the manual's page on backups, the loss of a quorum, and upgrades.
package disaster_test

import (
	"flag"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestMain(m *testing.M) {
	rig.Must(0, flag.Set("test.parallel", "4")) // These tests mostly wait. The command line, parsed later, wins.
	rig.Main(m)
}

type cluster struct {
	*rig.Cluster
	t *testing.T
}

type clusterStatus struct {
	Epoch            uint64
	ClusterVersion   uint32
	FailureTolerance int
	Replicas         []struct {
		Name              string
		MaxClusterVersion uint32
		SnapshotIndex     uint64
	}
}

type rebirth struct {
	Epoch        uint64
	FailedApps   []ids.App
	MissingFiles int
}

func (c cluster) status() clusterStatus {
	c.t.Helper()
	return rig.JSON[clusterStatus](c.askStatus("-o", "json"))
}

// askStatus waits out any election.
func (c cluster) askStatus(flags ...string) (asked *rig.Command) {
	c.t.Helper()
	rig.Eventually(c.t, "there is a quorum", func() bool {
		asked = c.Plyard(append([]string{"cluster", "status"}, flags...)...)
		return asked.Status() == 0
	})
	return asked
}

func (c cluster) growBackToThree() {
	c.t.Helper()
	c.Revive()
	rig.Eventually(c.t, "the cluster can lose a replica", func() bool { return c.status().FailureTolerance == 1 })
}

func (c cluster) handOver(to string) {
	c.t.Helper()
	rig.Eventually(c.t, to+" leads", func() bool { return c.Plyard("cluster", "transfer-leader", to).Status() == 0 })
}

// settingsOf returns the flags that stand for a replica's settings file.
func (c cluster) settingsOf(name string) []string {
	for _, r := range rig.Must(c.Admin.Status(c.t.Context())).Replicas {
		for _, member := range r.Report.GetReplicas() {
			if member.GetName() == name {
				host, grpcPort, _ := net.SplitHostPort(member.GetAddress())
				_, raftPort, _ := net.SplitHostPort(member.GetRaftAddress())
				return []string{"--name", name, "--data-dir", c.DataDir(name), "--bind", host, "--grpc-port", grpcPort, "--raft-port", raftPort}
			}
		}
	}
	c.t.Fatalf("no replica knows %s", name)
	return nil
}

// finished runs a job that leaves a log and an output, and returns it.
func (c cluster) finished(word string) ids.App {
	c.t.Helper()
	id := strings.TrimSpace(c.Plyard("run", "--detach", "--output", "result", "--", "sh", "-c", "echo said $0; echo $0 >result", word).Succeeds())
	c.Plyard("app", "wait", id).Succeeds()
	rig.Eventually(c.t, "its containers have ended", func() bool { return rig.Must(c.Admin.App(c.t.Context(), ids.App(id))).GetLiveContainers() == 0 })
	return ids.App(id)
}

func (c cluster) wantResults(id ids.App, word string) {
	c.t.Helper()
	dir := c.t.TempDir()
	c.Plyard("app", "fetch", string(id), "--output-dir", dir).Succeeds()
	contains(c.t, string(rig.Must(os.ReadFile(filepath.Join(dir, "task-0", "result")))), word)
	contains(c.t, c.Plyard("logs", string(id)).Succeeds(), "said "+word)
}

// wantWrittenOff holds a job that ran before a new epoch to what the manual says of it.
func (c cluster) wantWrittenOff(job *rig.Job, epoch uint64, why string) {
	c.t.Helper()
	app := job.App()
	if app.GetState() != pb.ApplicationState_APPLICATION_STATE_FAILED {
		c.t.Fatalf("the application that was live is %v", app)
	}
	contains(c.t, app.GetDiagnostics(), why)
	job.Exits(1, why)
	c.wantKilled(job)
	if ending := rig.Must(c.Admin.Container(c.t.Context(), job.Starts()[0].Container)).GetEnding(); ending.GetCause() != pb.Cause_CAUSE_CLUSTER_RESTORED {
		c.t.Errorf("its task %s", ending.Describe())
	}

	// Equal claims give equal tokens, so this is the one that its master holds.
	credentials := rig.Must(c.Issue(auth.Identity{Role: auth.RoleRM, Name: "signer"}))
	master := leader.Dial(leader.Config{
		Addresses: []string{rig.Must(c.Process(c.Leader())).GRPCAddress},
		TLS:       rig.Must(auth.AnonymousTLS(credentials.CAPEM(), auth.RoleRM, "")),
		Token:     rig.Must(credentials.Authority()).Token(auth.RoleMaster, epoch, job.ID().Attempt(1)),
	})
	defer master.Close()
	if _, err := pb.NewMasterServiceClient(master).Heartbeat(c.t.Context(), &pb.HeartbeatRequest{}); status.Code(err) != codes.Aborted || !strings.Contains(err.Error(), "epoch") {
		c.t.Errorf("its master's token is answered with %v", err)
	}
}

func (c cluster) wantKilled(job *rig.Job) {
	c.t.Helper()
	for _, task := range job.Starts() {
		rig.Eventually(c.t, "its node has killed "+string(task.Container), func() bool { return syscall.Kill(task.PID, 0) != nil })
	}
}

// wantRefusesToRun starts replicas that must stop by themselves, with these last words.
func (c cluster) wantRefusesToRun(words string, names ...string) {
	c.t.Helper()
	logged := map[string]int{}
	for _, name := range names {
		logged[name] = len(c.Log(name))
		rig.OK(c.t, c.Spawn(name))
	}
	for _, name := range names {
		rig.Eventually(c.t, name+" has stopped", func() bool { return !rig.Must(c.Process(name)).Running })
		_, last, _ := strings.Cut(c.Log(name)[logged[name]:], "plyard: ")
		contains(c.t, last, words)
		if strings.Contains(last, "damaged") {
			c.t.Errorf("%s takes its data for damaged: %s", name, last)
		}
	}
}

func wantAscending(t *testing.T, apps ...ids.App) {
	t.Helper()
	for i := 1; i < len(apps); i++ {
		if apps[i-1].Compare(apps[i]) >= 0 {
			t.Errorf("ids were given out in the order %v", apps)
		}
	}
}

func contains(t *testing.T, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) {
		t.Errorf("%q lacks %q", text, words)
	}
}

// tree returns all that is below a folder, which need not exist.
func tree(dir string) map[string]string {
	found := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); path != dir {
			found[path] = string(content)
		}
		return nil
	})
	return found
}
