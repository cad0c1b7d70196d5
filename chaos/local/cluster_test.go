package local

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func wantWhole(t *testing.T, c *Cluster, replicas, nodes int) {
	t.Helper()
	admin := admin(t, c)
	status := must(admin.Status(t.Context()))
	if len(status.Replicas) != replicas || slices.ContainsFunc(status.Replicas, func(r client.ReplicaStatus) bool { return !r.Voter || r.Report == nil }) {
		t.Errorf("want %d replicas that vote, got %+v", replicas, status)
	}
	listed := must(admin.Nodes(t.Context()))
	if len(listed) != nodes || slices.ContainsFunc(listed, func(n *pb.Node) bool { return n.GetState() != pb.NodeState_NODE_STATE_RUNNING }) {
		t.Errorf("want %d running nodes, got %v", nodes, listed)
	}
}

func TestAClusterServesAndComesBackWithItsPortsAndData(t *testing.T) {
	t.Parallel()
	c := up(t, Options{Nodes: 2, Racks: 2, Extra: map[string]Extra{
		Nodes:    {Settings: map[string]string{"vcores": "3"}},
		"node-2": {Settings: map[string]string{"vcores": "5"}},
	}})
	wantWhole(t, c, 3, 2)
	if info := must(admin(t, c).Node(t.Context(), "node-2")).GetInfo(); info.GetRack() != "/rack-2" || info.GetCapacity().GetVcores() != 5 {
		t.Errorf("node-2 is %v", info)
	}
	before := must(c.Processes())
	for _, p := range before {
		reply, err := http.Get(p.MetricsURL)
		ok(t, err)
		if reply.Body.Close(); reply.StatusCode != http.StatusOK {
			t.Errorf("%s answers %s", p.MetricsURL, reply.Status)
		}
	}
	config := filepath.Join(t.TempDir(), "user.yaml")
	ok(t, c.WriteUserConfig(config, "analyst"))
	user := must(client.Open(config))
	defer user.Close()
	app := runJob(t, user)

	ok(t, must(Open(c.Dir())).Down(false))
	wantEnded(t, identities(c)...)
	_, err := Up(t.Context(), Options{Dir: c.Dir(), Binary: binary, Nodes: 3})
	refused(t, err, "is 2, not 3")
	_, err = Up(t.Context(), Options{Dir: c.Dir(), Binary: binary})
	ok(t, err)
	if diff := cmp.Diff(before, must(c.Processes()), cmpopts.IgnoreFields(Process{}, "PID")); diff != "" {
		t.Error(diff)
	}
	if apps := must(user.Apps(t.Context(), true)); len(apps) != 1 || apps[0].GetId() != app.GetId() || apps[0].GetUser() != "analyst" {
		t.Errorf("after a restart the applications are %v", apps)
	}
}

func TestAClusterThatIsAllDownStartsOneProcessAtATime(t *testing.T) {
	t.Parallel()
	c := up(t, Options{Nodes: 1})
	refused(t, c.Spawn("rm-1"), "rm-1 is already running")
	names := []string{"node-1", "rm-3", "rm-2", "rm-1"}
	for _, name := range names {
		ok(t, c.Kill(name))
	}
	if err := c.Signal("rm-1", syscall.SIGSTOP); !errors.Is(err, os.ErrProcessDone) {
		t.Errorf("a signal to a dead process gave %v", err)
	}
	refused(t, c.Ready(t.Context()), "rm-1 is not running")
	for _, name := range names {
		ok(t, c.Start(t.Context(), name))
	}
	runJob(t, admin(t, c))
}

func TestAProcessThatLostItsFolderJoinsAsANewOne(t *testing.T) {
	t.Parallel()
	c := up(t, Options{Nodes: 1, Extra: map[string]Extra{Replicas: {Settings: map[string]string{"node-timeout": "5s"}}}})
	instance := func() string { return must(admin(t, c).Node(t.Context(), "node-1")).GetInfo().GetInstanceId() }
	before := instance()
	for _, name := range []string{"rm-1", "node-1"} {
		ok(t, c.Wipe(name))
		wantGone(t, c.DataDir(name))
		ok(t, c.Start(t.Context(), name))
	}
	ok(t, c.Ready(t.Context()))
	wantWhole(t, c, 3, 1)
	if instance() == before {
		t.Error("node-1 is still its old self")
	}
	runJob(t, admin(t, c))
}

func TestDownEndsContainersAndCgroupsOfItsOwnClusterOnly(t *testing.T) {
	t.Parallel()
	c, other := up(t, Options{Replicas: 1, Nodes: 1}), up(t, Options{Replicas: 1, Nodes: 1})
	task, otherTask := startTask(t, c), startTask(t, other)
	cgroups, daemons := cgroupsOf(task), identities(c)
	if enforcement := must(admin(t, c).Node(t.Context(), "node-1")).GetInfo().GetEnforcement(); (enforcement == "none") != (cgroups == nil) {
		t.Errorf("the enforcement is %q, and the cgroups are %v", enforcement, cgroups)
	}
	ok(t, c.Kill("node-1"))
	ok(t, c.Signal("rm-1", syscall.SIGSTOP))
	if !task.running() {
		t.Fatal("the task died with its NodeManager")
	}

	ok(t, c.Down(true))
	wantEnded(t, append(daemons, task)...)
	wantGone(t, append(cgroups, c.Dir())...)
	if !otherTask.running() {
		t.Error("the other cluster's task has ended")
	}
}

func TestAFailedUpShowsTheDaemonsErrorAndLeavesNothing(t *testing.T) {
	t.Parallel()
	o := Options{Dir: filepath.Join(t.TempDir(), "new"), Binary: binary, Replicas: 1, Nodes: 2}
	o.Extra = map[string]Extra{"node-2": {Env: map[string]string{"PLYARD_LOG_LEVEL": "loud"}}}
	_, err := Up(t.Context(), o)
	refused(t, err, `node-2 failed: PLYARD_LOG_LEVEL="loud"`)
	wantGone(t, o.Dir)

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	o.Extra = nil
	_, err = Up(interrupted, o)
	refused(t, err, context.Canceled.Error())
	wantGone(t, o.Dir)
}

func TestATakenPortFailsUpAndKeepsTheData(t *testing.T) {
	t.Parallel()
	c := up(t, Options{Replicas: 1, Nodes: 1})
	for _, name := range []string{"rm-1", "node-1"} {
		ok(t, c.Down(false))
		stranger := must(net.Listen("tcp", must(c.Process(name)).GRPCAddress))
		_, err := Up(t.Context(), Options{Dir: c.Dir(), Binary: binary})
		ok(t, stranger.Close())
		refused(t, err, name+" failed: ")
		refused(t, err, "address already in use")
		wantEnded(t, identities(c)...)
	}
	_, err := Up(t.Context(), Options{Dir: c.Dir(), Binary: binary})
	ok(t, err)
}

func TestTheOwnersFilesAreLeftAlone(t *testing.T) {
	t.Parallel()
	o := Options{Dir: t.TempDir(), Binary: binary, Replicas: 1, Nodes: 1}
	logs, notes := filepath.Join(o.Dir, "logs"), filepath.Join(o.Dir, "notes")
	ok(t, os.WriteFile(logs, []byte("mine"), 0o600))
	_, err := Up(t.Context(), o)
	refused(t, err, logs+" is in the way")

	ok(t, os.Rename(logs, notes))
	c := must(Up(t.Context(), o))
	ok(t, os.MkdirAll(filepath.Join(c.DataDir("node-1"), "sealed", "inside"), 0o700))
	ok(t, os.Chmod(filepath.Join(c.DataDir("node-1"), "sealed"), 0))
	ok(t, c.Down(true))
	if left := must(os.ReadDir(o.Dir)); len(left) != 1 || string(must(os.ReadFile(notes))) != "mine" {
		t.Errorf("the folder holds %v", left)
	}
}
