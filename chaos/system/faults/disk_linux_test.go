//go:build system

package faults_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A disk is a small file system of a test's own. Make it before the cluster, which must go first.
type disk struct {
	t    *testing.T
	path string
}

func system(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

func mount(t *testing.T, args ...string) disk {
	t.Helper()
	d := disk{t, t.TempDir()}
	system(t, "mount", append(args, d.path)...)
	t.Cleanup(func() { rig.OK(t, syscall.Unmount(d.path, syscall.MNT_DETACH)) })
	return d
}

func smallDisk(t *testing.T) disk {
	needRoot(t, "mount a disk")
	return mount(t, "-t", "tmpfs", "-o", "size=48m", "tmpfs")
}

// moveTo puts a daemon's data folder on a disk, of which it is to leave 8 MiB free.
func (c cluster) moveTo(d disk, name string) {
	c.t.Helper()
	c.restart(name, map[string]string{"min-free-disk": "8MiB"}, func() {
		system(c.t, "mv", c.DataDir(name), d.path)
		rig.OK(c.t, os.Symlink(filepath.Join(d.path, name), c.DataDir(name)))
	})
}

// fill leaves not one byte free.
func (d disk) fill() (empty func()) {
	filler := rig.Must(os.CreateTemp(d.path, "filler"))
	defer filler.Close()
	if _, err := filler.Write(make([]byte, 64<<20)); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk gave %v", err)
	}
	return func() { rig.OK(d.t, os.Remove(filler.Name())) }
}

func TestAFollowersFullDiskHoldsNobodyUp(t *testing.T) {
	d := smallDisk(t)
	c := start(t, local.Options{Nodes: 1})
	c.moveTo(d, "rm-2")
	c.lead("rm-1")
	job := c.Job(1)
	job.AwaitStarts(1)

	empty, file := d.fill(), newDataFile(t, 2)
	c.runsAJob("--file", file.path, "--env", "BALLAST="+strings.Repeat("x", 100<<10))
	job.SucceedsOnce()
	rig.Eventually(t, "rm-2 has had to write", func() bool { return c.report("rm-2").GetProblem() != "" })
	c.tells("cluster status", "Failure tolerance: 0", "its disk takes no writes", "Warning from rm-2", "no space left")

	empty()
	c.awaitCopyOn("rm-2", file)
	c.lead("rm-2")
	c.tells("logs "+string(job.ID()), "task 0 ends")
}

func TestALeaderWithAFullDiskHandsOver(t *testing.T) {
	d := smallDisk(t)
	c := start(t, local.Options{Nodes: 1})
	c.moveTo(d, "rm-2")
	c.lead("rm-2")
	job := c.Job(2)
	job.AwaitStarts(2)

	empty := d.fill()
	job.SucceedsOnce()
	c.tells("logs "+string(job.ID()), "ends")
	c.awaitLeaderOtherThan("rm-2")
	c.runsAJob("--file", newDataFile(t, 1).path)
	empty()
}

func TestTheOnlyReplicasFullDiskRefusesNewWorkAndLosesNothing(t *testing.T) {
	d := smallDisk(t)
	c := start(t, local.Options{Replicas: 1, Nodes: 1})
	c.moveTo(d, "rm-1")
	job := c.Job(1)
	task := job.AwaitStarts(1)[0]
	c.awaitContainer(task.Container, "runs", func(c *pb.Container) bool { return c.GetStartTime() != nil })
	says(t, c.Plyard("run", "--file", newDataFile(t, 44).path, "--", "true").Exits(1).Stderr(), "the disk of rm-1 is too full for 44MiB more")

	empty := d.fill()
	says(t, c.Plyard("run", "--", "true").Exits(1).Stderr(), "the disk of the leader, rm-1, is too full")
	job.ReleaseAll()
	awaitDeath(t, "the task", task.PID)
	rig.Eventually(t, "its log is refused", func() bool { return strings.Contains(c.Log("node-1"), "cannot store") })

	empty()
	job.SucceedsOnce()
	c.tells("logs "+string(job.ID()), "task 0 ends")
	c.runsAJob()
}

func TestANodeWithAFullDiskKeepsItsTasksAndTakesNoMore(t *testing.T) {
	d := smallDisk(t)
	c := start(t, local.Options{Replicas: 1, Nodes: 2})
	c.moveTo(d, "node-2")
	c.takesWork("node-2")
	job := c.jobOn("node-2", 2)
	rig.Eventually(t, "both logs have their first page", func() bool { return strings.Count(job.Stdout(), "begins") == 2 })

	empty := d.fill()
	c.runsAJob("--prefer-node=node-2") // The node may not have noticed yet.
	job.Release(0, 0)
	c.awaitNode("node-2", "UNHEALTHY")
	c.tells("node status node-2", "UNHEALTHY", "free")
	c.takesNoWork("node-2")

	empty()
	job.SucceedsOnce()
	c.awaitNode("node-2", "RUNNING")
	c.takesWork("node-2")
}

func TestALeaderWhoseDiskStallsIsReplaced(t *testing.T) {
	needRoot(t, "mount a disk")
	image := filepath.Join(t.TempDir(), "image")
	system(t, "mkfs.ext4", "-q", image, "64M")
	d := mount(t, "-o", "loop", image)
	c := start(t, local.Options{Nodes: 2})
	c.moveTo(d, "rm-2")
	job := c.jobOn("node-2", 2)
	c.lead("rm-2")

	thaw := d.freeze()
	job.Release(0, 0)
	c.runsAJob("--file", newDataFile(t, 1).path)
	c.awaitLeaderOtherThan("rm-2")
	job.SucceedsOnce()
	rig.Eventually(t, "rm-2 blames its disk", func() bool { return c.report("rm-2").GetProblem() != "" })
	c.tells("cluster status", "Failure tolerance: 0", "Warning from rm-2: its disk has stalled")

	thaw()
	c.lead("rm-2")
	c.runsAJob()
}

// freeze blocks every write. A shell thaws the disk when its input ends, so even if the test is killed.
func (d disk) freeze() (thaw func()) {
	shell := exec.Command("sh", "-c", `fsfreeze --freeze "$0" && { echo frozen; read -r _; fsfreeze --unfreeze "$0"; }`, d.path)
	shell.Stderr, shell.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	input, output := rig.Must(shell.StdinPipe()), rig.Must(shell.StdoutPipe())
	rig.OK(d.t, shell.Start())
	thaw = sync.OnceFunc(func() { rig.OK(d.t, errors.Join(input.Close(), shell.Wait())) })
	d.t.Cleanup(thaw)
	_, err := output.Read(make([]byte, len("frozen\n")))
	rig.OK(d.t, err)
	return thaw
}
