package jobspec

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/plyardv1"
)

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

// read reads text as the file jobs/a.yaml of an otherwise empty folder.
func read(t *testing.T, text string) (*Job, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write(t, "jobs/a.yaml", text)
	return Read("jobs/a.yaml")
}

func expectJob(t *testing.T, text string, want *Job) {
	t.Helper()
	got, err := read(t, text)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

const shellDescription = `name: nightly
queue: etl
priority: -3
files: [data.txt, "/abs/b.txt#in/b"]
archives: env.tar.gz#env
shell:
  command: [tool, 010, 1.10, no, ~, ""]
  env: {Version: 1.10, VERSION: null, EMPTY: }
  tasks: 010
  memory: 1.5g
  resources: {gpu: 2}
  retries: 2
  at-most-once: true
  fail-fast: true
  outputs: ["*.csv"]
  prefer-nodes: [node-1]
master:
  memory: 256
max-attempts: 2
attempt-window: 1h30m
keep-containers: true
timeout: 90s
`

func TestAShellJobReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := &Job{
		Dir:   "jobs",
		Files: []File{{Path: "jobs/data.txt", Name: "data.txt"}, {Path: "/abs/b.txt", Name: "in/b"}, {Path: "jobs/env.tar.gz", Name: "env", Archive: true}},
		Submission: &plyardv1.Submission{
			Name: "nightly", Queue: "etl", Priority: -3,
			Master: &plyardv1.Submission_Shell{Shell: &plyardv1.ShellJob{
				Argv:  []string{"tool", "010", "1.10", "no", "~", ""},
				Env:   map[string]string{"Version": "1.10", "VERSION": "null", "EMPTY": ""},
				Tasks: 10, Retries: 2, AtMostOnce: true, FailFast: true,
				Resources: &plyardv1.Resources{MemoryMib: 1536, Vcores: 1, Named: map[string]int64{"gpu": 2}},
				Outputs:   []string{"*.csv"}, PreferredNodes: []string{"node-1"},
			}},
			MasterResources: &plyardv1.Resources{MemoryMib: 256},
			MaxAttempts:     2, AttemptWindow: durationpb.New(90 * time.Minute),
			Timeout: durationpb.New(90 * time.Second),
		},
	}
	for name, text := range map[string]string{
		"clean":           shellDescription,
		"windows":         "\uFEFF" + strings.ReplaceAll(shellDescription, "\n", "\r\n"),
		"stray spaces":    strings.ReplaceAll(shellDescription, "\n", "  \n\n"),
		"document marks":  "---\n" + shellDescription + "---\n",
		"other spellings": strings.NewReplacer("max-attempts", "maxAttempts", "fail-fast: true", "FAIL_FAST: Yes", "1h30m", "1H 30M").Replace(shellDescription),
	} {
		t.Run(name, func(t *testing.T) { expectJob(t, text, want) })
	}
}

func TestACustomMasterGetsEveryFileAndAVcore(t *testing.T) {
	expectJob(t, "master: {command: bin/am, memory: 1g}\nfiles: [am#bin/am]\nqueue:\n", &Job{
		Dir:   "jobs",
		Files: []File{{Path: "jobs/am", Name: "bin/am"}},
		Submission: &plyardv1.Submission{
			Name:            "am",
			Master:          &plyardv1.Submission_Command{Command: &plyardv1.Command{Argv: []string{"bin/am"}, Files: []string{"bin/am"}}},
			MasterResources: &plyardv1.Resources{MemoryMib: 1024, Vcores: 1},
		},
	})
}

func TestAnApplicationMayOptOutOfKeptContainers(t *testing.T) {
	job, err := read(t, "shell: {command: x}\nkeep-containers: false\n")
	if err != nil || !job.Submission.GetDiscardContainers() {
		t.Errorf("got %v, %v", job, err)
	}
}

func TestAnUnmanagedMastersCommandStaysLocal(t *testing.T) {
	expectJob(t, "master: {unmanaged: true, command: [./am, -v], env: {A: b}}\n", &Job{
		Dir:        "jobs",
		Local:      &plyardv1.Command{Argv: []string{"./am", "-v"}, Env: map[string]string{"A": "b"}},
		Submission: &plyardv1.Submission{Name: "am", Master: &plyardv1.Submission_Unmanaged{Unmanaged: &plyardv1.UnmanagedMaster{}}},
	})
}

func TestAFaultIsNamedWithItsPlace(t *testing.T) {
	const shell = "shell:\n  command: x\n"
	for _, c := range []struct{ text, want string }{
		{"# nothing\n", "jobs/a.yaml: the description is empty"},
		{"name: x\n", "jobs/a.yaml: there is nothing to run"},
		{"- x\n", `jobs/a.yaml:1: expected lines of the form "key: value"`},
		{"shell:\n\tcommand: x\n", "jobs/a.yaml: yaml: line 2: found character that cannot start any token: look for a tab"},
		{shell + "  memroy: 1g\n", `jobs/a.yaml:3: shell: unknown key "memroy": the keys here are at-most-once,`},
		{shell + "  tasks: 2\n  Tasks: 3\n", `jobs/a.yaml:4: shell: "Tasks" is already set on line 3`},
		{shell + "  tasks: 0\n", `jobs/a.yaml:3: shell: tasks: "0" is not a whole number from 1 to 100000`},
		{shell + "  memory: 0\n", "jobs/a.yaml:3: shell: memory: a size must be at least 1MiB"},
		{shell + "  memory: 1,5g\n", `jobs/a.yaml:3: shell: memory: "1,5g" is not a size`},
		{shell + "  fail-fast: maybe\n", `jobs/a.yaml:3: shell: fail-fast: "maybe" is neither`},
		{shell + "  env: {<<: {A: b}}\n", "jobs/a.yaml:3: shell: env: a key must be a plain name"},
		{shell + "timeout: 60\n", `jobs/a.yaml:3: timeout: "60" is not a duration`},
		{shell + "files: [a/x, b/x]\n", `jobs/a.yaml: the files "x" and "x" would take the same place`},
		{shell + "files: [x#../y]\n", `jobs/a.yaml: "../y" cannot name a staged file`},
		{shell + "master:\n  command: y\n", "jobs/a.yaml:4: master: a shell job has the built-in master"},
		{shell + "  at-most-once: true\nkeep-containers: false\n", "jobs/a.yaml: a job that discards its containers starts over"},
		{shell + "---\n" + shell, "jobs/a.yaml:3: a second document"},
		{"shell:\n  command: echo hi\n", "jobs/a.yaml:2: shell: command: no shell splits a command"},
		{"shell:\n  command:\n    - echo\n    - a: b\n", "jobs/a.yaml:4: shell: command: expected a single value"},
		{"shell:\n  command:\n    - !important x\n", `jobs/a.yaml:3: shell: command: YAML takes "!important" for a tag`},
		{"shell: &a\n  command: *a\n", "jobs/a.yaml:1: shell: command: expected a single value"},
		{"master: {command: x, unmanaged: true, memory: 1g}\n", "jobs/a.yaml:1: master: an unmanaged master has no container"},
		{shell + strings.Repeat("#", DescriptionBytes), "jobs/a.yaml is past the limit on the bytes of a description, which is 1048576"},
	} {
		if _, err := read(t, c.text); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.80q: got %v, want %s", c.text, err, c.want)
		}
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	examples, _ := filepath.Glob("../../../../docs/examples/*.yaml")
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	for _, name := range examples {
		if _, err := Read(name); err != nil {
			t.Error(err)
		}
	}
}
