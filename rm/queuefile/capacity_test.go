package queuefile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plyard/plyard/rm/queuefile"
)

func TestACapacityFileHasHadoopsDefaults(t *testing.T) {
	load(t, capacity(
		"root.queues=prod, dev", "root.prod.capacity=40", "root.dev.capacity=60", "root.dev.maximum-capacity=75",
		"root.dev.queues=eng,science", "root.dev.eng.capacity=50", "root.dev.science.capacity=50", "root.dev.science.user-limit-factor=2.5",
	), nil).means(`
calculator: memory
min-container: {memory: 1GiB, vcores: 1}
container-step: {memory: 1GiB, vcores: 1}
max-container: {memory: 8GiB, vcores: 4}
enforce-acls: false
max-priority: 0
masters-pass: true
shared-max-apps: 10000
preemption: {interval: 3s, termination-factor: 20%}
user-limit-factor: 1
master-share: 10%
queues:
  prod: {guarantee: 40%}
  dev:
    guarantee: 60%
    maximum: 75%
    queues:
      eng: {guarantee: 50%}
      science: {guarantee: 50%, user-limit-factor: 2.5}`,
	).warns("cs.xml:2: queue root.prod: its user-limit-factor of 1 holds one user to 40% of the cluster, though its maximum is 100%", "root.dev.eng…30%…75%")
}

func TestEveryKeyOfAQueueIsRead(t *testing.T) {
	load(t, oneQueue(
		"root.ordering-policy=priority-utilization", "root.a.priority=3", "root.a.state=stopped", "root.a.maximum-capacity=-1",
		"root.a.minimum-user-limit-percent=25", "root.a.user-limit-factor=-1", "root.user-settings.first.last.weight=2", "root.a.user-settings.bo.weight=0.5",
		"root.a.maximum-applications=7", "root.a.maximum-am-resource-percent=.5", "root.a.max-parallel-apps=2",
		"root.a.maximum-allocation-mb=2048", "root.a.maximum-allocation=vcores=2,yarn.io/gpu=1",
		"root.acl_submit_applications= ", "root.a.acl_submit_applications=ana,bo ops", "root.a.acl_administer_queue= leads",
		"root.a.default-application-priority=2", "root.a.acl_application_max_priority=[user=ana, bo max_priority=5 default_priority=3] [group=* max_priority=1]",
		"root.maximum-application-lifetime=3600", "root.a.maximum-application-lifetime=-1", "root.a.default-application-lifetime=90", "root.disable_preemption=true",
	), site("acl.enable=true", "cluster.max-application-priority=9")).warns().has(
		"ordering: priority-utilization", "submit: nobody", "max-lifetime: 1h", "preemptable: false", "user-weights: {first.last: 2}",
		"queues/a/priority: 3", "queues/a/state: stopped", "queues/a/min-user-share: 25%", "queues/a/user-limit-factor: none",
		"queues/a/user-weights: {bo: 0.5, first.last: 2}", "queues/a/max-apps: 7", "queues/a/master-share: 50%", "queues/a/max-running-apps: 2",
		"queues/a/max-container: {memory: 2GiB, vcores: 2, gpu: 1}", "queues/a/submit: {users: [ana, bo], groups: [ops]}", "queues/a/administer: {groups: [leads]}",
		"queues/a/default-priority: 2", "queues/a/priority-acls: [{who: {users: [ana, bo]}, max: 5, default: 3}, {who: everyone, max: 1}]", "queues/a/default-lifetime: 1m30s",
	)
}

func TestEveryGlobalKeyIsRead(t *testing.T) {
	load(t, oneQueue(
		"resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator", "maximum-applications=50", "global-queue-max-application=5",
		"maximum-am-resource-percent=0.2", "user-limit-factor=3", "minimum-user-limit-percent=10", "max-parallel-apps=9",
		"user.max-parallel-apps=4", "user.ana.max-parallel-apps=1", "node-locality-delay=40", "rack-locality-additional-delay=20", "rack-locality-full-reset=false",
		"root.a.ordering-policy=fair", "root.a.ordering-policy.fair.enable-size-based-weight=true",
	), nil).warns().has(
		"shared-max-apps: 50", "max-apps: 5", "master-share: 20%", "user-limit-factor: 3", "min-user-share: 10%", "queues/a/max-running-apps: 9",
		"max-running-apps-per-user: 4", "max-running-apps-of: {ana: 1}", "locality/node-delay: 40", "locality/rack-delay: 20", "locality/rack-resets: false",
		"queues/a/ordering: fair", "queues/a/size-based-weight: true",
	)
}

// children gives root a child for each capacity, from line 3.
func children(capacities ...string) *queuefile.File {
	var names, pairs []string
	for i, c := range capacities {
		names, pairs = append(names, fmt.Sprint("q", i)), append(pairs, fmt.Sprintf("root.q%d.capacity=%s", i, c))
	}
	return capacity(append([]string{"root.queues=" + strings.Join(names, ",")}, pairs...)...)
}

func TestCapacitiesMustAddUp(t *testing.T) {
	load(t, children("33.333", "33.333", "33.334"), nil)
	load(t, children("33.33", "33.33", "33.33"), nil)
	load(t, capacity("root.queues=a,b", "root.a.capacity=100", "root.b.queues=c"), nil).warns("cs.xml:4: queue root.b.c takes no applications…maximum-applications")
	refuses(t,
		refusal{children("40", "50"), nil, "cs.xml:2: queue root: its children's capacities add up to 90, not 100"},
		refusal{children("33.3", "33.3", "33.3"), nil, "add up to 99.9, not 100"},
		refusal{children("101"), nil, `cs.xml:3: yarn.scheduler.capacity.root.q0.capacity: "101" is not a number from 0 to 100`},
		refusal{children("NaN"), nil, "is not a number"},
		refusal{capacity("root.queues=a,b", "root.a.capacity=60", "root.b.capacity=40", "root.a.maximum-capacity=50"), nil, "cs.xml:5: queue root.a…60%…above its maximum of 50%"},
		refusal{capacity("root.queues=a,b", "root.a.capacity=100", "root.b.queues=c", "root.b.c.capacity=100"), nil, "root.b: its capacity is 0"},
		refusal{capacity("maximum-applications=5"), nil, "cs.xml: root needs at least one queue"},
	)
}

func TestWeightsAndAbsoluteAmounts(t *testing.T) {
	load(t, children("3w", "2.5w"), nil).has("queues/q0/guarantee: 3w", "queues/q1/guarantee: 2.5w")
	load(t, children("[memory=100Gi,vcores=20,gpu=1]", "[memory=1G, vcores=1]"), nil).has(
		"queues/q0/guarantee: {memory: 100GiB, vcores: 20, gpu: 1}", "queues/q1/guarantee: {memory: 953MiB, vcores: 1}")
	load(t, capacity("legacy-queue-mode.enabled=false", "root.queues=a,b,c", "root.a.capacity=[memory=50%,vcores=2w,gpu=1]", "root.b.capacity=25", "root.c.capacity=1w"), nil).
		has("queues/a/guarantee: {memory: 50%, vcores: 2w, gpu: 1}")

	below := func(pairs ...string) *queuefile.File {
		return capacity(append([]string{"root.queues=a", "root.a.capacity=[memory=4096]", "root.a.queues=b,c"}, pairs...)...)
	}
	refuses(t,
		refusal{children("50", "1w"), nil, "mix percentages and weights…legacy-queue-mode"},
		refusal{below("root.a.b.capacity=50", "root.a.c.capacity=[memory=1]"), nil, "queue root.a: its children's capacities mix"},
		refusal{below("root.a.b.capacity=100"), nil, "its capacity and its children's mix"},
		refusal{below("root.a.b.capacity=[memory=4096]", "root.a.c.capacity=[memory=1]"), nil, "cs.xml:3…add up to 4097MiB, which is more than its own (4GiB)"},
		refusal{below("root.a.maximum-capacity=[memory=1024]"), nil, "cs.xml:5…(4GiB) is above its maximum (1GiB)"},
		refusal{oneQueue("root.a.maximum-capacity=2w"), nil, "never a weight"},
		refusal{children("[memory=1"), nil, "closing bracket"},
		refusal{children("[memory=1Zi]"), nil, "not an amount of memory"},
	)
}

func TestValuesThatHadoopRefusesAreRefused(t *testing.T) {
	refuses(t,
		refusal{oneQueue("root.a.state=paused"), nil, "cs.xml:4…none of running, stopped"},
		refusal{oneQueue("root.a.ordering-policy=utilization"), nil, "cs.xml:4…must be one of fifo"},
		refusal{oneQueue("root.a.maximum-application-lifetime=60", "root.a.default-application-lifetime=61"), nil, "cs.xml:5…above its maximum"},
		refusal{oneQueue("root.a.maximum-allocation-mb=9000"), nil, "cs.xml:4…above the cluster's (8GiB)"},
		refusal{oneQueue("root.a.minimum-user-limit-percent=50", "root.a.user-settings.ana.weight=3"), nil, "cs.xml:5…at most 2"},
		refusal{oneQueue("root.a.acl_application_max_priority=ana"), nil, "not a list of entries"},
		refusal{oneQueue("resource-calculator=Other"), nil, "neither"},
		refusal{capacity("root.queues=a b"), nil, `cs.xml:2: queue root: "a b" is not a valid name`},
	)
}

func TestMappings(t *testing.T) {
	load(t, oneQueue("queue-mappings=u:ann:a,\n g:ops : a ,u:%user:%primary_group,", "queue-mappings-override.enable=true"), nil).warns().has(
		"placement/- {user: ann, queue: a, override: true, create: true, create-parent: true, required: true}",
		"placement/- {group: ops, queue: a, override: true, create: true, create-parent: true, required: true}",
		`placement/- {queue: "%primary_group", override: true, create: true, create-parent: true}`)
	refuses(t,
		refusal{oneQueue("queue-mappings=u:ann:b"), nil, `cs.xml:4: the placement in "b": there is no queue`},
		refusal{oneQueue("queue-mappings=u:ann:root"), nil, "holds other queues"},
		refusal{oneQueue("queue-mappings=u:%user:a.%user"), nil, "no queues in root.a"},
		refusal{oneQueue("queue-mappings=u:%user:%usr"), nil, `"%usr" is none of`},
		refusal{oneQueue("queue-mappings=x:ann"), nil, "not a mapping"},
	)
}

func TestBothWaysToMakeQueuesOnDemand(t *testing.T) {
	load(t, oneQueue("root.a.auto-create-child-queue.enabled=true", "root.a.leaf-queue-template.capacity=10", "root.a.leaf-queue-template.user-limit-factor=4"), nil).
		warns().has("queues/a/on-demand/max-queues: 1000", "queues/a/on-demand/leaf/guarantee: 10%", "queues/a/on-demand/leaf/user-limit-factor: 4")
	const v2 = "root.a.auto-queue-creation-v2."
	load(t, oneQueue(v2+"enabled=true", v2+"max-queues=5", v2+"template.capacity=2w", v2+"template.maximum-applications=3", v2+"parent-template.capacity=3w",
		"root.a.*.auto-queue-creation-v2.leaf-template.capacity=4w"), nil).warns().has(
		"queues/a/on-demand/max-queues: 5", "queues/a/on-demand/leaf/guarantee: 2w", "queues/a/on-demand/leaf/user-limit-factor: none", "queues/a/on-demand/leaf/max-apps: 3",
		"queues/a/on-demand/parent/guarantee: 3w", "queues/a/on-demand/parent/on-demand/leaf/guarantee: 4w")
	refuses(t, refusal{oneQueue("root.auto-queue-creation-v2.enabled=true"), nil, "makes queues by weight"})
}

func TestNoKeyIsIgnoredInSilence(t *testing.T) {
	load(t, oneQueue(
		"root.a.user-limit-facter=2", "maximum-aplications=5", "a.maximum-am-resource-percent=1", "root.aa.capacity=50", "root.a.frobnicate=1",
		"root.ordering-policy=fair", "root.user-limit-factor=2", "root.a.accessible-node-labels.gpu.capacity=-1", "per-node-heartbeat.maximum-offswitch-assignments=1",
		"root.a.leaf-queue-template.capacity=5", "root.a.maximum-am-resource-percent=10",
		"root.capacity=100", "application.fail-fast=false", "queue-mappings=\n  ", "root.a.acl_application_max_priority=*", "root.a.accessible-node-labels=*",
	), nil).warns(
		"cs.xml:4: unknown key…did you mean yarn.scheduler.capacity.root.a.user-limit-factor?",
		"cs.xml:5…did you mean yarn.scheduler.capacity.maximum-applications?",
		"cs.xml:6…did you mean yarn.scheduler.capacity.root.a.maximum-am-resource-percent?",
		`cs.xml:7…"aa" is not in root.queues: did you mean a?`,
		"cs.xml:8: unknown key…frobnicate",
		"cs.xml:9: the ordering-policy of root is ignored",
		"cs.xml:10…only in a leaf", "cs.xml:11…-1 is no part", "cs.xml:12…not acted on", "cs.xml:13…makes none on demand", "cs.xml:14…is a fraction",
	)
	stray := "<property><name>yarn.acl.enable</name><value>true</value></property>\n<property><name>yarn.sheduler.capacity.root.a.state</name><value>x</value></property>"
	load(t, file("cs.xml", strings.Replace(string(oneQueue().Data), "</configuration>", stray+"</configuration>", 1)), nil).has("enforce-acls: false").
		warns("cs.xml:4…belongs in the file given with --yarn-site", `cs.xml:5…did you mean "yarn.scheduler.capacity.root.a.state"?`)
}

func TestOneSettingThatDefeatsAnother(t *testing.T) {
	load(t, oneQueue("root.a.acl_submit_applications=ana, bo", "root.a.default-application-priority=5", "root.a.priority=1"), nil).warns(
		`cs.xml:4…"bo" is taken for a group`,
		"cs.xml:4: the ACL acl_submit_applications of root.a keeps nobody out: that of root is open",
		"cs.xml:4: ACLs are not enforced…yarn.acl.enable",
		"cs.xml:5…priorities are capped to 0: raise yarn.cluster.max-application-priority",
		"cs.xml:6…priority-utilization",
	)
	load(t, capacity("root.queues=a", "root.a.capacity=[memory=1024]", "root.a.maximum-capacity=[memory=4096]"), nil).warns("holds one user to 1GiB, though its maximum is 4GiB")
}

func TestAGuaranteeTooSmallForOneApplicationDrawsAWarning(t *testing.T) {
	load(t, ours("shared-max-apps: 10000", "queues: {a: {guarantee: 0.005%}, b: {guarantee: 0.01%}, c: }"), nil).
		warns("q.yaml:2: queue root.a takes no applications, since its 0.005% of the cluster's 10000 is less than one: set its max-apps")
}

func TestAnExportThatWouldMeanOtherwiseIsKnown(t *testing.T) {
	const dominant = "resource-calculator=DominantResourceCalculator"
	for want, queues := range map[string][]*queuefile.File{
		"":       {oneQueue(dominant), oneQueue("root.a.capacity=[memory=1024]")},
		"root.a": {oneQueue(dominant, "root.a.capacity=[memory=1024]")},
	} {
		for _, f := range queues {
			if got := queuefile.MeansOtherwise(load(t, f, nil).Config); string(got) != want {
				t.Errorf("got %q, want %q, for %s", got, want, f.Data)
			}
		}
	}
}
