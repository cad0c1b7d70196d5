package queuefile_test

import (
	"slices"
	"testing"

	"github.com/plyard/plyard/rm/queuefile"
)

func TestAFairFileHasHadoopsDefaults(t *testing.T) {
	load(t, fair(), nil).warns().means(`
policy: fair
min-container: {memory: 1GiB, vcores: 1}
container-step: {memory: 1GiB, vcores: 1}
max-container: {memory: 8GiB, vcores: 4}
enforce-acls: false
max-priority: 0
masters-pass: true
ordering: fair
placement:
  - {queue: "%specified", override: true, create: true, create-parent: true}
  - {queue: root.%user, override: true, create: true, create-parent: true, required: true}
on-demand: {parent: {}}`)
}

func TestEveryElementIsRead(t *testing.T) {
	l := load(t, fair(
		`<queue name="Root"><aclSubmitApps> </aclSubmitApps>`,
		`<pool name=" dev "><weight>2.5</weight><maxChildResources>50%</maxChildResources><allowPreemptionFrom>false</allowPreemptionFrom>`,
		`<maxContainerAllocation>vcores=2,memory-mb=4096</maxContainerAllocation><fairSharePreemptionThreshold>7</fairSharePreemptionThreshold>`,
		`<queue name="eng"><schedulingMode>FIFO</schedulingMode><maxAMShare>-1.0f</maxAMShare><maxRunningApps>2</maxRunningApps>`,
		`<aclSubmitApps>ana </aclSubmitApps><aclAdministerApps> ops</aclAdministerApps><allowPreemptionFrom>true</allowPreemptionFrom>`,
		`<minSharePreemptionTimeout>5</minSharePreemptionTimeout></queue></pool><queue name="users" type="parent"/></queue>`,
		`<user name="ana"><maxRunningApps>3</maxRunningApps></user><userMaxAppsDefault>10</userMaxAppsDefault><queueMaxAppsDefault>15</queueMaxAppsDefault>`,
		`<queueMaxAMShareDefault>0.16</queueMaxAMShareDefault><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>`,
		`<queueMaxResourcesDefault>8192mb,8vcores</queueMaxResourcesDefault><defaultMinSharePreemptionTimeout>60</defaultMinSharePreemptionTimeout>`,
		`<fairSharePreemptionTimeout>120</fairSharePreemptionTimeout><defaultFairSharePreemptionThreshold>0.12</defaultFairSharePreemptionThreshold>`,
	), site("acl.enable=true", "scheduler.fair.preemption=true")).warns().has(
		"submit: nobody", "max-running-apps-of: {ana: 3}", "max-running-apps-per-user: 10", "master-share: 16%",
		"minimum-timeout: 1m", "fair-share-timeout: 2m", "fair-share-threshold: 12%", "queues/default/max-running-apps: 15",
		"queues/dev/weight: 2.5", "queues/dev/maximum: {memory: 8GiB, vcores: 8}", "queues/dev/on-demand/leaf/maximum: 50% of cluster", "queues/dev/preemptable: false",
		"queues/dev/max-container: {memory: 4GiB, vcores: 2}", "queues/dev/fair-share-threshold: 100%",
		"queues/dev/queues/eng/ordering: fifo", "queues/dev/queues/eng/master-share: none", "queues/dev/queues/eng/max-running-apps: 2",
		"queues/dev/queues/eng/submit: {users: [ana]}", "queues/dev/queues/eng/administer: {groups: [ops]}", "queues/dev/queues/eng/minimum-timeout: 5s",
	)
	if leaves := l.Leaves(); !slices.Equal(leaves, []string{"root.default", "root.dev.eng"}) || !l.Config.GetQueues()[3].GetPreemptionDisabled() {
		t.Errorf("got the leaves %v, of which the second may not opt back into preemption", leaves)
	}
}

func withMaximum(text string) *queuefile.File {
	return fair(`<queue name="a"><maxResources>` + text + `</maxResources></queue>`)
}

func TestTheThreeFormsOfResources(t *testing.T) {
	for text, means := range map[string]string{
		"10000 mb, 4 vcores":                     "{memory: 10000MiB, vcores: 4}",
		"4VCORES 1024.9 MB":                      "{memory: 1GiB, vcores: 4}",
		"50%":                                    "50% of cluster",
		"50% cpu, 30.5% memory":                  "{memory: 30.5% of cluster, vcores: 50% of cluster}",
		"memory-mb=4096, yarn.io/gpu=0, fpga=2":  "{memory: 4GiB, fpga: 2, gpu: 0}",
		"\n memory-mb = 50.0% , vcores = 25%\n ": "{memory: 50% of cluster, vcores: 25% of cluster}",
	} {
		load(t, withMaximum(text), site("resource-types=fpga")).has("queues/a/maximum: " + means)
	}
	refuses(t,
		refusal{withMaximum("10 gb, 4 vcores"), nil, "fs.xml:2: <maxResources>…none of the forms"},
		refusal{withMaximum(""), nil, "none of the forms"},
		refusal{withMaximum("50% cpu"), nil, "none of the forms"},
		refusal{withMaximum("-5 mb, 1 vcores"), nil, "not an amount"},
		refusal{withMaximum("memory-mb=50%, vcores=2"), nil, "cannot be mixed"},
		refusal{withMaximum("fpga=2"), nil, "yarn.resource-types"},
		refusal{fair(`<queue name="a"><minResources>50%</minResources></queue>`), nil, "absolute amounts"},
	)
}

func rules(list string) *queuefile.File {
	return fair(`<queue name="users" type="parent"/>`, "<queuePlacementPolicy>", list, "</queuePlacementPolicy>")
}

func TestPlacementRules(t *testing.T) {
	load(t, rules(`<rule name="specified" create="false"/><rule name="nestedUserQueue"><rule name="default" queue="users"/></rule>`+"\n"+`<rule name="default"/>`), nil).
		has(`placement/- {queue: "%specified", override: true}`, "placement/- {queue: root.users.%user, override: true, create: true, create-parent: true, required: true}").
		warns("fs.xml:5: the rule default is never reached: nestedUserQueue on line 4")
	load(t, rules(`<rule name="specified"/><rule name="default"/><rule name="user"/>`), nil).warns("fs.xml:4: the rule user is never reached: default on line 4")
	load(t, rules(`<rule name="reject"/>`), site("scheduler.fair.user-as-default-queue=false")).warns("site.xml:2…not acted on")
	refuses(t,
		refusal{rules(`<rule name="specified"/><rule name="user" create="false"/>`), nil, "fs.xml:3…could get past its last rule"},
		refusal{rules(`<rule name="primarygroups"/>`), nil, "fs.xml:4…did you mean primaryGroup?"},
		refusal{rules(`<rule name="nestedUserQueue"/>`), nil, "needs one rule inside"},
		refusal{rules(`<rule name="nestedUserQueue"><rule name="reject"/></rule>`), nil, "needs one rule inside"},
		refusal{rules(`<rule name="user" create="maybe"/>`), nil, "neither true nor false"},
	)
}

func TestAFairFileThatHadoopRefusesIsRefused(t *testing.T) {
	refuses(t,
		refusal{fair(`<queue name="root"/>`, `<queue name="a"/>`), nil, "fs.xml:2: queue root has a sibling"},
		refusal{fair(`<queue name="a.b"/>`), nil, "fs.xml:2…not a valid name"},
		refusal{fair(`<queue/>`), nil, "not a valid name"},
		refusal{fair(`<queue name="a" type="parent"><reservation/></queue>`), nil, "a parent cannot have"},
		refusal{fair(`<queue name="a">`, `<aclSubmitApps/></queue>`), nil, "fs.xml:3…one space for nobody"},
		refusal{fair(`<queue name="a"><weight>heavy</weight></queue>`), nil, "<weight>…not a number"},
		refusal{fair(`<defaultQueueSchedulingPolicy>fifo</defaultQueueSchedulingPolicy>`), nil, "only for leaves"},
	)
}

func TestNoElementIsIgnoredInSilence(t *testing.T) {
	load(t, fair(
		`<queue name="a"><wieght>2</wieght></queue>`,
		`<user name="ana"><maxRunningJobs>5</maxRunningJobs></user>`,
		`<queue name="p"><schedulingPolicy>fifo</schedulingPolicy>`,
		`<maxAMShare>0.1</maxAMShare>`,
		`<queue name="c"><schedulingPolicy>drf</schedulingPolicy></queue></queue>`,
		`<queue name="plan"><reservation/></queue>`,
		`<queue name="a"><maxResources>1024mb,1vcores</maxResources>`,
		`<minResources>2048mb,1vcores</minResources>`,
		`<minSharePreemptionTimeout>2</minSharePreemptionTimeout></queue>`,
		`<userMaxAppsDefault>1</userMaxAppsDefault><userMaxAppsDefault>2</userMaxAppsDefault>`,
	), nil).has("queues/plan/queues: {}", "max-running-apps-per-user: 2").warns(
		"fs.xml:2: unknown element <wieght> is ignored: did you mean <weight>?", "fs.xml:3…<maxRunningApps>?", "fs.xml:4…fifo is only for leaves",
		"fs.xml:5…only in a leaf", "fs.xml:6…drf needs drf in root.p", "fs.xml:7…ReservationSystem", "fs.xml:8…also declared on line 2",
		"fs.xml:9…above its maximum", "fs.xml:10…preemption is off", "fs.xml:11…the last one counts",
	)
	load(t, fair(), site("scheduler.fair.preemption=true")).warns("no queue has a timeout")
}

func TestNoAttributeIsIgnoredInSilence(t *testing.T) {
	load(t, fair(
		`<queue name="a" typ="parent" xml:lang="en"/>`,
		`<queue name="b" type="praent"><weight value="2">1</weight></queue>`,
		`<queuePlacementPolicy><rule name="specified" creat="false"/>`,
		`<rule name="default" queu="a"/></queuePlacementPolicy>`,
	), nil).warns(
		`fs.xml:2: unknown attribute "typ" of <queue> is ignored: did you mean type?`, `fs.xml:3: queue root.b is a leaf…"praent"`,
		`fs.xml:3…"value" of <weight>`, "fs.xml:4…did you mean create?", "fs.xml:5…did you mean queue?",
	)
}

func TestANumberThatIsReadInPartDrawsAWarning(t *testing.T) {
	load(t, withMaximum("10,240 mb, 4 vcores"), nil).has("queues/a/maximum: {memory: 240MiB, vcores: 4}").
		warns(`fs.xml:2: <maxResources>: "10,240 mb, 4 vcores" is read as "240 mb, 4 vcores"`)
	load(t, withMaximum("12,5% cpu, 30% memory"), nil).warns(`is read as "5% cpu, 30% memory"`)
	load(t, withMaximum("10240 MB,4vcores"), nil).warns()
}
