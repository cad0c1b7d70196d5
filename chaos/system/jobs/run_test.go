//go:build system

package jobs_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestSixTasksPrintTheDigestOfAStagedFile(t *testing.T) {
	t.Parallel()
	for _, replicas := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			c := rig.Start(t, local.Options{Replicas: replicas, Nodes: 3})
			content, dir := make([]byte, 3<<20+1), t.TempDir()
			rand.Read(content)
			write(t, dir, "F", string(content))

			run := c.Exec(dir, rig.Binary, "run", "-n", "6", "--file", "F", "--", "sha256sum", "F")
			same(t, "the output", run.Succeeds(), strings.Repeat(fmt.Sprintf("%x  F\n", sha256.Sum256(content)), 6))
			same(t, "the notices", notices(run), "")
			rig.Eventually(t, "a minority of the replicas may fail", func() bool {
				return report[struct{ FailureTolerance int }](c, "cluster", "status").FailureTolerance == replicas/2
			})
			awaitEmpty(t, c)
		})
	}
}

func TestRunReturnsItsTasksStatus(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{})
	refused(t, c.Plyard("run", "--", "sh", "-c", "exit 7"), 7, "task 0", "exited with status 7")
	refused(t, c.Plyard("run", "--", "sh", "-c", "kill -TERM $$"), 143, "killed by signal 15")
	refused(t, c.Plyard("run", "--timeout", "1s", "--", "sleep", "600"), 1, "time limit of 1s")
	c.Plyard("run", "-n", "3", "--", "sh", "-c", "exit $((PLYARD_TASK_INDEX == 1 ? 7 : 0))").Exits(7, "task 1")

	id := printedID(c.Plyard("run", "--detach", "--", "sh", "-c", "exit 7"))
	c.Plyard("app", "wait", id).Exits(1, "exited with status 7")
	same(t, "the explanation", c.Plyard("app", "explain", id).Succeeds(), "It has ended with final status FAILED, and waits for nothing.\n")
	awaitEmpty(t, c)
}

func TestATaskKnowsWhoAndWhereItIs(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	output := c.Plyard("run", "-n", "2", "--", "sh", "-c", "echo $PLYARD_TASK_INDEX $PLYARD_TASK_COUNT $PLYARD_APP_ID $PLYARD_CONTAINER_ID $PLYARD_NODE").Succeeds()
	id := allApps(c)[0].ID
	tasks := tasksOf(c, id)
	same(t, "the variables", sortedLines(output), []string{
		fmt.Sprintf("0 2 %s %s node-1", id, tasks[0].ID),
		fmt.Sprintf("1 2 %s %s node-1", id, tasks[1].ID),
	})
}

func TestATaskThatFailsOnceSucceedsWithOneRetry(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{})
	failing := func(times int) *rig.Command {
		return c.Plyard("run", "--retries", "1", "--", "sh", "-c", `echo run | tee -a "$0/runs"; [ "$(wc -l <"$0/runs")" -gt "$1" ] || exit 3`, t.TempDir(), strconv.Itoa(times))
	}
	same(t, "the runs", failing(1).Exits(0, "exited with status 3", "task 0 runs again").Stdout(), "run\nrun\n")
	same(t, "the runs", failing(2).Exits(3, "failed").Stdout(), "run\nrun\n")
}

func TestTwoHundredTasksEachRunOnceOnRoomForTwenty(t *testing.T) {
	c := rig.Start(t, rig.With(local.Options{Nodes: 2}, local.Nodes, "vcores", "10"))
	job := c.Job(200, "--memory", "64m")
	job.AwaitStarts(20)
	same(t, "the wait", waitOf(c, string(job.ID())), wait{Count: 180, Code: "NO_ROOM"})
	same(t, "the starts while the first twenty run", len(job.Starts()), 20)
	job.SucceedsOnce()
	awaitEmpty(t, c)
}

func TestFiftyJobsSubmittedAtOnceEachRunOnce(t *testing.T) {
	c := rig.Start(t, rig.With(local.Options{Nodes: 2}, local.Nodes, "vcores", "10", "memory", "2g"))
	var jobs []*rig.Job
	for range 50 {
		jobs = append(jobs, c.Job(1, "--memory", "64m"))
	}
	rig.Eventually(t, "all are accepted", func() bool { return len(rig.Must(c.Admin.Apps(t.Context(), false))) == 50 })
	for _, job := range jobs {
		job.ReleaseAll()
	}
	for _, job := range jobs {
		job.SucceedsOnce()
	}
	apps := allApps(c)
	if len(apps) != 50 || slices.ContainsFunc(apps, func(a app) bool { return a.FinalStatus != "SUCCEEDED" }) {
		t.Errorf("the applications are %+v", apps)
	}
	awaitEmpty(t, c)
}

func TestCtrlCKillsAnAttachedJobAndSaysSo(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{})
	job := c.Job(3)
	job.AwaitStarts(3)
	id := string(job.ID())
	job.Signal(syscall.SIGINT)
	job.Exits(130, "interrupted: "+id+" was killed")
	c.Plyard("app", "wait", id).Exits(1, id+" was killed by ", "its client received SIGINT")
	awaitEmpty(t, c)
}

func TestCtrlCOnlyEndsACommandThatWatches(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	job := c.Job(1)
	logs := c.Plyard("logs", "-f", string(job.ID()))
	awaitOutput(t, logs, "task 0 begins")
	logs.Signal(syscall.SIGINT)
	if logs.Status() == 0 {
		t.Error("an interrupted command returned 0")
	}
	job.SucceedsOnce()
}
