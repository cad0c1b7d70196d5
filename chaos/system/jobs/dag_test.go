//go:build system

package jobs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// stepsOf returns "NAME STATE" for each step that "app status" shows.
func stepsOf(c *rig.Cluster, id string) (steps []string) {
	for _, s := range report[struct {
		Steps []struct{ Name, State string }
	}](c, "app", "status", id).Steps {
		steps = append(steps, s.Name+" "+s.State)
	}
	return steps
}

func newestApp(c *rig.Cluster) string {
	return slices.MaxFunc(allApps(c), func(a, b app) int { return strings.Compare(a.ID, b.ID) }).ID
}

// killMaster returns once the successor has registered.
func killMaster(t *testing.T, c *rig.Cluster, id string) {
	t.Helper()
	attempts := len(report[app](c, "app", "status", id).Attempts)
	live := report[struct{ Containers []container }](c, "container", "list", "--app", id).Containers
	master := slices.IndexFunc(live, func(c container) bool { return c.AM })
	if master < 0 {
		t.Fatalf("there is no master: %+v", report[app](c, "app", "status", id))
	}
	c.Plyard("container", "signal", live[master].ID, "KILL").Succeeds()
	rig.Eventually(t, "the next master has registered", func() bool {
		now := report[app](c, "app", "status", id).Attempts
		return len(now) > attempts && now[attempts].State == "RUNNING"
	})
}

// closedGate returns a file that "flock --shared" waits at until open is called.
func closedGate(t *testing.T, dir, name string) (open func()) {
	gate := flock.New(filepath.Join(dir, name))
	rig.OK(t, gate.Lock())
	t.Cleanup(func() { gate.Close() })
	return func() { rig.OK(t, gate.Unlock()) }
}

func TestADiamondSurvivesItsMasterAndTheLeaderWithEachStepRunOnce(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	open := map[string]func(){}
	for _, step := range []string{"top", "left", "right", "bottom"} {
		open[step] = closedGate(t, dir, step+".gate")
	}
	write(t, dir, "step", `echo $1 >> $OUTSIDE/starts; echo $1 began; flock --shared $OUTSIDE/$1.gate true; name=$1; shift; echo "$name($(cat $* /dev/null | xargs))" > out`)
	run := c.Exec(dir, rig.Binary, "dag", "run", "--output-dir", "results", write(t, dir, "diamond.yaml", `
files: [step]
env: {OUTSIDE: `+dir+`}
attempt-window: 1s
steps:
  top:    {run: sh step top, outputs: out}
  left:   {run: sh step left top/out, needs: top, outputs: out}
  right:  {run: sh step right top/out, needs: top, outputs: out}
  bottom: {run: sh step bottom left/out right/out, needs: [left, right], outputs: out}`))
	awaitOutput(t, run, "top began")
	id := newestApp(c)
	killMaster(t, c, id)
	open["top"]()
	awaitOutput(t, run, "left began")
	awaitOutput(t, run, "right began")
	same(t, "the steps", stepsOf(c, id), []string{"top SUCCEEDED", "left RUNNING", "right RUNNING", "bottom WAITING"})

	open["left"]()
	killMaster(t, c, id)
	rig.OK(t, c.Kill(c.Leader()))
	open["right"]()
	awaitOutput(t, run, "bottom began")
	open["bottom"]()
	run.Exits(0, "step top succeeded", "step bottom started", "step bottom succeeded")
	same(t, "the starts", sortedLines(read(dir, "starts")), []string{"bottom", "left", "right", "top"})
	same(t, "the result", read(dir, "results", "bottom", "out"), "bottom(left(top()) right(top()))\n")
	same(t, "the steps downloaded", len(rig.Must(os.ReadDir(filepath.Join(dir, "results")))), 1)
	same(t, "the steps", stepsOf(c, id), []string{"top SUCCEEDED", "left SUCCEEDED", "right SUCCEEDED", "bottom SUCCEEDED"})
	c.Revive()
	awaitEmpty(t, c)
}

func TestDAGs(t *testing.T) {
	t.Parallel()
	cluster := rig.Start(t, local.Options{Replicas: 1, Nodes: 2})
	scene := func(name string, play func(t *testing.T, c *rig.Cluster, dir string, run func(text string, flags ...string) *rig.Command)) {
		dir := t.TempDir() // A subtest's own would have its name, which YAML may not take.
		t.Run(name, func(t *testing.T) {
			c := cluster.For(t)
			play(t, c, dir, func(text string, flags ...string) *rig.Command {
				file := write(t, dir, "dag.yaml", strings.ReplaceAll(text, "DIR", dir))
				return c.Exec(dir, rig.Binary, append([]string{"dag", "run", file}, flags...)...)
			})
			awaitEmpty(t, c)
		})
	}
	type runner = func(string, ...string) *rig.Command

	scene("the manual's example runs", func(t *testing.T, _ *rig.Cluster, dir string, run runner) {
		const want = "2000 lines\nbe\t4000\nto\t4000\nnot\t2000\n"
		job := run(read(checkout, "docs", "examples", "dag", "words.yaml"), "--output-dir", "out")
		same(t, "the output", job.Succeeds(), want)
		same(t, "whether MapReduce's own log is shown", strings.Contains(job.Stderr(), "reducer"), false)
		same(t, "the report", read(dir, "out", "report", "report.txt"), want)
	})

	scene("a step that hands on nothing is told of", func(_ *testing.T, _ *rig.Cluster, _ string, run runner) {
		run("steps: {a: {run: touch out.txt, outputs: [ot.txt]}, b: {needs: a, run: 'true'}}").Exits(0, "step a succeeded, but it left no file that matches ot.txt")
	})

	scene("what is empty is handed on as empty", func(t *testing.T, _ *rig.Cluster, dir string, run runner) {
		same(t, "the output", run(`
steps:
  none: {tasks: 2, run: "true", outputs: "*.txt"}
  maps: {needs: none, mapreduce: {input: none/1, mapper: cat, reducers: 0}}
  more: {needs: maps, mapreduce: {input: maps/part-*, mapper: cat, reducers: 0}}
  look: {needs: [none, maps], run: "echo none/*; wc -c maps/part-*"}`, "--output-dir", "out").Succeeds(), "none/0 none/1\n0 maps/part-00000\n")
		same(t, "the downloaded part", read(dir, "out", "more", "part-00000"), "")
	})

	scene("MapReduce steps hand their parts on, through the death of the master", func(t *testing.T, c *rig.Cluster, dir string, run runner) {
		open := closedGate(t, dir, "gate")
		write(t, dir, "text", "b a b\nc b a\n")
		job := run(`
files: [text]
steps:
  count: {mapreduce: {job: wordcount, input: text, reducers: 2}}
  swap:
    needs: count
    mapreduce:
      input: count
      reducers: 0
      mapper: echo $mapreduce_map_input_file >> DIR/maps; flock --shared DIR/gate awk '{print $2, $1}'
  sort: {needs: swap, mapreduce: {job: sort, input: swap}}
  keep: {needs: swap, mapreduce: {job: sort, input: swap/part-*, output: DIR/kept}}`, "--output-dir", "out")
		rig.Eventually(t, "a map has begun", func() bool { return job.Ended() || len(rig.Must(filepath.Glob(dir+"/maps"))) > 0 })
		killMaster(t, c, newestApp(c))
		open()
		job.Succeeds()
		same(t, "the downloaded part", read(dir, "out", "sort", "part-00000"), "1 c\n2 a\n3 b\n")
		same(t, "the published part", read(dir, "kept", "part-00000")+read(dir, "kept", "_SUCCESS"), "1 c\n2 a\n3 b\n")
		maps := sortedLines(read(dir, "maps"))
		same(t, "the maps", slices.Compact(slices.Clone(maps)), maps)
	})

	scene("a failure skips what needs it and nothing else", func(t *testing.T, c *rig.Cluster, dir string, run runner) {
		run(`
steps:
  flaky: {retries: 1, run: 'test -e DIR/tried || { touch DIR/tried; exit 1; }'}
  bad:   {needs: flaky, run: exit 3}
  next:  {needs: bad, run: touch DIR/next}
  last:  {needs: [next, flaky], run: touch DIR/last}
  crash: {retries: 0, mapreduce: {input: DIR/dag.yaml, mapper: 'echo oops >&2; exit 4'}}
  other: {needs: flaky, run: touch DIR/other}`).Exits(1, "step bad failed: task bad.0 on node-", "status 3; also failed: crash; skipped: next, last", "step crash failed: map")
		id := newestApp(c)
		same(t, "the steps", stepsOf(c, id), []string{"flaky SUCCEEDED", "bad FAILED", "next SKIPPED", "last SKIPPED", "crash FAILED", "other SUCCEEDED"})
		same(t, "what ran", rig.Must(filepath.Glob(dir+"/[lno]*")), []string{dir + "/other"})
		for _, words := range []string{"it needs bad, which failed", "oops"} {
			same(t, "the status says "+words, strings.Contains(c.Plyard("app", "status", id).Succeeds(), words), true)
		}
	})

	scene("constraints place steps, and a kill ends them", func(t *testing.T, c *rig.Cluster, _ string, run runner) {
		c.Plyard("node", "attr", "add", "node-2", "disk=ssd").Succeeds()
		id := printedID(run(`
steps:
  apart: {tasks: 2, constraint: "NOTIN,NODE,apart", run: sleep 1000}
  fast:  {tasks: 3, constraint: disk=ssd, run: sleep 1000}
  after: {needs: fast, run: "true"}`, "--detach"))
		var places []string
		rig.Eventually(t, "five tasks run", func() bool {
			places = nil
			for _, task := range tasksOf(c, id) {
				if step, _, ok := strings.Cut(task.Task, "."); ok {
					places = append(places, step+" "+task.Node)
				}
			}
			return len(places) == 5
		})
		same(t, "their places", slices.Compact(slices.Sorted(slices.Values(places))), []string{"apart node-1", "apart node-2", "fast node-2"})
		c.Plyard("app", "kill", id).Succeeds()
		same(t, "the steps", stepsOf(c, id), []string{"apart KILLED", "fast KILLED", "after KILLED"})
	})

	scene("what cannot work is refused before anything runs", func(t *testing.T, c *rig.Cluster, _ string, run runner) {
		before := len(allApps(c))
		for step, words := range map[string]string{
			"{run: x, needs: b}":                                             "cycle",
			"{run: x, needs: c}":                                             "no such step",
			"{run: x, needs: a, vcores: 1000}":                               "step b",
			"{run: x, needs: a, label: none}":                                "none",
			"{mapreduce: {job: sort, input: DIR/none}}":                      "does not exist",
			"{needs: a, mapreduce: {job: sort, input: DIR/x, output: DIR/}}": "exists already",
		} {
			refused(t, run(fmt.Sprintf("steps:\n a: {run: x, memory: 1g}\n b: %s", step)), 1, words)
		}
		same(t, "the number of applications", len(allApps(c)), before)
	})
}
