//go:build system

package jobs_test

import (
	"slices"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

type wait struct {
	AM    bool
	Count int
	Code  string
}

// waitOf returns the first thing that "app explain" says an application waits for, if there is any.
func waitOf(c *rig.Cluster, id string) wait {
	return append(report[struct{ Waits []wait }](c, "app", "explain", id).Waits, wait{})[0]
}

func TestAWaitingJobSaysWhy(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(small, local.Nodes, "vcores", "2"))
	job := c.Job(5)
	job.AwaitStarts(2)
	id := string(job.ID())
	same(t, "the wait", waitOf(c, id), wait{Count: 3, Code: "NO_ROOM"})
	awaitOutput(t, job.Command, id+": It holds 3 containers and waits for 3 more")
	job.SucceedsOnce()

	c.Plyard("node", "drain", "node-1", "--wait").Succeeds()
	id = printedID(c.Plyard("run", "--detach", "--", "true"))
	same(t, "the wait", waitOf(c, id), wait{AM: true, Count: 1, Code: "NO_NODES"})
	c.Plyard("node", "undrain", "node-1").Succeeds()
	c.Plyard("app", "wait", id).Succeeds()
}

func TestMastersHoldAtMostHalfOfTheQueue(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(small, local.Nodes, "memory", "4g"))
	var jobs []*rig.Job
	for range 3 {
		jobs = append(jobs, c.Job(1, "--am-memory", "1g", "--memory", "64m"))
		rig.Eventually(t, "the job is accepted", func() bool { return len(allApps(c)) == len(jobs) })
	}
	jobs[0].AwaitStarts(1)
	jobs[1].AwaitStarts(1)
	same(t, "the third master's wait", waitOf(c, allApps(c)[2].ID), wait{AM: true, Count: 1, Code: "MASTER_SHARE"})
	same(t, "the memory granted", report[node](c, "node", "status", "node-1").Allocated.MemoryMiB, 2*(1024+64))

	jobs[0].SucceedsOnce()
	jobs[2].SucceedsOnce()
	jobs[1].SucceedsOnce()
	// The first master starts even if it alone takes more than half.
	c.Plyard("run", "--am-memory", "3g", "--", "true").Succeeds()
}

func TestARequestThatNoNodeCouldHoldIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(small, local.Nodes, "memory", "2g", "vcores", "4"))
	for _, flags := range [][]string{{"--memory", "3g"}, {"--vcores", "5"}, {"--resource", "gpu=1"}, {"--am-memory", "3g"}} {
		refused(t, c.Plyard(slices.Concat([]string{"run"}, flags, []string{"--", "true"})...), 1, "no node could ever hold", "2GiB, 4 vcores")
	}
	refused(t, c.Plyard("run", "--memory", "2g", "--", "true"), 1, "master")
	same(t, "the applications", allApps(c), []app{})
}
