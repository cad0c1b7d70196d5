package dag

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func shellStep(name, program string, needs ...string) *pb.DagStep {
	return &pb.DagStep{Name: name, Needs: needs, Work: &pb.DagStep_Shell{Shell: &pb.ShellStep{Argv: []string{program}, Outputs: []string{"*"}}}}
}

func TestStepsRunSideBySideAndAFailureSkipsOnlyWhatNeedsIt(t *testing.T) {
	c := newCluster(t, &pb.DagJob{Env: map[string]string{"ALL": "job", "OWN": "job"}, Steps: []*pb.DagStep{
		shellStep("last", "true", "join"), shellStep("join", "true", "good", "bad"), shellStep("bad", "false"), shellStep("after", "true", "good"),
		{Name: "good", Constraint: "jdk=17", NodeLabel: new("gpu"), Work: &pb.DagStep_Shell{Shell: &pb.ShellStep{Argv: []string{"true"}, Env: map[string]string{"OWN": "step"}}}},
	}})
	c.settle()
	if ask, running := c.asks["good"], c.running(); len(running) != 2 || ask.GetConstraint() != "jdk=17" || ask.GetNodeLabel() != "gpu" {
		t.Fatalf("%v run, after the ask %v", running, ask)
	}
	if env := c.commands[c.running()[1].GetId()].GetEnv(); env["ALL"] != "job" || env["OWN"] != "step" || env[pb.EnvTaskCount] != "1" {
		t.Error(env)
	}
	if got := c.steps["join"].GetMessage(); got != "for good, bad" {
		t.Errorf("join waits %q", got)
	}
	c.runToEnd()
	const want = "step bad failed: task bad.0 on node exited with status 3; skipped: last, join"
	if c.outcome.GetDiagnostics() != want || c.steps["after"].GetState() != pb.StepState_STEP_STATE_SUCCEEDED || c.steps["last"].GetMessage() != "it needs join, which was skipped" {
		t.Errorf("got %v and %v", c.outcome, c.steps)
	}
}

func TestTheLargestGraphsFitTheirCommitsAndTheCheckpoint(t *testing.T) {
	for _, program := range []string{"true", "false"} {
		for _, chained := range []bool{true, false} {
			job := &pb.DagJob{}
			for i := range limits.Steps {
				step := shellStep(fmt.Sprintf("%0*d", limits.StepNameBytes, i), program)
				if step.GetShell().Tasks = limits.Handovers / limits.Steps; i > 0 && chained {
					step.Needs = []string{job.Steps[i-1].GetName()}
				}
				job.Steps = append(job.Steps, step)
			}
			c := newCluster(t, job)
			c.runToEnd()
			size := proto.Size(&pb.RegisterResponse{Checkpoint: c.checkpoint})
			if succeeded := c.outcome.GetExitCode() == 0; succeeded != (program == "true") || !succeeded && !strings.HasPrefix(c.outcome.GetDiagnostics(), "step ") || size > limits.CheckpointBytes/2 {
				t.Errorf("%s, chained %v: %d bytes, and %.200v", program, chained, size, c.outcome)
			}
		}
	}
}

func drawJob(t *rapid.T) *pb.DagJob {
	job := &pb.DagJob{}
	for i := range rapid.IntRange(1, 7).Draw(t, "steps") {
		step := shellStep(fmt.Sprint("s", i), rapid.SampledFrom([]string{"true", "true", "true", "true", "false"}).Draw(t, "program"))
		step.GetShell().Tasks, step.GetShell().Retries = rapid.Uint32Range(1, 3).Draw(t, "tasks"), rapid.Uint32Range(0, 1).Draw(t, "retries")
		for _, earlier := range job.Steps {
			if rapid.Bool().Draw(t, "needs") {
				step.Needs = append(step.Needs, earlier.GetName())
			}
		}
		job.Steps = append(job.Steps, step)
	}
	return job
}

func TestWheneverMastersDieEachTaskRunsOnceWithTheOutputsOfAllThatItNeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job := drawJob(t)
		c := newCluster(t, &pb.DagJob{Steps: rapid.Permutation(job.GetSteps()).Draw(t, "order")})
		for _, move := range rapid.SliceOfN(rapid.IntRange(0, 9), 0, 120).Draw(t, "moves") {
			switch running := c.running(); {
			case c.outcome != nil:
			case move == 0:
				c.replaceMaster()
			case move == 1 && len(running) > 0:
				c.end(rapid.SampledFrom(running).Draw(t, "lost"), &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
			case move < 4 && len(running) > 0:
				c.exit(rapid.SampledFrom(running).Draw(t, "ends"))
			case move < 6:
				c.grantAll()
			default:
				c.serve()
			}
		}
		c.runToEnd()

		exited := map[string][]*pb.Container{}
		for _, r := range c.containers {
			if r.GetEnding() == nil {
				t.Fatalf("%v was left behind", r)
			} else if r.GetEnding().GetCause() == pb.Cause_CAUSE_EXITED {
				exited[StepOf(r.GetTask())] = append(exited[StepOf(r.GetTask())], r)
			}
		}
		all := true
		for _, step := range job.GetSteps() {
			shell, want := step.GetShell(), pb.StepState_STEP_STATE_SUCCEEDED
			runs := shell.GetTasks()
			if shell.GetArgv()[0] == "false" {
				want, runs = pb.StepState_STEP_STATE_FAILED, runs*(1+shell.GetRetries())
			}
			var handed []string
			for _, name := range step.GetNeeds() {
				if c.steps[name].GetState() != pb.StepState_STEP_STATE_SUCCEEDED {
					want, runs = pb.StepState_STEP_STATE_SKIPPED, 0
				}
				for _, r := range exited[name] {
					folder := name
					if len(exited[name]) > 1 {
						folder = strings.Replace(r.GetTask(), ".", "/", 1)
					}
					handed = append(handed, folder+" "+r.GetId())
				}
			}
			all = all && want == pb.StepState_STEP_STATE_SUCCEEDED
			if got := c.steps[step.GetName()].GetState(); got != want || len(exited[step.GetName()]) != int(runs) {
				t.Fatalf("%s is %s after %d runs, want %s after %d", step.GetName(), got, len(exited[step.GetName()]), want, runs)
			}
			for _, r := range exited[step.GetName()] {
				var got []string
				for _, h := range c.commands[r.GetId()].GetHandovers() {
					got = append(got, h.GetFolder()+" "+h.GetContainerId())
				}
				if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(handed))) {
					t.Fatalf("%s was handed %q, want %q", r.GetTask(), got, handed)
				}
			}
		}
		if all != (c.outcome.GetFinalStatus() == pb.FinalStatus_FINAL_STATUS_SUCCEEDED) {
			t.Fatalf("got %v with %v", c.outcome, c.steps)
		}
	})
}
