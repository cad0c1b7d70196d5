package jobspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/plyard/plyard/rm/yamlfile"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func parseDAG(text string) (job *Job, err error) {
	err = yamlfile.Parse("nightly.yaml", "DAG", []byte(text), func(top *yaml.Node) (err error) {
		job, err = readDAG("nightly.yaml", top)
		return err
	})
	return job, err
}

const everyKey = `env: {DAY: 01}
master: {memory: 256m}
steps:
  fetch:
    run: echo $DAY > day
    tasks: 2
    outputs: day
    retries: 2
    at-most-once: yes
    prefer-nodes: [node-1]
    label: ""
  count:
    needs: fetch
    memory: 1g
    retries: 0
    constraint: jdk=17
    env: {A: b}
    mapreduce: {input: [./fetch/, /data/*.gz], mapper: cat, reducer: NONE, split-size: 8MiB}
  top: {needs: [fetch, count], command: [ls, -l], label: gpu, vcores: 2, resources: {gpu: 1}}
`

func TestADAGReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := &pb.Submission{Name: "nightly", MasterResources: &pb.Resources{MemoryMib: 256}, Master: &pb.Submission_Dag{Dag: &pb.DagJob{
		Env: map[string]string{"DAY": "01"},
		Steps: []*pb.DagStep{
			{Name: "fetch", NodeLabel: new(""), Work: &pb.DagStep_Shell{Shell: &pb.ShellStep{
				Argv: []string{"sh", "-ec", "echo $DAY > day"}, Tasks: 2, Outputs: []string{"day"}, Retries: 2, AtMostOnce: true,
				PreferredNodes: []string{"node-1"}, Resources: &pb.Resources{},
			}}},
			{Name: "count", Needs: []string{"fetch"}, Constraint: "jdk=17", Work: &pb.DagStep_MapReduce{MapReduce: &pb.MapReduceJob{
				Program: &pb.MapReduceJob_Streaming{Streaming: &pb.Streaming{Mapper: "cat"}},
				Inputs:  []*pb.MapReduceInput{{Path: "fetch"}, {Path: "/data/*.gz"}}, Reducers: new(uint32(0)), Retries: new(uint32(0)), SplitBytes: 8 << 20,
				Resources: &pb.Resources{MemoryMib: 1024}, Env: map[string]string{"A": "b"},
			}}},
			{Name: "top", Needs: []string{"fetch", "count"}, NodeLabel: new("gpu"), Work: &pb.DagStep_Shell{Shell: &pb.ShellStep{
				Argv: []string{"ls", "-l"}, Resources: &pb.Resources{Vcores: 2, Named: map[string]int64{"gpu": 1}},
			}}},
		},
	}}}
	for _, text := range []string{
		everyKey, "\ufeff" + strings.ReplaceAll(everyKey, "\n", "  \r\n\r\n"), strings.NewReplacer("needs", "Needs", "split-size", "splitSize").Replace(everyKey),
	} {
		job, err := parseDAG(text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, job.Submission, protocmp.Transform()); diff != "" {
			t.Error(diff)
		}
	}
}

var badDAGs = map[string]string{
	"name: empty": "no steps",
	"steps:\n a: {run: x}\n b: {run: x, needs: c}":                                   `nightly.yaml:3: step "b": it needs "c", but there is no such step`,
	"steps:\n a: {run: x, needs: a}":                                                 "cycle: a needs a",
	"steps:\n a: {run: x, needs: b}\n b: {run: x, needs: c}\n c: {run: x, needs: b}": "cycle: b needs c, which needs b",
	"steps:\n a: {run: x}\n a: {run: y}":                                             "nightly.yaml:3",
	"steps:\n a: {run: x}\n b: {run: x, needs: [a, a]}":                              "twice",
	"steps:\n ../a: {run: x}":                                                        "cannot name a step",
	"steps:\n a:":                                                                    "nightly.yaml:2",
	"steps:\n a: {needs: []}":                                                        "nothing to run",
	"steps:\n a: {run: x, command: [y]}":                                             "only one of",
	"steps:\n a: {command: echo hi}":                                                 "no shell splits",
	"steps:\n a: {run: x, need: b}":                                                  "needs",
	"steps:\n a: {run: x, constraint: 'AND('}":                                       "the constraint",
	"steps:\n a: {run: x, tasks: 1001, outputs: o}\n b: {run: x, needs: a}":          "1001 is past the limit",
	"steps:\n a: {run: x, tasks: 100000}\n b: {run: x}":                              "100001 is past the limit",
	"files: [x#a/b]\nsteps:\n a: {run: x, outputs: o}\n b: {run: x, needs: a}":       "would take the place of the file",
	"steps:\n a: {mapreduce: {job: count, input: /in}}":                              "wordcount, sort or stream",
	"steps:\n a: {mapreduce: {job: sort, mapper: cat, input: /in}}":                  "sort takes no mapper",
	"steps:\n a: {tasks: 2, mapreduce: {job: sort, input: /in}}":                     "takes no tasks",
	"steps:\n a: {mapreduce: {job: sort, input: /i, output: /o}}\n b: {needs: a, mapreduce: {job: sort, input: a/part-*}}": `give "/o" as the input`,
	"steps:\n a: {run: x}\n b: {needs: a, mapreduce: {job: sort, input: a}}":                                               "under the outputs of a",
	"steps:\n a: {run: x, outputs: o}\n b: {mapreduce: {job: sort, input: a}}":                                             "a step that this one needs",
	"steps:\n a: &a {mapreduce: {job: sort, input: /in, output: /out}}\n b: *a":                                            `its output is also that of "a"`,
}

func TestABadDAGIsRefusedWithItsCause(t *testing.T) {
	for text, want := range badDAGs {
		if _, err := parseDAG(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestTheManualsDAGIsTheExample(t *testing.T) {
	docs := filepath.Join("..", "..", "..", "..", "docs")
	page, _ := os.ReadFile(filepath.Join(docs, "dag.md"))
	example, err := os.ReadFile(filepath.Join(docs, "examples", "dag", "words.yaml"))
	if err != nil || !strings.Contains(string(page), "```yaml\n"+string(example)+"```") {
		t.Errorf("docs/dag.md does not show the example: %v", err)
	}
}

// FuzzDAG shows that whatever is accepted can be run to its end.
func FuzzDAG(f *testing.F) {
	f.Add(everyKey)
	for text := range badDAGs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		job, err := parseDAG(text)
		if err != nil {
			return
		}
		dag, done := job.Submission.GetDag(), map[string]bool{}
		for range dag.GetSteps() {
			for _, step := range dag.GetSteps() {
				done[step.GetName()] = true
				for _, needed := range step.GetNeeds() {
					done[step.GetName()] = done[step.GetName()] && done[needed] && needed != step.GetName()
				}
			}
		}
		for _, step := range dag.GetSteps() {
			if !done[step.GetName()] {
				t.Fatalf("%s can never start", step.GetName())
			}
		}
		job.Submission.Master = &pb.Submission_Dag{Dag: dag.WithDefaults()}
		if err := job.Validate(); err != nil && !strings.Contains(err.Error(), "past the limit") {
			t.Fatalf("its defaults spoil it: %v", err)
		}
	})
}
