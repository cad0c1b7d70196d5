//go:build system

package mapreduce_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

func TestAMasterThatDiesAtAnyPointCostsNoTaskItsRun(t *testing.T) {
	c := start(t, local.Options{Replicas: 1, Nodes: 2})
	for _, point := range []crashpoint.Point{
		"mapreduce.plan.saved", "mapreduce.run.committed", "mapreduce.result.received", "mapreduce.result.committed", "mapreduce.shuffle.asked",
		"mapreduce.publish.begun", "mapreduce.publish.moved", "mapreduce.publish.cleared", "mapreduce.publish.sealed",
	} {
		t.Run(string(point), func(t *testing.T) {
			reached := c.Arm(point)
			r := count(t, c, make([]string, 4), nil, "--max-containers=2").succeeds()
			same(t, "whether the point was reached", reached(), true)
			same(t, "the attempts", len(r.Attempts), 2)
			r.counts(t, map[string]int64{"runs": 4 + reducers, "output.lines": 7})
		})
	}
	for _, point := range []crashpoint.Point{"mapreduce.result.received", "mapreduce.result.committed"} {
		t.Run("with a part for the cluster to keep, at "+string(point), func(t *testing.T) {
			j := count(t, c, make([]string, 1), []string{"r0", "r1"}, "--upload")
			j.awaitStarts(3)
			c.Arm(point)
			j.release("r0", "r1")
			same(t, "the attempts", len(j.succeeds().Attempts), 2)
		})
	}
}

func TestRunningTasksOutliveMastersAndLeaders(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	j := count(t, c, make([]string, 4), []string{"m0", "m1", "r0", "r1"})
	killMaster := func() {
		before := j.report().Attempts
		j.plyard("container", "signal", before[len(before)-1].ContainerID, "KILL").Succeeds()
		j.await("there is another attempt", func() bool { return len(j.report().Attempts) > len(before) })
	}
	killLeader := func(meanwhile func()) {
		rig.OK(t, c.Kill(c.Leader()))
		meanwhile()
		c.Revive()
	}

	j.awaitStarts(4)
	killMaster()
	j.release("m0")
	killLeader(func() { j.release("m1") })
	j.awaitStarts(6)
	killLeader(func() { j.release("r0") })
	killMaster()
	if _, err := os.Stat(j.path("out/_SUCCESS")); err == nil {
		t.Error("the output is sealed while a reducer runs")
	}
	j.release("r1")
	j.succeeds().counts(t, map[string]int64{"runs": 6})
	says(t, j.Stderr(), "the master is restarted", "the job goes on")
}

// Only its node can kill a master, so one whose NodeManager is away outlives its attempt.
func TestAMasterThatWasReplacedCannotSpoilTheResult(t *testing.T) {
	c := start(t, local.Options{Replicas: 1, Nodes: 3}, "node-timeout", "8s")
	j := count(t, c, make([]string, 3), []string{"r0", "r1"})
	j.awaitStarts(5)
	old := j.report().Attempts[0]
	pid, _ := c.PIDs(old.Node, ids.Container(old.ContainerID))
	rig.OK(t, syscall.Kill(pid, syscall.SIGSTOP))
	rig.OK(t, c.Kill(old.Node))
	j.release("r0", "r1")
	same(t, "the attempts", len(rig.JSON[report](j.Command).Attempts), 2)
	j.leaves(reducers, "sort out/part-*", "cat in/*"+countWords)

	const fingerprint = "ls -liR --full-time out"
	published := j.shell(fingerprint)
	rig.OK(t, syscall.Kill(pid, syscall.SIGCONT))
	rig.Eventually(t, "the old master has given up", func() bool { return syscall.Kill(pid, 0) != nil })
	same(t, "the output", j.shell(fingerprint), published)
	c.Revive()
}
