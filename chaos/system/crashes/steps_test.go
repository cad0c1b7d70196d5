//go:build system

package crashes_test

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestADeathAtAnyPointOfAJobDoublesAndLeaksNothing(t *testing.T) {
	t.Parallel()
	byVictim := map[string][]crashpoint.Point{}
	for _, point := range slices.Sorted(maps.Keys(jobPoints)) {
		byVictim[victimAt(point)] = append(byVictim[victimAt(point)], point)
	}
	for victim, points := range byVictim {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, patient(local.Options{Nodes: 2}))
			for _, point := range points {
				runOrStop(t, string(point), func(t *testing.T) { crashThroughAJob(t, c.For(t), point) })
			}
		})
	}
}

func crashThroughAJob(t *testing.T, c *rig.Cluster, point crashpoint.Point) {
	during := func(s stage, step func(), done func() bool) {
		t.Helper()
		if jobPoints[point]&s != 0 {
			crashAt(t, c, point, step, done)
			return
		}
		step()
		rig.Eventually(t, "the stage is over", done)
	}
	// No cache or store has these bytes yet.
	dir, content := t.TempDir(), rand.Text()
	file, archive := filepath.Join(dir, "file"), filepath.Join(dir, "tree.zip")
	rig.OK(t, os.WriteFile(file, []byte(content), 0o600))
	rig.OK(t, os.WriteFile(archive, zipOf("leaf", content), 0o600))
	earlier := len(rig.Must(c.Admin.Apps(t.Context(), true)))

	var job *rig.Job
	started := func(n int) func() bool { return func() bool { return len(job.AwaitStarts(n)) >= n } }
	during(opening, func() {
		// A task that never began may run again even so, and the cluster must be sure that it did not.
		job = c.Job(3, wholeNode, "--at-most-once", "--file", file, "--archive", archive+"#tree", "--output", "file", "--output-dir", filepath.Join(dir, "out"))
	}, started(2))
	during(turning, func() {
		job.Release(job.Starts()[0].Task, 0)
	}, started(3))

	// The master is held back until the tasks have left, or they would take the point.
	master, _ := masterPIDs(c, job.Master())
	rig.OK(t, syscall.Kill(master, syscall.SIGSTOP))
	job.ReleaseAll()
	rig.Eventually(t, "only the master is left", func() bool {
		return len(rig.Must(filepath.Glob(filepath.Join(c.Dir(), "node-*", "containers", "*")))) == 1
	})
	during(closing, func() { rig.OK(t, syscall.Kill(master, syscall.SIGCONT)) }, job.Ended)

	job.SucceedsOnce()
	for task := range 3 {
		if got := contentOf(filepath.Join(dir, "out", fmt.Sprint("task-", task), "file")); got != content {
			t.Errorf("the output of task %d is %q, want %q", task, got, content)
		}
	}
	if apps := rig.Must(c.Admin.Apps(t.Context(), true)); len(apps) != earlier+1 {
		t.Errorf("one submission made these applications: %v", apps[earlier:])
	}
	awaitIdle(t, c)
}

func zipOf(name, content string) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	rig.Must(rig.Must(w.Create(name)).Write([]byte(content)))
	rig.Must(0, w.Close())
	return packed.Bytes()
}

// awaitRunning waits until the cluster has recorded the starts of a job's tasks, so that no report is on its way.
func awaitRunning(t *testing.T, c *rig.Cluster, job *rig.Job, tasks int) []rig.TaskStart {
	t.Helper()
	for _, task := range job.AwaitStarts(tasks) {
		rig.Eventually(t, string(task.Container)+" is known to run", func() bool {
			return rig.Must(c.Admin.Container(t.Context(), task.Container)).GetState() == pb.ContainerState_CONTAINER_STATE_RUNNING
		})
	}
	return job.Starts()
}

func TestADeathAtAnyPointOfAKillLeavesNothing(t *testing.T) {
	t.Parallel()
	cluster := rig.Start(t, local.Options{Nodes: 2})
	for _, point := range stopPoints {
		runOrStop(t, string(point), func(t *testing.T) {
			c := cluster.For(t)
			job := c.Job(3, wholeNode)
			tasks := awaitRunning(t, c, job, 2)
			crashAt(t, c, point, func() { c.Plyard("app", "kill", string(job.ID()), "--reason", "no longer wanted").Succeeds() }, job.Ended)
			job.Exits(1, "no longer wanted")
			awaitIdle(t, c)
			for _, task := range tasks {
				if ending := rig.Must(c.Admin.Container(t.Context(), task.Container)).GetEnding(); ending.GetCause() != pb.Cause_CAUSE_APPLICATION_ENDED {
					t.Errorf("task %d %s", task.Task, ending.Describe())
				}
			}
			if starts := job.Starts(); len(starts) != 2 {
				t.Errorf("the starts are %v", starts)
			}
			wantAttempts(t, c, job.ID(), 1)
		})
	}
}

func TestADeathAtAnyPointOfAResizeLeavesTheCgroupAndTheStateAgreed(t *testing.T) {
	t.Parallel()
	cluster := rig.Start(t, local.Options{Nodes: 1})
	job := cluster.Job(1)
	task := awaitRunning(t, cluster, job, 1)[0]
	for _, point := range resizePoints {
		runOrStop(t, string(point), func(t *testing.T) {
			c := cluster.For(t)
			for _, mib := range []int64{1024, 256} {
				var resize *rig.Command
				crashAt(t, c, point, func() {
					resize = c.Plyard("container", "resize", string(task.Container), "--memory", fmt.Sprint(mib))
				}, func() bool { return resize.Ended() })
				resize.Succeeds()
				wantSize(t, c, task, mib)
			}
		})
	}
	job.SucceedsOnce()
	awaitIdle(t, cluster)
}

func wantSize(t *testing.T, c *rig.Cluster, task rig.TaskStart, mib int64) {
	t.Helper()
	const masterMiB = 128
	container, node := rig.Must(c.Admin.Container(t.Context(), task.Container)), rig.Must(c.Admin.Node(t.Context(), ids.Node(task.Node)))
	if container.GetResources().GetMemoryMib() != mib || container.GetResizingTo() != nil || node.GetAllocated().GetMemoryMib() != mib+masterMiB {
		t.Errorf("want %d MiB, but the container is %v, on %v", mib, container, node)
	}
	if node.GetInfo().GetEnforcement() == "none" {
		t.Skip("this account cannot make cgroups")
	}
	limits := append(cgroupFiles(c, string(task.Container)+"/memory.max"), cgroupFiles(c, string(task.Container)+"/memory.limit_in_bytes")...)
	if len(limits) != 1 || strings.TrimSpace(contentOf(limits[0])) != fmt.Sprint(mib<<20) {
		t.Errorf("want one cgroup with a limit of %d MiB: see %v", mib, limits)
	}
}

func TestANodeDiesAsItMeetsANewLeader(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{})
	job := c.Job(4, wholeNode)
	job.AwaitStarts(3)
	for _, point := range failoverPoints {
		crashAt(t, c, point, func() { leadWith(t, c, c.Followers()[0]) }, func() bool { return true })
	}
	job.SucceedsOnce()
	awaitIdle(t, c)
}
