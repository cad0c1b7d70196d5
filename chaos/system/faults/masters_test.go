//go:build system

package faults_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// running waits until an application has one running task, other than that given, and returns it
// with the master.
func (c cluster) running(id ids.App, not *pb.Container) (master, task *pb.Container) {
	c.t.Helper()
	rig.Eventually(c.t, "a master and its task run", func() bool {
		master, task = nil, nil
		for _, container := range rig.Must(c.Admin.Containers(c.t.Context(), id, false)) {
			switch {
			case container.GetStartTime() == nil:
			case container.GetMaster():
				master = container
			case container.GetId() != not.GetId():
				task = container
			}
		}
		return master != nil && task != nil
	})
	return master, task
}

func (c cluster) pid(container *pb.Container) int {
	pid, _ := c.PIDs(container.GetNode(), ids.Container(container.GetId()))
	return pid
}

// onlyApp waits for the cluster's first application.
func (c cluster) onlyApp() (id ids.App) {
	c.t.Helper()
	rig.Eventually(c.t, "an application is accepted", func() bool {
		for _, a := range rig.Must(c.Admin.Apps(c.t.Context(), true)) {
			id = ids.App(a.GetId())
		}
		return id != ""
	})
	return id
}

func TestAHungMasterIsReplaced(t *testing.T) {
	c := start(t, local.Options{Nodes: 2}, "master-timeout", "6s", "register-timeout", "6s")
	mute := c.submit("max-attempts: 1\nmaster: {command: [sleep, 600]}", "--wait")
	job := c.jobOn("node-2", 2)
	hung, _ := c.PIDs("node-1", ids.Container(job.Master().GetContainerId()))
	rig.OK(t, syscall.Kill(hung, syscall.SIGSTOP))

	awaitDeath(t, "the hung master", hung)
	job.SucceedsOnce()
	says(t, job.Stderr(), "the master is restarted", "no heartbeat for 6s")
	c.tells("app status "+string(job.ID()), "Attempt 1", "FAILED", "node-1", "Ended:", "no heartbeat for 6s", "Counted: yes", "Attempt 2", "FINISHED")
	says(t, mute.Exits(1).Stderr(), "did not register within 6s")
}

func TestACrashLoopEndsAtTheAttemptLimit(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	bystander := c.jobOn("node-2", 1)
	id := strings.TrimSpace(c.submit("max-attempts: 4\nmaster: {command: [sh, -c, 'echo out of cheese >&2; exit 7']}").Succeeds())
	rig.Eventually(t, "it has crashed twice", func() bool { return len(c.app(ids.App(id)).Attempts) > 2 })
	c.failover()
	c.runsAJob()

	says(t, c.Plyard("app", "wait", id).Exits(1).Stderr(), "4 attempts failed within 10m", "status 7")
	attempts := c.app(ids.App(id)).Attempts
	if len(attempts) != 4 {
		t.Fatalf("there were %d attempts", len(attempts))
	}
	for i, pause := range []time.Duration{0, 0, time.Second, 2 * time.Second} {
		if a := attempts[i]; !a.Counted || a.FinishTime.Sub(a.StartTime) < pause || !strings.Contains(a.Diagnostics, "status 7") {
			t.Errorf("attempt %d, which had to wait %v, is %+v", i+1, pause, a)
		}
	}
	c.tells("app events "+id, "failure 1 of 4", "failure 2 of 4", "failure 3 of 4", "failure 4 of 4", "FAILED")
	c.tells("app status "+id, "FAILED")
	if logs := c.Plyard("logs", id, "--stream=stderr").Succeeds(); strings.Count(logs, "out of cheese") != 4 {
		t.Errorf("the masters' logs are %q", logs)
	}
	bystander.SucceedsOnce()
}

func TestOneAttemptMeansOne(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	job := c.jobOn("node-2", 2, "--max-attempts=1")
	c.Plyard("container", "signal", job.Master().GetContainerId(), "KILL").Succeeds()

	says(t, job.Exits(1).Stderr(), "its only attempt failed", "signal 9")
	for _, task := range job.Starts() {
		awaitDeath(t, "the task", task.PID)
	}
	if a := c.app(job.ID()); a.State != "FAILED" || len(a.Attempts) != 1 {
		t.Errorf("it ended as %+v", a)
	}
}

func TestDiscardedContainersEndWithTheirMaster(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	gate := t.TempDir() + "/open"
	run := c.submit(fmt.Sprintf("keep-containers: false\nshell: {command: [sh, -c, 'until [ -e $0 ]; do sleep 0.1; done', %s]}", gate), "--wait")
	id := c.onlyApp()
	master, task := c.running(id, nil)
	pid := c.pid(task)
	c.Plyard("container", "signal", master.GetId(), "KILL").Succeeds()

	c.endsBy(ids.Container(task.GetId()), pb.Cause_CAUSE_ATTEMPT_ENDED)
	awaitDeath(t, "the discarded task", pid)
	c.running(id, task)
	rig.OK(t, syscall.Mkdir(gate, 0o700))
	run.Succeeds()
	says(t, run.Stderr(), "attempt 1 failed", "runs again")
}

func TestATaskFindsEachOfItsMasters(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	run := c.submit("master: {command: "+role("master", self(), "play", "seeker")+"}", "--wait")
	id := c.onlyApp()
	master, _ := c.running(id, nil)
	first := fmt.Sprintf("pid-%d.invalid:80", c.pid(master))
	rig.Eventually(t, "the task has found its master", func() bool { return strings.Contains(run.Stdout(), first) })

	c.failover()
	c.Plyard("container", "signal", master.GetId(), "KILL").Succeeds()
	output := run.Succeeds()
	second := rig.Must(c.Admin.App(t.Context(), id)).GetAttempts()[1].GetAddress()
	says(t, output, first, second)
	c.tells("app status "+string(id), "Attempt 1", first, "Attempt 2", second)
}
