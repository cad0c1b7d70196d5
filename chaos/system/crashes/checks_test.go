//go:build system

package crashes_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// wholeNode sizes a task so that each node runs one. A built-in master needs no vcore, and fits beside it.
const wholeNode = "--vcores=8"

func alive(pid int) bool {
	state, err := (&process.Process{Pid: int32(pid)}).Status()
	return err == nil && !slices.Contains(state, process.Zombie)
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("process %d has ended", pid), func() bool { return !alive(pid) })
}

func kill(t *testing.T, pid int) {
	t.Helper()
	rig.OK(t, syscall.Kill(pid, syscall.SIGKILL))
	awaitEnd(t, pid)
}

func masterPIDs(c *rig.Cluster, attempt *pb.Attempt) (master, shim int) {
	return c.PIDs(attempt.GetNode(), ids.Container(attempt.GetContainerId()))
}

// daemons returns the names of the replicas, for "rm", or of the nodes, for "node".
func daemons(c *rig.Cluster, kind string) (names []string) {
	for _, p := range rig.Must(c.Processes()) {
		if strings.HasPrefix(p.Name, kind) {
			names = append(names, p.Name)
		}
	}
	return names
}

func each(t *testing.T, names []string, do func(name string) error) {
	t.Helper()
	for _, name := range names {
		rig.OK(t, do(name))
	}
}

// awaitAttempt waits until the master of an attempt has registered.
func awaitAttempt(t *testing.T, c *rig.Cluster, app ids.App, number uint64) (attempt *pb.Attempt) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("attempt %d has registered", number), func() bool {
		attempts := rig.Must(c.Admin.App(t.Context(), app)).GetAttempts()
		attempt = attempts[len(attempts)-1]
		return ids.Attempt(attempt.GetId()).Number() >= number && attempt.GetState() == pb.AttemptState_ATTEMPT_STATE_RUNNING
	})
	return attempt
}

func wantAttempts(t *testing.T, c *rig.Cluster, app ids.App, want int) {
	t.Helper()
	if attempts := rig.Must(c.Admin.App(t.Context(), app)).GetAttempts(); len(attempts) != want {
		t.Fatalf("%s has %d attempts, want %d: %v", app, len(attempts), want, attempts)
	}
}

// awaitIdle waits until nothing is left of any job, in the replicated state or on the machine.
func awaitIdle(t *testing.T, c *rig.Cluster) {
	t.Helper()
	var left []string
	defer func() {
		if len(left) > 0 {
			t.Logf("what is left:\n%s", strings.Join(left, "\n"))
		}
	}()
	rig.Eventually(t, "nothing is left of any job", func() bool {
		if left = leftInState(t, c); len(left) == 0 {
			left = c.Leftovers()
		}
		return len(left) == 0
	})
}

func leftInState(t *testing.T, c *rig.Cluster) (left []string) {
	for _, app := range rig.Must(c.Admin.Apps(t.Context(), false)) {
		left = append(left, app.String())
	}
	for _, node := range rig.Must(c.Admin.Nodes(t.Context())) {
		if node.GetLiveContainers() > 0 || !resources.FromProto(node.GetAllocated()).IsZero() {
			left = append(left, fmt.Sprint(node, rig.Must(c.Admin.ContainersOn(t.Context(), ids.Node(node.GetInfo().GetName())))))
		}
	}
	return left
}

func cgroupFiles(c *rig.Cluster, pattern string) (paths []string) {
	for _, parent := range c.Cgroups() {
		paths = append(paths, rig.Must(filepath.Glob(filepath.Join(parent, pattern)))...)
	}
	return paths
}

func contentOf(path string) string { return string(rig.Must(os.ReadFile(path))) }

// runOrStop runs one of the cases that share a cluster. A failure leaves that in no state for the next.
func runOrStop(t *testing.T, name string, test func(*testing.T)) {
	if !t.Run(name, test) {
		t.FailNow()
	}
}

// patient is for a test that holds a master or a node still, and is not about their timeouts.
func patient(o local.Options) local.Options {
	return rig.With(o, local.Replicas, "master-timeout", "10m", "register-timeout", "10m", "grant-timeout", "10m", "node-timeout", "10m")
}
