//go:build system

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A cluster has three small nodes unless it is told otherwise. Only node-1 holds a large master, so
// a test can choose where masters and tasks run.
type cluster struct {
	*rig.Cluster
	t *testing.T
}

const largeMaster = "--am-memory=1500MiB"

// start runs the test in parallel, on a cluster of its own. The timeouts that a test is not about
// are too long for a loaded machine to trip.
func start(t *testing.T, o local.Options, replicaSettings ...string) cluster {
	t.Helper()
	t.Parallel()
	o = rig.With(o, local.Replicas, slices.Concat([]string{"node-timeout", "5m", "master-timeout", "5m"}, replicaSettings)...)
	o = rig.With(o, local.Nodes, "memory", "1GiB")
	o = rig.With(o, "node-1", "memory", "8GiB")
	return cluster{rig.Start(t, o), t}
}

func (c cluster) in(t *testing.T) cluster { return cluster{c.For(t), t} }

// jobOn returns a running job whose tasks are on a node, and whose master is on node-1. A preference
// counts for nothing while a loaded machine has the node in doubt, so this may take several tries.
func (c cluster) jobOn(node string, tasks int, flags ...string) (job *rig.Job) {
	c.t.Helper()
	rig.Eventually(c.t, "a job's tasks are placed on "+node, func() bool {
		job = c.Job(tasks, slices.Concat([]string{largeMaster, "--memory=64MiB", "--prefer-node", node}, flags)...)
		astray := slices.ContainsFunc(job.AwaitStarts(tasks), func(task rig.TaskStart) bool { return task.Node != node })
		if astray {
			job.SucceedsOnce()
		}
		return !astray
	})
	for _, task := range job.Starts() {
		c.awaitRunning(task.Container)
	}
	return job
}

// runsAJob shows that the cluster takes new work, and returns the node that did it.
func (c cluster) runsAJob(flags ...string) string {
	c.t.Helper()
	return strings.TrimSpace(c.Plyard(slices.Concat([]string{"run", "--memory=64MiB"}, flags, []string{"--", "printenv", "PLYARD_NODE"})...).Succeeds())
}

// detach submits a job, given the arguments of "plyard run".
func (c cluster) detach(args ...string) ids.App {
	c.t.Helper()
	return ids.App(strings.TrimSpace(c.Plyard(slices.Concat([]string{"run", "--detach"}, args)...).Succeeds()))
}

// submit starts "plyard submit" on a description.
func (c cluster) submit(description string, flags ...string) *rig.Command {
	c.t.Helper()
	return c.Plyard(slices.Concat([]string{"submit", write(c.t, "job.yaml", description)}, flags)...)
}

// failover kills the leader, and brings it back once another leads.
func (c cluster) failover() {
	c.t.Helper()
	old := c.Leader()
	rig.OK(c.t, c.Kill(old))
	c.awaitLeaderOtherThan(old)
	rig.OK(c.t, c.Start(c.t.Context(), old))
}

// changeLeadersUntil moves the leadership again and again. A timer that began anew with each leader
// would never run out.
func (c cluster) changeLeadersUntil(what string, holds func() bool) {
	c.t.Helper()
	rig.Eventually(c.t, what, func() bool {
		c.Plyard("cluster", "transfer-leader").Status() // If this one fails, the next is enough.
		time.Sleep(time.Second)
		return holds()
	})
}

func (c cluster) awaitLeaderOtherThan(old string) {
	c.t.Helper()
	rig.Eventually(c.t, "another replica than "+old+" leads", func() bool { return c.Leader() != old })
}

// lead makes a replica the leader. A loaded machine may keep it from answering in time.
func (c cluster) lead(name string) {
	c.t.Helper()
	rig.Eventually(c.t, name+" takes over", func() bool {
		return c.Plyard("cluster", "transfer-leader", name).Status() == 0 && c.Leader() == name
	})
}

// restart stops a daemon, does something meanwhile, and starts it with more settings.
func (c cluster) restart(name string, settings map[string]string, meanwhile func()) {
	c.t.Helper()
	rig.OK(c.t, c.Stop(name))
	meanwhile()
	rig.OK(c.t, c.Configure(name, local.Extra{Settings: settings}))
	rig.OK(c.t, c.Start(c.t.Context(), name))
}

// freeze stops a daemon with SIGSTOP, and returns once it is stopped.
func (c cluster) freeze(name string) (thaw func()) {
	c.t.Helper()
	rig.OK(c.t, c.Signal(name, syscall.SIGSTOP))
	rig.Eventually(c.t, name+" is frozen", func() bool { return status(rig.Must(c.Process(name)).PID) == process.Stop })
	return func() { rig.OK(c.t, c.Signal(name, syscall.SIGCONT)) }
}

func (c cluster) node(name string) *pb.Node {
	return rig.Must(c.Admin.Node(c.t.Context(), ids.Node(name)))
}

func (c cluster) awaitNode(name, state string) {
	c.t.Helper()
	rig.Eventually(c.t, name+" is "+state, func() bool { return c.node(name).GetState().String() == "NODE_STATE_"+state })
}

// takesWork waits until the scheduler uses a node, which it does a moment after the node's return.
func (c cluster) takesWork(name string) {
	c.t.Helper()
	rig.Eventually(c.t, name+" takes work", func() bool { return c.runsAJob("--prefer-node", name) == name })
}

func (c cluster) awaitContainer(id ids.Container, what string, holds func(*pb.Container) bool) (found *pb.Container) {
	c.t.Helper()
	rig.Eventually(c.t, fmt.Sprint(id, " ", what), func() bool {
		found = rig.Must(c.Admin.Container(c.t.Context(), id))
		return holds(found)
	})
	return found
}

// awaitRunning waits until the leader knows of a container's start.
func (c cluster) awaitRunning(id ids.Container) {
	c.t.Helper()
	c.awaitContainer(id, "runs", func(c *pb.Container) bool { return c.GetStartTime() != nil })
}

// endsBy waits for a container's ending, which must have a cause.
func (c cluster) endsBy(id ids.Container, cause pb.Cause) *pb.Container {
	c.t.Helper()
	ended := c.awaitContainer(id, "has ended", func(c *pb.Container) bool { return c.GetEnding() != nil })
	if ended.GetEnding().GetCause() != cause {
		c.t.Fatalf("%s ended as %v, want %s", id, ended.GetEnding(), cause)
	}
	return ended
}

// write makes an executable file in a folder of its own.
func write(t *testing.T, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	rig.OK(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}
