//go:build system

package jobs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestAMasterStopsOneTaskWhileTheRestRunOn(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	rig.OK(t, rig.Build(filepath.Join(dir, "stopper"), "./testdata/stopper"))
	gate := flock.New(filepath.Join(dir, "gate"))
	rig.OK(t, gate.Lock())
	defer gate.Close()
	run := c.Plyard("submit", "--wait", write(t, dir, "stopper.yaml", `
files: [stopper]
master:
  command: [./stopper, sh, -c, 'echo "$TASK begins"; flock --shared "$0" true; echo "$TASK ends"', `+gate.Path()+`]`))
	for _, line := range []string{"0 begins", "1 begins", "2 begins"} {
		awaitOutput(t, run, line)
	}
	id, _, _ := strings.Cut(run.Stdout(), "\n")

	master := report[struct{ Containers []container }](c, "container", "list", "--app", id).Containers[0]
	c.Plyard("container", "signal", master.ID, "USR1").Succeeds()
	rig.Eventually(t, "task 1 is stopped and the others run", func() bool {
		tasks := tasksOf(c, id)
		return tasks[0].State == "RUNNING" && tasks[1].Ending.Cause == "RELEASED" && tasks[2].State == "RUNNING"
	})
	rig.OK(t, gate.Unlock())
	same(t, "the output", sortedLines(run.Succeeds()), []string{
		"0 begins", "0 ends", "1 begins", "2 begins", "2 ends", id, "{Running:0 Succeeded:2 Failed:0 Stopped:1}",
	})
	awaitEmpty(t, c)
}

// buildExampleMaster builds it in its own module, which needs nothing that this one has not fetched.
func buildExampleMaster(t *testing.T, dir string) string {
	program := filepath.Join(dir, "pipeline")
	env := []string{"GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0"}
	rig.Launch(t, filepath.Join(checkout, "docs", "examples", "master"), env, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program).Succeeds()
	return program
}

func TestTheExampleMasterSurvivesSIGKILLInEachStage(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, small), t.TempDir()
	buildExampleMaster(t, dir)
	stages := []string{"fetch", "check"}
	var scripts []string
	var gates []func()
	for _, stage := range stages {
		gates = append(gates, closedGate(t, dir, stage))
		scripts = append(scripts, fmt.Sprintf("'echo %[1]s $PART | tee -a %[2]s/starts; flock --shared %[2]s/%[1]s true'", stage, dir))
	}
	run := c.Plyard("submit", "--wait", write(t, dir, "pipeline.yaml", "files: [pipeline]\nmaster: {command: [./pipeline, "+strings.Join(scripts, ", ")+"]}"))
	for i, stage := range stages {
		awaitOutput(t, run, stage+" 0")
		awaitOutput(t, run, stage+" 1")
		killMaster(t, c, newestApp(c))
		gates[i]()
	}
	run.Succeeds()
	same(t, "the starts", sortedLines(read(dir, "starts")), []string{"check 0", "check 1", "fetch 0", "fetch 1"})
	awaitEmpty(t, c)
}

func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	examples := filepath.Join(checkout, "docs", "examples")

	c.Exec(dir, rig.Binary, "submit", "--wait", "--output-dir", "census", filepath.Join(examples, "shell.yaml")).Succeeds()
	for _, task := range []string{"task-0", "task-1", "task-2"} {
		if text := read(dir, "census", task, "report.txt"); !strings.HasPrefix(text, "hello from node-") {
			t.Errorf("%s reports %q", task, text)
		}
	}

	// The example master stands in for the crawler that the other two descriptions name.
	pipeline := buildExampleMaster(t, t.TempDir())
	rig.OK(t, os.Chmod(write(t, dir, "crawler", "#!/bin/sh\nexec "+pipeline+` "echo fetch $(cat "$2") to depth $CRAWL_DEPTH" 'echo check $PART'`), 0o700))
	rig.OK(t, os.Mkdir(filepath.Join(dir, "seeds"), 0o700))
	write(t, dir, "seeds/today.txt", "news")
	for name, fetch := range map[string]string{"master.yaml": "fetch news to depth 3", "unmanaged.yaml": "fetch news to depth 1"} {
		id, output, _ := strings.Cut(c.Exec(dir, rig.Binary, "submit", "--wait", write(t, dir, name, read(examples, name))).Succeeds(), "\n")
		same(t, "the output of "+name, sortedLines(output), []string{"check 0", "check 1", fetch, fetch})
		same(t, "the final status", report[app](c, "app", "status", id).FinalStatus, "SUCCEEDED")
	}
	awaitEmpty(t, c)
}
