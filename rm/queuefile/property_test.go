package queuefile_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rm/queuefile"
)

// A vocabulary has, for each key, values with "|" between them. In those, N stands for a number,
// F for a fraction and W for a name.
type vocabulary map[string]string

var (
	ourQueue = vocabulary{
		"state": "running|stopped", "weight": "N|F", "guarantee": "F%|Nw|none|{memory: Ng, gpu: F%, others: Fw}", "minimum": "{memory: N, gpu: N}|{}",
		"maximum": "100%|N% of cluster|{vcores: N}|none", "size-based-weight": "yes|no", "priority": "N|-N", "min-user-share": "N%", "user-limit-factor": "N|F|none",
		"user-weights": "{W: F}", "master-share": "F|N%|none", "max-apps": "N|none", "max-running-apps": "N", "max-container": "{gpu: 2}|{memory: 1TiB}",
		"submit": "everyone|nobody|unset|{users: [W, W], groups: W}", "administer": "{groups: [W]}", "default-priority": "N", "priority-acls": "[{who: {users: W}, max: N, default: N}]|[{}]",
		"default-lifetime": "Fs1ms|none", "max-lifetime": "1hNm|none", "preemptable": "true|false", "minimum-timeout": "Ns|none", "fair-share-timeout": "Nh", "fair-share-threshold": "F",
	}
	ourTop = vocabulary{
		"policy": "capacity|fair|fifo", "min-container": "{memory: N}|{}", "container-step": "{vcores: N}", "enforce-acls": "off", "max-priority": "N", "shared-max-apps": "N",
		"max-running-apps-of": "{W: N}", "deadlock-timeout": "none|Nm", "preemption": "true|{dead-zone: N, max-per-round: F, balance-wait-before-kill: Ns}", "locality": "{node-delay: N, rack-threshold: F, node-wait: Nms}",
		"placement": `[{user: W, queue: "%user", create: true}, {group: W}]`,
	}
	capacityQueue = vocabulary{
		"capacity": "Nw|Fw", "maximum-capacity": "-1|N|[memory=NGi,vcores=N]", "state": "stopped", "user-limit-factor": "-1|F", "minimum-user-limit-percent": "N",
		"maximum-am-resource-percent": "F|N", "maximum-applications": "N|-1", "max-parallel-apps": "N", "maximum-allocation-mb": "N", "acl_submit_applications": " |*|W W| W",
		"user-settings.ana.weight": "F", "maximum-application-lifetime": "N|-1", "disable_preemption": "true|false", "ordering-policy": "fair|fifo", "priority": "N",
		"auto-queue-creation-v2.enabled": "true", "auto-queue-creation-v2.template.maximum-capacity": "N", "acl_application_max_priority": "[user=W max_priority=N]",
	}
	fairQueue = vocabulary{
		"weight": "N|F", "minResources": "N mb, N vcores", "maxResources": "N%|memory-mb=N|F% cpu, N% memory", "maxChildResources": "N%", "maxContainerAllocation": "vcores=1|yarn.io/gpu=N",
		"maxRunningApps": "N", "maxAMShare": "F|-1", "schedulingPolicy": "fair|drf|fifo", "aclAdministerApps": " |W W", "minSharePreemptionTimeout": "N|-1",
		"fairSharePreemptionThreshold": "F|N", "allowPreemptionFrom": "true|false",
	}
)

func (v vocabulary) draw(t *rapid.T, format string, quote bool) (text string) {
	for _, key := range rapid.SliceOfNDistinct(rapid.SampledFrom(slices.Sorted(maps.Keys(v))), 0, 6, rapid.ID).Draw(t, "keys") {
		name := rapid.SampledFrom([]string{"ana", "first.last", "null", "007", "队列", "a:b", "~", "#"}).Draw(t, "name")
		if quote {
			name = fmt.Sprintf("%q", name)
		}
		blanks := strings.NewReplacer("N", fmt.Sprint(rapid.IntRange(0, 100).Draw(t, "n")), "F", fmt.Sprintf("%.18f", rapid.Float64Range(0, 1).Draw(t, "f")), "W", name)
		text += fmt.Sprintf(format, key, blanks.Replace(rapid.SampledFrom(strings.Split(v[key], "|")).Draw(t, key)))
	}
	return text
}

func childNames(t *rapid.T, depth int) []string {
	return rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"default", "a", "a-b", "null", "1", "queues"}), max(1-depth, 0), 3-depth, rapid.ID).Draw(t, "children")
}

func drawOurs(t *rapid.T, depth int) string {
	text, children := ourQueue.draw(t, "%s: %s, ", true), ""
	for _, name := range childNames(t, depth) {
		children += fmt.Sprintf("%q: {%s}, ", name, drawOurs(t, depth+1))
	}
	if children != "" {
		text += "queues: {" + children + "}, "
	}
	if rapid.IntRange(0, 4).Draw(t, "on demand") == 4 {
		text += fmt.Sprintf("on-demand: {max-queues: 3, leaf: {%s}, parent: {on-demand: true, %s}}, ", ourQueue.draw(t, "%s: %s, ", true), ourQueue.draw(t, "%s: %s, ", true))
	}
	return text
}

func drawOurFile(t *rapid.T) *queuefile.File {
	return ours("{" + ourTop.draw(t, "%s: %s, ", true) + drawOurs(t, 0) + "}")
}

func drawCapacity(t *rapid.T, path string, depth int) []string {
	names := childNames(t, depth)
	pairs := []string{path + ".capacity=1w", path + ".queues=" + strings.Join(names, ",")}
	pairs = append(pairs, strings.Split(capacityQueue.draw(t, path+".%s=%s\n", false), "\n")...)
	for _, name := range names {
		pairs = append(pairs, drawCapacity(t, path+"."+name, depth+1)...)
	}
	return pairs
}

func drawFair(t *rapid.T, name string, depth int) string {
	text := fairQueue.draw(t, "<%s>%s</%[1]s>", false)
	for _, child := range childNames(t, depth) {
		text += drawFair(t, child, depth+1)
	}
	return fmt.Sprintf(`<queue name="%s">%s</queue>`, name, text)
}

func TestWhateverIsReadIsExportedAndReadBackTheSame(t *testing.T) {
	for kind, draw := range map[string]func(*rapid.T) *queuefile.File{
		"ours":     drawOurFile,
		"capacity": func(t *rapid.T) *queuefile.File { return capacity(drawCapacity(t, "root", 0)...) },
		"fair":     func(t *rapid.T) *queuefile.File { return fair(drawFair(t, "root", 0)) },
	} {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			result, err := queuefile.Parse(draw(t), nil)
			if err != nil {
				t.Skip(err) // The test fails if most are skipped.
			}
			holdsAsAnyResultMust(t, result.Config)
		}))
	}
}

// fuzz holds a reader to naming the file in each refusal, and to what any result must.
func fuzz(f *testing.F, parse func(*queuefile.File) (queuefile.Result, error), seeds ...*queuefile.File) {
	for _, seed := range seeds {
		f.Add(seed.Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := parse(&queuefile.File{Name: "fuzzed", Data: data})
		if err == nil {
			holdsAsAnyResultMust(t, result.Config)
		} else if !strings.HasPrefix(err.Error(), "fuzzed:") {
			t.Fatalf("the refusal names no file: %v", err)
		}
	})
}

func examples(draw func(*rapid.T) *queuefile.File) (files []*queuefile.File) {
	for seed := range 10 {
		files = append(files, rapid.Custom(draw).Example(seed))
	}
	return files
}

func asQueueFile(f *queuefile.File) (queuefile.Result, error) { return queuefile.Parse(f, nil) }

func FuzzYAML(f *testing.F) {
	fuzz(f, asQueueFile, examples(drawOurFile)...)
}

func FuzzCapacityXML(f *testing.F) {
	seeds := examples(func(t *rapid.T) *queuefile.File { return capacity(drawCapacity(t, "root", 1)...) })
	fuzz(f, asQueueFile, append(seeds, children("40", "60"), children("[memory=1Gi,gpu=1]"), oneQueue("queue-mappings=u:%user:%user,g:ops:a", "root.a.priority=${x}"))...)
}

func FuzzFairXML(f *testing.F) {
	seeds := examples(func(t *rapid.T) *queuefile.File { return fair(drawFair(t, "a", 1)) })
	fuzz(f, asQueueFile, append(seeds, rules(`<rule name="nestedUserQueue"><rule name="primaryGroup" create="false"/></rule><rule name="default" queue="a"/>`))...)
}

func FuzzYarnSite(f *testing.F) {
	fuzz(f, func(site *queuefile.File) (queuefile.Result, error) { return queuefile.Parse(nil, site) },
		site(class+"fair.FairScheduler", "scheduler.fair.locality.threshold.node=0.5", "scheduler.increment-allocation-mb=1", "scheduler.fair.waitTimeBeforeKill=1"),
		site("resource-types=gpu", "resource-types.gpu.minimum-allocation=1", "resourcemanager.monitor.capacity.preemption.monitoring_interval=1"))
}
