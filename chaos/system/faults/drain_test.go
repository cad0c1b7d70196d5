//go:build system

package faults_test

import (
	"os"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (c cluster) takesNoWork(node string) {
	c.t.Helper()
	if c.runsAJob("--prefer-node", node) == node {
		c.t.Fatalf("%s was given a new task", node)
	}
}

func TestADrainLetsTasksFinishAndAnUndrainEndsIt(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	job := c.jobOn("node-2", 2)

	drain := c.Plyard("node", "drain", "node-2", "--wait")
	c.awaitNode("node-2", "DECOMMISSIONING")
	c.takesNoWork("node-2")
	c.failover()
	if drain.Ended() {
		t.Fatalf("the wait ended while tasks run: %s", drain.Stderr())
	}
	job.SucceedsOnce()
	says(t, drain.Succeeds(), "DECOMMISSIONED")

	c.restart("node-2", nil, func() {})
	c.takesNoWork("node-2")
	c.tells("node undrain node-2", "RUNNING")
	c.takesWork("node-2")
}

func TestADrainsDeadlineSurvivesAFailover(t *testing.T) {
	c := start(t, local.Options{})
	job, spared := c.jobOn("node-2", 1), c.jobOn("node-3", 1)
	first := job.Starts()[0]

	// The deadline of node-3 comes first, so it has passed when that of node-2 has.
	rig.Must(c.Admin.Drain(t.Context(), "node-3", 10*time.Second))
	rig.Must(c.Admin.Undrain(t.Context(), "node-3"))
	c.tells("node drain node-2 --timeout 10s", "DECOMMISSIONING")
	deadline := c.node("node-2").GetDrainDeadline().AsTime()
	c.failover()
	if now := c.node("node-2").GetDrainDeadline().AsTime(); !now.Equal(deadline) {
		t.Errorf("the deadline moved from %v to %v", deadline, now)
	}

	c.changeLeadersUntil("the task is stopped", func() bool { return !alive(first.PID) })
	if ended := c.endsBy(first.Container, pb.Cause_CAUSE_NODE_DRAINED).GetFinishTime().AsTime(); ended.Before(deadline) {
		t.Errorf("the task was stopped at %v, before the deadline of %v", ended, deadline)
	}
	if again := job.AwaitStarts(2)[1]; again.Node == "node-2" {
		t.Error("the task runs again on the drained node")
	}
	c.awaitNode("node-2", "DECOMMISSIONED")
	job.ReleaseAll()
	job.Succeeds()
	says(t, job.Stderr(), "drain", "runs again")
	spared.SucceedsOnce()
	c.awaitNode("node-3", "RUNNING")
	c.takesWork("node-3")
}

func TestDrainingAMastersNodeCostsNoAttempt(t *testing.T) {
	c := start(t, rig.With(local.Options{}, "node-3", "memory", "8GiB"))
	job := c.jobOn("node-2", 1, "--max-attempts=2")
	drained := job.Master().GetNode()
	c.tells("node drain --timeout 0 --wait "+drained, "DECOMMISSIONED")
	c.takesNoWork(drained)
	job.SucceedsOnce()
	c.tells("app status "+string(job.ID()), "Attempt 1", "drain", "Counted: no", "Attempt 2", "FINISHED")
}

func TestRemovingANodeEndsItsContainersAtOnce(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	job := c.jobOn("node-2", 1)
	first := job.Starts()[0]
	c.Plyard("node", "remove", "node-2").Exits(1, "is running", "stop it first")
	c.Plyard("node", "remove", "node-9").Exits(1, "node-9")

	rig.OK(t, c.Kill("node-2"))
	rig.Eventually(t, "the leader misses node-2", func() bool { return !c.node("node-2").GetConnected() })
	c.tells("node remove node-2", "node-2")
	c.Plyard("node", "status", "node-2").Exits(1, "node-2")
	job.AwaitStarts(2)

	rig.OK(t, c.Start(t.Context(), "node-2"))
	awaitDeath(t, "the stale task", first.PID)
	c.takesWork("node-2")
	job.ReleaseAll()
	job.Succeeds()
	says(t, job.Stderr(), "node-2 was removed", "runs again on node-1")
}

func TestAHealthScriptEmptiesANodeUntilItPasses(t *testing.T) {
	verdict := write(t, "verdict", "all is well\n")
	script := write(t, "check", "#!/bin/sh\nexec cat '"+verdict+"'\n")
	c := start(t, rig.With(local.Options{Nodes: 2}, "node-2", "health-script", script, "health-interval", "200ms"))
	job := c.jobOn("node-2", 1)

	rig.OK(t, os.WriteFile(verdict, []byte("checking\r\nERROR the fan has stopped\r\n"), 0o600))
	c.endsBy(job.Starts()[0].Container, pb.Cause_CAUSE_NODE_UNHEALTHY)
	c.tells("node status node-2", "UNHEALTHY", "ERROR the fan has stopped")
	c.failover()
	c.takesNoWork("node-2")

	rig.OK(t, os.WriteFile(verdict, nil, 0o600))
	c.awaitNode("node-2", "RUNNING")
	c.takesWork("node-2")
	job.ReleaseAll()
	job.Succeeds()
	says(t, job.Stderr(), "health", "runs again on node-1")
}
