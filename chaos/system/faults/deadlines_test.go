//go:build system

package faults_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestATimeLimitSurvivesAFailover(t *testing.T) {
	const limit = 12 * time.Second
	c := start(t, local.Options{Nodes: 1})
	job := c.Job(1, "--timeout", limit.String())
	task, deadline := job.AwaitStarts(1)[0], job.App().GetDeadline().AsTime()
	c.failover()
	c.changeLeadersUntil("the job has ended", job.Ended)

	if job.Status() == 0 {
		t.Error("a job that ran out of time succeeded")
	}
	says(t, job.Stderr(), "time limit of 12s")
	awaitDeath(t, "the task", task.PID)
	if a := c.app(job.ID()); a.State != "KILLED" || a.Deadline.Sub(deadline).Abs() > time.Millisecond || a.FinishTime.Sub(a.SubmitTime) < limit {
		t.Errorf("with a deadline of %v, it ended as %+v", deadline, a)
	}
}

func TestAnUnstartedGrantExpiresAfterAFailover(t *testing.T) {
	const limit = 4 * time.Second
	c := start(t, local.Options{Nodes: 1}, "grant-timeout", limit.String())
	m := c.bareMaster()
	rig.OK(t, m.commit(&pb.CommitRequest{Asks: []*pb.Ask{{Id: "idle", Count: 1, Resources: &pb.Resources{MemoryMib: 64, Vcores: 1}}}}))
	var granted []*pb.Container
	rig.Eventually(t, "the container is granted", func() bool {
		granted = rig.Must(c.Admin.Containers(t.Context(), m.app, true))
		return len(granted) > 0
	})
	c.failover()

	ended := c.endsBy(ids.Container(granted[0].GetId()), pb.Cause_CAUSE_EXPIRED)
	if waited := ended.GetFinishTime().AsTime().Sub(ended.GetGrantTime().AsTime()); waited < limit || !ended.GetEnding().GetNeverRan() {
		t.Errorf("it ended after %v as %v", waited, ended.GetEnding())
	}
	if held := c.node("node-1").GetAllocated(); held.GetMemoryMib() != 0 {
		t.Errorf("the node still holds %v", held)
	}
	c.tells("app events "+string(m.app), "CONTAINER_ENDED", "in time")
}

func TestAKillOutlivesItsLeader(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	job := c.jobOn("node-2", 2)

	// The tasks' node can hear of the kill only from the next leader.
	rig.OK(t, c.Kill("node-2"))
	leader := c.Leader()
	c.Plyard("app", "kill", string(job.ID()), "--reason", "wrong input").Succeeds()
	rig.OK(t, c.Kill(leader))
	c.Revive()

	for _, task := range job.Starts() {
		c.endsBy(task.Container, pb.Cause_CAUSE_APPLICATION_ENDED)
		awaitDeath(t, "the task", task.PID)
	}
	if job.Status() == 0 {
		t.Error("a killed job succeeded")
	}
	says(t, job.Stderr(), "wrong input")
	if a := c.app(job.ID()); a.State != "KILLED" || len(a.Attempts) != 1 || len(job.Starts()) != 2 {
		t.Errorf("it ended as %+v, after the starts %v", a, job.Starts())
	}
}

func TestARequestIDGivesOneJob(t *testing.T) {
	c := start(t, local.Options{Nodes: 1})
	input := write(t, "input", "hello\n")
	command := []string{"--request-id=nightly", "--file", input, "--", "sh", "-c", "cat input; echo $PLYARD_CONTAINER_ID; exit 3"}
	run := func() *rig.Command { return c.Plyard(append([]string{"run"}, command...)...) }

	first, rival := run(), run()
	output, id := first.Exits(3).Stdout(), c.detach(command...)
	c.failover()
	for _, again := range []*rig.Command{rival, run()} {
		if got := again.Exits(3).Stdout(); got != output {
			t.Errorf("the same request printed %q and then %q", output, got)
		}
	}
	if again := c.detach(command...); again != id {
		t.Errorf("the same request gave %s and then %s", id, again)
	}
	says(t, c.Plyard("run", "--request-id=nightly", "--", "true").Exits(1).Stderr(), "nightly", string(id))
	if apps := rig.Must(c.Admin.Apps(t.Context(), true)); len(apps) != 1 {
		t.Errorf("there are %d applications", len(apps))
	}
}
