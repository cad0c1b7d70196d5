//go:build system

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// limitMiB reads a container's memory limit from its cgroup, of either version.
func (c cluster) limitMiB(id ids.Container) (limit int64) {
	c.t.Helper()
	for _, folder := range c.Cgroups() {
		for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
			if text, err := os.ReadFile(filepath.Join(folder, string(id), name)); err == nil {
				rig.Must(fmt.Sscan(string(text), &limit))
			}
		}
	}
	return limit >> 20
}

// hasSize requires that the kernel, the container's record and its node's account agree. It is the
// only container on node-2.
func (c cluster) hasSize(id ids.Container, memoryMiB, vcores int64) {
	c.t.Helper()
	record, held := rig.Must(c.Admin.Container(c.t.Context(), id)), c.node("node-2").GetAllocated()
	for what, size := range map[string]*pb.Resources{"its record has": record.GetResources(), "its node holds": held} {
		if size.GetMemoryMib() != memoryMiB || size.GetVcores() != vcores {
			c.t.Fatalf("%s %v, want %d MiB and %d vcores", what, size, memoryMiB, vcores)
		}
	}
	if limit := c.limitMiB(id); limit != memoryMiB || record.GetResizingTo() != nil {
		c.t.Fatalf("its cgroup allows %d MiB, want %d; it is being resized to %v", limit, memoryMiB, record.GetResizingTo())
	}
}

func (c cluster) resize(id ids.Container, flags ...string) *rig.Command {
	return c.Plyard(append([]string{"container", "resize", string(id)}, flags...)...)
}

func TestAResizeSurvivesAFailoverInItsMiddle(t *testing.T) {
	rig.NeedRoot(t, "to count on cgroups")
	c := start(t, local.Options{Nodes: 2})
	job := c.jobOn("node-2", 1)
	task := job.Starts()[0].Container

	says(t, c.resize(task, "--memory=256m", "--vcores=3").Succeeds(), "256")
	c.hasSize(task, 256, 3)
	c.resize(task, "--vcores=1").Succeeds()
	c.hasSize(task, 256, 1)

	for _, step := range []struct {
		memoryMiB int64
		absence   string
	}{{512, "frozen"}, {128, "frozen"}, {384, "killed"}} {
		before := c.limitMiB(task)
		back := absences[step.absence](c, "node-2")
		resize := c.resize(task, fmt.Sprint("--memory=", step.memoryMiB))
		c.awaitContainer(task, "is being resized", func(c *pb.Container) bool { return c.GetResizingTo() != nil })
		c.failover()
		if held := c.node("node-2").GetAllocated().GetMemoryMib(); held != max(before, step.memoryMiB) || resize.Ended() {
			t.Fatalf("between %d and %d MiB the node holds %d, and the command has ended: %v", before, step.memoryMiB, held, resize.Ended())
		}
		c.resize(task, "--memory=100m").Exits(1, "is still being resized")
		back()
		resize.Succeeds()
		c.hasSize(task, step.memoryMiB, 1)
	}
	job.SucceedsOnce()
	c.tells("app events "+string(job.ID()), "CONTAINER_RESIZED", "task 0 was resized")
	c.resize(task, "--memory=100m").Exits(1, "is not running")
}

func TestARefusedResizeLeaksNothing(t *testing.T) {
	rig.NeedRoot(t, "to count on cgroups")
	c := start(t, rig.With(local.Options{Nodes: 2}, "node-2", "resource", "seat=1"))
	// dd's buffer stays in memory, as nothing reads past the first byte.
	run := c.Plyard("run", largeMaster, "--resource=seat=1", "--memory=128m", "--", "sh", "-c",
		"dd if=/dev/zero bs=48M count=1 | (head -c 1 >/dev/null; echo $PLYARD_CONTAINER_ID; exec sleep 600)")
	rig.Eventually(t, "the task holds its memory", func() bool { return strings.HasSuffix(run.Stdout(), "\n") })
	task := ids.Container(strings.TrimSpace(run.Stdout()))
	c.awaitRunning(task)

	says(t, c.resize(task, "--memory=2g").Exits(1).Stderr(), "cannot grow", "node-2 has")
	c.hasSize(task, 128, 1)
	// Only the node can refuse this one, by when the vcores are set aside.
	says(t, c.resize(task, "--memory=16m", "--vcores=4").Exits(1).Stderr(), "keeps its size", "it uses")
	c.hasSize(task, 128, 1)
	c.resize(task, "--memory=1g").Succeeds()
	c.hasSize(task, 1024, 1)
}

func TestAMasterResizesItsTask(t *testing.T) {
	rig.NeedRoot(t, "to count on cgroups")
	c := start(t, local.Options{Nodes: 2})
	c.Plyard("node", "drain", "node-1").Succeeds()
	m := c.steer()
	task := m.task()
	c.hasSize(task, 64, 1)

	rig.OK(t, <-m.resize(task, 256))
	c.hasSize(task, 256, 1)
	if err := <-m.resize(task, 4096); err == nil || !strings.Contains(err.Error(), "cannot grow") {
		t.Fatalf("growing past the node gave %v", err)
	}

	thaw := c.freeze("node-2")
	shrunk := m.resize(task, 96)
	c.awaitContainer(task, "is being resized", func(c *pb.Container) bool { return c.GetResizingTo() != nil })
	c.failover()
	thaw()
	rig.OK(t, <-shrunk)
	c.hasSize(task, 96, 1)
	rig.Eventually(t, "the master has had an event for each resize", func() bool { return m.resizes.Load() == 2 })
}
