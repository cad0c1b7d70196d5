package queuefile_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
)

const class = "resourcemanager.scheduler.class=org.apache.hadoop.yarn.server.resourcemanager.scheduler."

func TestYarnSiteAloneChoosesThePolicy(t *testing.T) {
	if config := load(t, nil, site()).warns().Config; !proto.Equal(config, fsm.DefaultQueues()) {
		t.Errorf("an empty one gives %v", config)
	}
	load(t, nil, site(class+"fifo.FifoScheduler")).warns().means("policy: fifo")
	load(t, nil, site(class+"fair.FairScheduler", "scheduler.fair.allow-undeclared-pools=false", "scheduler.fair.user-as-default-queue=false")).warns().means(
		"policy: fair", `placement: [{queue: "%specified", override: true}, {queue: root.default, override: true, required: true}]`)
	load(t, site(class+"fifo.FifoScheduler"), nil).warns("site.xml:1…read as a yarn-site.xml").means("policy: fifo")
	load(t, ours("max-apps: 5"), site(class+"fifo.FifoScheduler")).warns().means("policy: fifo", "max-apps: 5")
	load(t, oneQueue(), site(class+"fair.FairScheduler")).warns("site.xml:2…cs.xml chooses the capacity policy").has("policy: capacity")
	refuses(t,
		refusal{nil, site(class + "Mine"), "site.xml:2…none of CapacityScheduler"},
		refusal{nil, fair(), "fs.xml:1: a yarn-site.xml holds <configuration>"},
		refusal{oneQueue(), site("scheduler.minimum-allocation-mb=9000"), "above the largest's"},
	)
}

func TestYarnSiteAddsItsSettings(t *testing.T) {
	const monitor = "resourcemanager.monitor.capacity.preemption."
	load(t, oneQueue(), site(
		"scheduler.minimum-allocation-mb=256", "scheduler.maximum-allocation-vcores=16", "resource-types=yarn.io/gpu", "resource-types.yarn.io/gpu.maximum-allocation=2",
		"resourcemanager.scheduler.monitor.enable=true", monitor+"monitoring_interval=500", monitor+"max_wait_before_kill=2000", monitor+"total_preemption_per_round=1",
		monitor+"max_ignored_over_capacity=0", monitor+"natural_termination_factor=0.5", monitor+"observe_only=true",
		monitor+"preemption-to-balance-queue-after-satisfied.enabled=true", "resourcemanager.nodemanagers.heartbeat-interval-ms=100",
	)).warns().has(
		"min-container: {memory: 256MiB, vcores: 1}", "container-step: {memory: 256MiB, vcores: 1}", "max-container: {memory: 8GiB, vcores: 16, gpu: 2}",
		"preemption/enabled: true", "preemption/interval: 500ms", "preemption/wait-before-kill: 2s", "preemption/max-per-round: 100%", "preemption/dead-zone: 0%",
		"preemption/termination-factor: 50%", "preemption/observe-only: true", "preemption/balance-wait-before-kill: 5m", "locality/interval: 100ms",
	)
	load(t, fair(), site(
		"scheduler.increment-allocation-mb=512", "scheduler.fair.sizebasedweight=true", "scheduler.fair.locality.threshold.node=2", "scheduler.fair.locality.threshold.rack=-1",
		"scheduler.fair.preemption.cluster-utilization-threshold=0.5", "scheduler.fair.waitTimeBeforeKill=1000",
	)).warns().has(
		"container-step: {memory: 512MiB, vcores: 1}", "size-based-weight: true", "locality/node-threshold: 100%", "preemption/utilization-threshold: 50%", "preemption/wait-before-kill: 1s",
	)
	load(t, fair(), site("scheduler.fair.continuous-scheduling-enabled=true", "scheduler.fair.locality-delay-node-ms=2000")).warns().has("locality/node-wait: 2s")
	load(t, ours("enforce-acls: true"), site("acl.enable=false", "scheduler.maximum-allocation-mb=2048")).means("max-container: {memory: 2GiB}")
}

func TestTheRestOfYarnSiteSharesOneWarning(t *testing.T) {
	load(t, oneQueue(), site(
		"nodemanager.local-dirs=/var/${user.name}", "resourcemanager.scheduler.address=localhost:8030", "acl.enabled=true",
		"scheduler.minimum-alocation=1", "scheduler.fair.preemption=true", "resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled=true",
	)).warns(
		`site.xml: only the scheduler's settings…"yarn.nodemanager.local-dirs", "yarn.resourcemanager.scheduler.address"`,
		"site.xml:4…did you mean yarn.acl.enable?", "site.xml:5…did you mean yarn.scheduler.minimum-allocation-mb?", "site.xml:6…for the fair policy", "site.xml:7…not acted on",
	)
}

func TestCapacityKeysCountInYarnSiteToo(t *testing.T) {
	inSite := site("scheduler.capacity.maximum-applications=5", "scheduler.capacity.node-locality-delay=5")
	load(t, oneQueue("node-locality-delay=9"), inSite).warns().has("shared-max-apps: 5", "locality/node-delay: 9")
	inSite.Data = []byte(strings.ReplaceAll(string(inSite.Data), "</value>", "</value><final>true</final>"))
	load(t, oneQueue("node-locality-delay=9"), inSite).warns("cs.xml:4…final in site.xml").has("locality/node-delay: 5")
	load(t, nil, oneQueue()).has("queues/a/guarantee: 100%")
}
