//go:build system

package sharing_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Hadoop's files round every container here up to 1 GiB, masters too.

func TestASecondQueueGetsHalfAndASecondJobInItHalfOfThat(t *testing.T) {
	t.Parallel()
	c := start(t, small, 12)
	c.apply("fair-scheduler.xml", `<allocations>
  <queue name="red"/>
  <queue name="blue"/>
  <queuePlacementPolicy><rule name="primaryGroup"/></queuePlacementPolicy>
</allocations>`)
	ann, bo := c.as("ann", "red,blue"), c.as("bo", "blue,red")
	first := c.run(18, ann)
	c.awaitGiB(12)

	second := c.run(9, bo)
	first.endTasks(1)
	second.awaitAsking()
	first.endTasks(10)
	first.AwaitStarts(16)
	c.awaitGiB(6, 6)

	third := c.run(3, bo)
	second.endTasks(1)
	third.awaitAsking()
	second.endTasks(4)
	second.AwaitStarts(7)
	c.awaitGiB(6, 3, 3)

	if queues := []string{first.report().GetQueue(), third.report().GetQueue()}; !slices.Equal(queues, []string{"root.red", "root.blue"}) {
		t.Errorf("ann's and bo's jobs are in %v, want the queues of their first groups", queues)
	}
	c.finish()
}

func (j *job) awaitWarnings(n int) {
	j.c.t.Helper()
	rig.Eventually(j.c.t, "the victim is warned", func() bool { return j.warnings() >= n })
}

func (j *job) warnings() int {
	history := rig.Must(j.c.Admin.History(j.c.t.Context(), j.id))
	return len(slices.DeleteFunc(history, func(e *pb.HistoryEntry) bool { return e.GetKind() != "PREEMPTING" }))
}

func (c *cluster) failOver() {
	c.t.Helper()
	rig.OK(c.t, c.Kill(c.Leader()))
	c.Leader()
	c.Revive()
}

func TestStarvedQueuesGetTheirsAfterTheirOwnTimeoutsThroughFailovers(t *testing.T) {
	t.Parallel()
	c := start(t, local.Options{Replicas: 3, Nodes: 2}, 6)
	site := properties("yarn.scheduler.fair.", "preemption", "true", "waitTimeBeforeKill", "3000")
	c.apply("fair-scheduler.xml", `<allocations>
  <defaultMinSharePreemptionTimeout>3600</defaultMinSharePreemptionTimeout>
  <defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
  <defaultFairSharePreemptionThreshold>1</defaultFairSharePreemptionThreshold>
  <queue name="greedy"/>
  <queue name="needy">
    <minResources>4096 mb, 0 vcores</minResources>
    <minSharePreemptionTimeout>2</minSharePreemptionTimeout>
    <fairSharePreemptionTimeout>3600</fairSharePreemptionTimeout>
  </queue>
  <queue name="late"/>
</allocations>`, "--yarn-site", c.file("yarn-site.xml", site))
	greedy := c.run(11, "--queue", "greedy")
	greedy.AwaitStarts(11)

	// Its minimum is 4. Its fair share of 6 is an hour away.
	needy := c.run(6, "--queue", "needy")
	greedy.awaitWarnings(4) // One for its master, and then three for its tasks.
	c.failOver()
	c.awaitGiB(8, 4)

	late := c.run(6, "--queue", "late")
	greedy.awaitWarnings(5)
	c.failOver()
	c.awaitGiB(4, 4, 4)

	for j, least := range map[*job]time.Duration{needy: 5 * time.Second, late: 4 * time.Second} {
		if waited := j.grantedAfter(0, j.report().GetSubmitTime().AsTime()); waited < least {
			t.Errorf("%s got its first container after %s, before the timeout and the warning had run out", j.id, waited)
		}
	}
	preempted := slices.DeleteFunc(greedy.containers(), func(c *pb.Container) bool { return c.GetEnding().GetCause() != pb.Cause_CAUSE_PREEMPTED })
	if len(preempted) != 8 || greedy.warnings() != 8 {
		t.Errorf("%d containers were preempted after %d warnings, want 8 and 8", len(preempted), greedy.warnings())
	}
	c.finish()
}
