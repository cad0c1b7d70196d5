//go:build system

package faults_test

import (
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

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
	c.statusComesToTell("Failure tolerance: 0", "its disk takes no writes", "Warning from rm-2", "no space left")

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

func TestALeaderWithAFullDiskRefusesNoneOfManySubmissions(t *testing.T) {
	d := smallDisk(t)
	c := start(t, local.Options{Nodes: 1})
	c.moveTo(d, "rm-2")
	c.lead("rm-2")
	defer d.fill()()

	var submitters errgroup.Group
	for range 16 {
		submitters.Go(func() error {
			_, err := c.Admin.Submit(t.Context(), &pb.Submission{Master: &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: []string{"true"}}}})
			return err
		})
	}
	rig.OK(t, submitters.Wait())
}

func TestTheOnlyReplicasFullDiskRefusesNewWorkAndLosesNothing(t *testing.T) {
	d := smallDisk(t)
	c := start(t, local.Options{Replicas: 1, Nodes: 1})
	c.moveTo(d, "rm-1")
	job := c.Job(1)
	task := job.AwaitStarts(1)[0]
	c.awaitRunning(task.Container)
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

func TestANodeWhoseDiskFailsGivesUpItsTasks(t *testing.T) {
	d := realDisk(t)
	c := start(t, local.Options{Replicas: 1, Nodes: 2})
	c.moveTo(d, "node-2")
	job := c.jobOn("node-2", 1)

	folder := filepath.Join(d.path, "node-2")
	system(t, "chattr", "+i", folder)
	t.Cleanup(func() { system(t, "chattr", "-i", folder) })
	c.endsBy(job.Starts()[0].Container, pb.Cause_CAUSE_NODE_UNHEALTHY)
	c.tells("node status node-2", "UNHEALTHY", "FAILED", "the disk of")
	job.ReleaseAll()
	says(t, job.Exits(0).Stderr(), "unhealthy", "runs again on node-1")
}

func TestALeaderWhoseDiskStallsIsReplaced(t *testing.T) {
	d := realDisk(t)
	c := start(t, local.Options{Nodes: 2})
	c.moveTo(d, "rm-2")
	job := c.jobOn("node-2", 2)
	c.lead("rm-2")

	thaw := d.freeze()
	job.Release(0, 0)
	c.runsAJob("--file", newDataFile(t, 1).path)
	c.awaitLeaderOtherThan("rm-2")
	job.SucceedsOnce()
	c.statusComesToTell("Failure tolerance: 0", "Warning from rm-2: its disk has stalled")

	thaw()
	c.lead("rm-2")
	c.runsAJob()
}

func TestALeaderWithNoRoomForOneFileRefusesNothing(t *testing.T) {
	d := smallDisk(t)
	c := start(t, local.Options{Nodes: 1})
	c.moveTo(d, "rm-2")
	c.lead("rm-1")
	file := rig.Must(c.Admin.Stage(t.Context(), client.LocalFile{Path: newDataFile(t, 48).path}, nil))
	c.statusComesToTell("Warning from rm-2", "cannot bring its files up to date", "too full for 48MiB more")

	c.lead("rm-2")
	job := &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: []string{"test", "-s", "data"}}}
	id := rig.Must(c.Admin.Submit(t.Context(), &pb.Submission{Files: []*pb.File{file}, Master: job}))
	rig.Eventually(t, "the job has ended", func() bool { return !c.app(id).FinishTime.IsZero() })
	says(t, c.app(id).FinalStatus, "SUCCEEDED")

	c.runsAJob("--file", newDataFile(t, 48).path)
	c.awaitLeaderOtherThan("rm-2")
}
