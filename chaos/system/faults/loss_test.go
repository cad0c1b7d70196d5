//go:build system

package faults_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const nodeTimeout = 6 * time.Second

// absences are the ways for a NodeManager to stay away while its containers run on.
var absences = map[string]func(c cluster, node string) (back func()){
	"killed": func(c cluster, node string) func() {
		rig.OK(c.t, c.Kill(node))
		return func() { rig.OK(c.t, c.Start(c.t.Context(), node)) }
	},
	"frozen": cluster.freeze,
}

func TestALostNodesTasksRunElsewhereAndItsStaleOnesDie(t *testing.T) {
	t.Parallel()
	for name, leave := range absences {
		t.Run(name, func(t *testing.T) {
			c := start(t, local.Options{}, "node-timeout", nodeTimeout.String())
			job, careful := c.jobOn("node-2", 2), c.jobOn("node-2", 1, "--at-most-once")
			stale := append(job.Starts(), careful.Starts()...)

			back := leave(c, "node-2")
			for _, again := range job.AwaitStarts(4)[2:] {
				if again.Node == "node-2" {
					t.Fatalf("task %d runs again on the lost node", again.Task)
				}
			}
			c.tells("node list", "node-2 LOST")
			careful.Exits(1)
			says(t, careful.Stderr(), "node-2 was silent for", "at most once")
			for _, task := range stale {
				if c.endsBy(task.Container, pb.Cause_CAUSE_NODE_LOST); !alive(task.PID) {
					t.Fatalf("%s died while its NodeManager was away", task.Container)
				}
			}

			back()
			for _, task := range stale {
				awaitDeath(t, "the stale "+string(task.Container), task.PID)
			}
			c.takesWork("node-2")
			job.ReleaseAll()
			job.Succeeds()
			says(t, job.Stderr(), "node-2 was silent for", "runs again on")
			if strings.Count(job.Stderr(), "went with its node") > 2 {
				t.Errorf("the loss of two tasks' logs is told more than twice:\n%s", job.Stderr())
			}
			c.tells("app events "+string(job.ID()), "CONTAINER_ENDED", "node-2 was silent for")
			if len(job.Starts()) != 4 || len(careful.Starts()) != 1 {
				t.Errorf("the starts are %v and, at most once, %v", job.Starts(), careful.Starts())
			}
		})
	}
}

func TestAMastersLostNodeCostsNoAttempt(t *testing.T) {
	c := start(t, rig.With(local.Options{}, "node-3", "memory", "8GiB"), "node-timeout", nodeTimeout.String())
	job := c.jobOn("node-2", 2, "--max-attempts=2")

	// Two counted failures would end the job. First the NodeManager is away, then the whole machine.
	for _, dies := range []bool{false, true} {
		old := job.Master()
		pid, shim := c.PIDs(old.GetNode(), ids.Container(old.GetContainerId()))
		rig.OK(t, c.Kill(old.GetNode()))
		if dies {
			rig.OK(t, syscall.Kill(shim, syscall.SIGKILL))
			rig.OK(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		rig.Eventually(t, "another master has taken over", func() bool { return job.Master().GetId() != old.GetId() })
		rig.OK(t, c.Start(t.Context(), old.GetNode()))
		awaitDeath(t, "the old master", pid)
	}
	job.SucceedsOnce()
	c.tells("app status "+string(job.ID()), "Attempt 1", "was silent for", "Counted: no", "Attempt 2", "was silent for", "Counted: no", "Attempt 3", "FINISHED")
	c.tells("app events "+string(job.ID()), "attempt 1 failed (a fault of the platform, not counted)", "attempt 2 failed (a fault of the platform, not counted)")
}

func TestTheBrakeHoldsWhenMostNodesFallSilent(t *testing.T) {
	c := start(t, local.Options{}, "node-timeout", nodeTimeout.String())
	jobs := []*rig.Job{c.jobOn("node-2", 1), c.jobOn("node-3", 1)}
	braking := func() bool {
		status := c.Plyard("cluster", "status")
		status.Status()
		return strings.Contains(status.Stdout(), "brake")
	}

	thaw2, thaw3 := c.freeze("node-2"), c.freeze("node-3")
	rig.Eventually(t, "both nodes are well past their timeout", func() bool {
		return time.Since(c.node("node-3").GetLastHeard().AsTime()) > nodeTimeout*3/2 && braking()
	})
	c.statusComesToTell("2 of 3 nodes are silent, so the brake on node loss is on")
	c.tells("node list", "node-2 RUNNING", "node-3 RUNNING")

	thaw2()
	thaw3()
	rig.Eventually(t, "the brake is off", func() bool { return !braking() })
	for _, job := range jobs {
		job.SucceedsOnce()
	}
}
