//go:build system

package crashes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/client"
)

func TestTasksEndWhileEveryDaemonIsDead(t *testing.T) {
	t.Parallel()
	t.Run("from the log", func(t *testing.T) {
		blackOut(t, rig.Start(t, local.Options{}), func() {})
	})
	t.Run("from snapshots", func(t *testing.T) {
		c := rig.Start(t, rig.With(local.Options{}, local.Replicas, "snapshot-every", "1", "trailing-entries", "1"))
		blackOut(t, c, func() {
			index := replicaStatus(t, c, c.Leader()).Report.GetAppliedIndex()
			rig.Eventually(t, "every replica has the jobs in a snapshot", func() bool {
				return !slices.ContainsFunc(rig.Must(c.Admin.Status(t.Context())).Replicas, func(r client.ReplicaStatus) bool {
					return r.Report.GetSnapshotIndex() < index
				})
			})
		})
	})
}

func replicaStatus(t *testing.T, c *rig.Cluster, name string) client.ReplicaStatus {
	replicas := rig.Must(c.Admin.Status(t.Context())).Replicas
	return replicas[slices.IndexFunc(replicas, func(r client.ReplicaStatus) bool { return string(r.Name) == name })]
}

// blackOut kills every daemon under three jobs. The tasks of the first all succeed meanwhile. Those of the
// second end in every way, and its master dies too. The third outlasts the outage.
func blackOut(t *testing.T, c *rig.Cluster, beforehand func()) {
	statuses := []int{0, 7, 0, 255}
	good, mixed, long := c.Job(3), c.Job(len(statuses)+1), c.Job(2)
	ending := slices.Concat(good.AwaitStarts(3), mixed.AwaitStarts(len(statuses)+1))
	long.AwaitStarts(2)
	master, _ := masterPIDs(c, mixed.Master())
	beforehand()

	each(t, daemons(c, ""), c.Kill)
	kill(t, master)
	good.ReleaseAll()
	want := map[int]string{}
	for _, task := range mixed.Starts() {
		if task.Task == len(statuses) {
			kill(t, task.PID)
			want[task.Task] = "was killed by signal 9"
		} else {
			mixed.Release(task.Task, statuses[task.Task])
			want[task.Task] = fmt.Sprint("exited with status ", statuses[task.Task])
		}
	}
	for _, task := range ending {
		awaitEnd(t, task.PID)
	}
	c.Revive()

	good.SucceedsOnce()
	if !slices.Contains([]int{7, 255, 128 + 9}, mixed.Status()) || !strings.Contains(mixed.Stderr(), "and 2 more tasks failed") {
		t.Errorf("the job of which three tasks failed returned %d:\n%s", mixed.Status(), mixed.Stderr())
	}
	if starts := mixed.Starts(); len(starts) != len(want) {
		t.Errorf("its starts are %v", starts)
	}
	for _, task := range mixed.Starts() {
		if got := rig.Must(c.Admin.Container(t.Context(), task.Container)).GetEnding().Describe(); got != want[task.Task] {
			t.Errorf("task %d %s, but the cluster says that it %s", task.Task, want[task.Task], got)
		}
	}
	long.SucceedsOnce()
	for job, attempts := range map[*rig.Job]int{good: 1, mixed: 2, long: 1} {
		wantAttempts(t, c, job.ID(), attempts)
	}
	awaitIdle(t, c)
}
