//go:build system

package sharing_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
)

func prodAndDev(more ...string) string {
	return properties("yarn.scheduler.capacity.", append([]string{
		"root.queues", "prod,dev", "root.prod.capacity", "40", "root.dev.capacity", "60", "root.dev.maximum-capacity", "75",
		"root.dev.queues", "eng,science", "root.dev.eng.capacity", "50", "root.dev.science.capacity", "50",
	}, more...)...)
}

const ownProdAndDev = `
queues:
  prod: {guarantee: 40%}
  dev:
    guarantee: 60%
    maximum: 75%
    queues: {eng: {}, science: {}}
`

// Of 40 GiB, prod is guaranteed 16 and dev may hold 30.
func TestAQueueBorrowsToItsParentsMaximumAndGivesBackAsItsTasksEnd(t *testing.T) {
	t.Parallel()
	const hadoopsSetting = "yarn.scheduler.capacity.root.dev.maximum-capacity"
	for name, test := range map[string]struct {
		file, content, master, setting string
		users                          []int64 // what each comes to hold
	}{
		"three users":     {"capacity-scheduler.xml", prodAndDev(), "1g", hadoopsSetting, []int64{13, 13, 4}},
		"no user's limit": {"capacity-scheduler.xml", prodAndDev("root.dev.eng.user-limit-factor", "3"), "3g", hadoopsSetting, []int64{30}},
		"our own file":    {"queues.yaml", ownProdAndDev, "3g", "maximum of queue root.dev", []int64{30}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := start(t, small, 40)
			c.apply(test.file, test.content)
			var eng *job
			for i := range test.users {
				eng = c.run(12/len(test.users)+1, c.as(fmt.Sprint("user", i), "staff"), "--queue", "eng", "--am-memory", test.master, "--memory", "3g")
				c.awaitGiB(test.users[:i+1]...)
			}
			if w := eng.awaitWait("QUEUE_MAXIMUM"); w.Setting != test.setting || !strings.Contains(w.Reason, "queue root.dev holds 30GiB") {
				t.Errorf("eng waits for %+v, want dev's maximum and %q", w, test.setting)
			}
			eng.awaitNotice(test.setting)
			c.Plyard("container", "resize", string(eng.AwaitStarts(1)[0].Container), "--memory", "4g").Exits(1, "queue root.dev holds 30GiB")

			c.run(6, "--queue", "prod", "--am-memory", "1g", "--memory", "3g")
			held := slices.Concat(test.users, []int64{10})
			c.awaitGiB(held...)
			c.jobs[0].endTasks(2)
			held[0], held[len(held)-1] = held[0]-6, 16
			c.awaitGiB(held...)
			c.finish()
		})
	}
}

func TestUnderFIFOASmallJobWaitsBehindALargeOneAndSaysSo(t *testing.T) {
	t.Parallel()
	c := start(t, small, 4)
	site := properties("", "yarn.resourcemanager.scheduler.class", "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fifo.FifoScheduler")
	c.Plyard("queue", "apply", "--yarn-site", c.file("yarn-site.xml", site)).Succeeds()
	large := c.run(5, "--am-memory", "1g", "--memory", "1g")
	c.awaitGiB(4)
	little := c.run(1)
	behind := "in FIFO order it is behind " + string(large.id)
	if w := little.awaitWait("NO_ROOM"); !strings.Contains(w.Reason, behind) {
		t.Errorf("the small job waits for %+v, want %q", w, behind)
	}
	little.awaitNotice(behind)

	large.endTasks(2)
	large.AwaitStarts(5)
	c.awaitGiB(4, 0)
	c.finish()
}

func TestATaskWaitsForItsNodeAndThenTakesItsRack(t *testing.T) {
	t.Parallel()
	c := start(t, local.Options{Replicas: 1, Nodes: 4, Racks: 2}, 4)
	c.apply("queues.yaml", "locality: {node-delay: 40, interval: 1h}")
	c.run(1, "--prefer-node", "node-2", "--vcores", "4").AwaitStarts(1)
	patient := c.run(1, "--prefer-node", "node-2")
	patient.awaitWait("LOCALITY")

	// It needs one opportunity more than there are nodes, and three nodes have room.
	c.apply("queues.yaml", "locality: {node-delay: 40, interval: 2s}")
	node := patient.AwaitStarts(1)[0].Node
	if waited := patient.grantedAfter(1, patient.report().GetSubmitTime().AsTime()); node != "node-4" || waited < 4*time.Second {
		t.Errorf("the task ran on %s after %s, want node-4 after two intervals", node, waited)
	}
	c.finish()
}

func TestAQueueGetsItsGuaranteeBackByPreemptionThroughAFailover(t *testing.T) {
	t.Parallel()
	c := start(t, local.Options{Replicas: 3, Nodes: 2}, 5)
	monitor := properties("yarn.resourcemanager.", "scheduler.monitor.enable", "true", "monitor.capacity.preemption.monitoring_interval", "200",
		"monitor.capacity.preemption.max_wait_before_kill", "1000")
	c.apply("capacity-scheduler.xml", properties("yarn.scheduler.capacity.",
		"root.queues", "prod,dev", "root.prod.capacity", "40", "root.dev.capacity", "60", "root.dev.user-limit-factor", "2",
	), "--yarn-site", c.file("yarn-site.xml", monitor))
	dev := c.run(9, "--queue", "dev")
	dev.AwaitStarts(9)
	c.run(6, "--queue", "prod")
	dev.awaitWarnings(2)
	c.failOver()
	c.awaitGiB(6, 4)
	if dev.warnings() != 4 {
		t.Errorf("dev was warned %d times, want 4", dev.warnings())
	}
	c.finish()
}
