//go:build system

package queues_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

var oneNode = local.Options{Replicas: 3, Nodes: 1}

func TestARemovedQueueDrainsThroughAFailover(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, oneNode)
	before, after := write(t, "before.yaml", "queues: {prod: {weight: 3}, dev: }"), write(t, "after.yaml", "queues: {prod: {maximum: 90%}}")
	c.Plyard("queue", "apply", before).Succeeds()
	job := c.Job(1, "--queue", "dev")
	id, exported := string(job.ID()), c.Plyard("queue", "export").Succeeds()

	c.Plyard("queue", "apply", write(t, "broken.yaml", "queues:\n  prod: {guarantee: lots}")).Exits(1, "broken.yaml:2: guarantee")
	c.Plyard("queue", "apply", write(t, "split.yaml", "queues: {dev: {queues: {eng: }}}")).Exits(1, "root.dev cannot become a parent")
	addUser(t, c, "ana")("queue", "apply", after).Exits(1, "ApplyQueues")
	const changes = "- root.dev  is in use, and drains first\n~ root.prod  weight: 3 → 1\n~ root.prod  guarantee: 3w → 1w\n~ root.prod  maximum: none → 90%\n"
	same(t, "a dry run", c.Plyard("queue", "apply", after, "--dry-run").Succeeds(), changes+"Nothing was applied: this was a dry run.\n")
	same(t, "the configuration after all that", c.Plyard("queue", "export").Succeeds(), exported)
	same(t, "applying the export", c.Plyard("queue", "apply", write(t, "export.yaml", exported)).Succeeds(), "Nothing changes.\n")

	same(t, "applying", c.Plyard("queue", "apply", after).Succeeds(), changes+"Applied.\n")
	failOver(t, c)
	same(t, "the removed queue's state", queues(c)["root.dev"].State, "DRAINING")
	user(c.Plyard).run("--queue", "dev").Exits(1, "takes no new applications while it drains")
	job.SucceedsOnce()
	rig.Eventually(t, "the queue is gone", func() bool { return len(queues(c)) == 2 })

	failOver(t, c)
	same(t, "the queue in the ended job's report", status(c, id).Queue, "root.dev")
	same(t, "whether it is listed by that queue", strings.Contains(c.Plyard("app", "list", "--all", "--queue", "dev").Succeeds(), id), true)
	same(t, "the cluster's story", regexp.MustCompile(`QUEUES?_\w+`).FindAllString(c.Plyard("cluster", "events").Succeeds(), -1),
		[]string{"QUEUES_APPLIED", "QUEUES_APPLIED", "QUEUE_DRAINING", "QUEUES_APPLIED", "QUEUE_DRAINED"})
}

func TestALargeFileIsAppliedOnceWhereverItsLeaderDies(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, oneNode)
	for round, point := range []crashpoint.Point{"rm.queues.staged", "rm.queues.committed"} {
		text := "queues:\n"
		for i := range 2000 {
			text += fmt.Sprintf("  r%d-%0250d: {}\n", round, i)
		}
		reached := c.Arm(point)
		c.Plyard("queue", "apply", write(t, "large.yaml", text)).Succeeds()
		same(t, "whether the leader died at "+string(point), reached(), true)
		same(t, "whether the export is the file", c.Plyard("queue", "export").Succeeds() == "policy: capacity\n"+text, true)
		same(t, "the files applied", strings.Count(c.Plyard("cluster", "events").Succeeds(), "QUEUES_APPLIED"), round+1)
		c.Revive()
	}
}

func TestADevelopmentClusterStartsWithItsQueues(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "dev")
	plyard := func(args ...string) *rig.Command {
		return rig.Launch(t, "", []string{"PLYARD_CONFIG=" + filepath.Join(dir, "client.yaml")}, rig.Binary, args...)
	}
	up := []string{"dev", "up", "--dir", dir, "--replicas", "1", "--nodes", "1"}
	plyard(append(up, "--queues", write(t, "broken.xml", "<allocations>\n<queue>"))...).Exits(1, "broken.xml:2")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a broken file left a cluster behind")
	}

	defer func() { plyard("dev", "down", "--dir", dir, "--purge").Succeeds() }()
	file := write(t, "fair-scheduler.xml", `<allocations><queue name="etl"><wieght>3</wieght></queue></allocations>`)
	site := write(t, "yarn-site.xml", `<configuration><property><name>yarn.scheduler.maximum-allocation-mb</name><value>2048</value></property></configuration>`)
	plyard(append(up, "--queues", file, "--yarn-site", site)...).Exits(0, "did you mean <weight>?")
	user(plyard).run("--queue", "etl", "--memory", "3g").Exits(1, "larger than queue root.etl allows, which is 2GiB")
	plyard("run", "--queue", "etl", "--", "true").Succeeds()
}

func TestTheManualsFilesDoWhatItSays(t *testing.T) {
	t.Parallel()
	plyard := func(args ...string) *rig.Command { return rig.Launch(t, "", nil, rig.Binary, args...) }
	files := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(rig.Must(os.ReadFile("../../../docs/queues.md"))), -1)
	shares, rules := write(t, "shares.yaml", files[0][1]), write(t, "rules.yaml", files[1][1])
	same(t, "what validate says", rig.JSON[map[string]any](plyard("queue", "validate", shares, "-o", "json")),
		map[string]any{"policy": "capacity", "leaves": []any{"root.dev.eng", "root.dev.science", "root.prod"}, "warnings": []any{}})

	type demand struct {
		Queue, Reason string
		Granted       int
	}
	simulate := func(file string, demands ...string) []demand {
		args := []string{"queue", "simulate", file, "--nodes", "10", "--node-memory", "10GiB", "--node-vcores", "10", "-o", "json"}
		for _, d := range demands {
			args = append(args, "--demand", d)
		}
		return rig.JSON[struct{ Demands []demand }](plyard(args...)).Demands
	}
	if got := simulate(shares, "queue=eng,user=ana,count=100")[0]; got.Granted != 75 || !strings.Contains(got.Reason, "root.dev") {
		t.Errorf("eng alone gets %+v", got)
	}
	placed := map[string]int{}
	for _, d := range simulate(rules, "group=research,group=ops,count=100", "group=research,count=100", "user=a.b,group=sales,count=5") {
		placed[d.Queue] = d.Granted
	}
	same(t, "the queues", slices.Sorted(maps.Keys(placed)), []string{"root.prod", "root.research", "root.users.a_dot_b"})
	same(t, "the grants", []int{placed["root.prod"], placed["root.research"], placed["root.users.a_dot_b"]}, []int{57, 38, 5})

	plyard("queue", "simulate", shares, "--demand", "queue=nowhere").Exits(1, "there is no queue")
	plyard("queue", "simulate", shares, "--demand", "qeueu=eng").Exits(2, "the keys are")
	plyard("queue", "validate").Exits(2, "the queue file is missing")
}
