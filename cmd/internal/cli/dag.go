package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/apps/dag"
	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

func newDAGCommand() *cobra.Command {
	return noun("dag", "Run a graph of shell and MapReduce steps", newDAGRunCommand())
}

func newDAGRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run the steps of a YAML file, each once those that it needs have succeeded",
		Long: `Steps that do not need each other run side by side. A step finds the outputs of
each that it needs in a folder of that name. If a step fails, those that need it
are skipped and the others run on.

The command shows the tasks' output, downloads the outputs of the steps that no
other needs, and returns 0 if every step succeeded. "plyard app status" shows each
step. The manual's page on DAGs lists the keys of FILE.`,
		Example: `  plyard dag run nightly.yaml
  plyard dag run nightly.yaml --detach --request-id nightly-2026-03-01`,
		Args:              takes("the DAG's file"),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	l := addLaunchFlags(cmd)
	cmd.Flag("output-dir").Usage = "download outputs to `DIR`/STEP (default: a folder named by the application's id)"
	detach := cmd.Flags().BoolP("detach", "d", false, "print the application's id and leave it running")
	noCheck := cmd.Flags().Bool("no-check", false, "do not look for MapReduce steps' inputs and outputs from this machine, which may not see them")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if l.job, err = jobspec.ReadDAG(args[0]); err != nil {
			return err
		}
		for _, step := range l.job.Submission.GetDag().GetSteps() {
			if err := l.prepareStep(cmd.Context(), step, !*noCheck); err != nil {
				return fmt.Errorf("step %s: %w", step.GetName(), err)
			}
		}
		l.attach, l.printID = !*detach, *detach
		return l.run(cmd)
	}
	return cmd
}

// prepareStep gives a MapReduce step the user's keys for S3, and refuses now what would fail it
// after other steps have run. The inputs of a step that needs others may be theirs to make.
func (l *launch) prepareStep(ctx context.Context, step *plyardv1.DagStep, check bool) error {
	job := step.GetMapReduce()
	if job == nil {
		return nil
	}
	for name, value := range l.job.Submission.GetDag().GetEnv() {
		if _, own := job.Env[name]; !own && strings.HasPrefix(name, "AWS_") {
			job.Env[name] = value
		}
	}
	store, err := useStorage(job)
	if err != nil {
		return err
	}
	defer store.Close()
	outside := &plyardv1.MapReduceJob{Output: job.GetOutput(), Inputs: slices.DeleteFunc(slices.Clone(job.GetInputs()), func(in *plyardv1.MapReduceInput) bool {
		return !filepath.IsAbs(in.GetPath()) && !storage.IsS3(in.GetPath())
	})}
	// A repeated submission finds the output of the first.
	_, err = checkPaths(ctx, store, outside, check && len(step.GetNeeds()) == 0, check && job.GetOutput() != "" && l.request == "")
	return err
}

// withoutWorkers leaves out the logs of MapReduce steps, as "plyard mapreduce" does.
func withoutWorkers(job *plyardv1.DagJob, show func(client.LogChunk) error) func(client.LogChunk) error {
	quiet := map[string]bool{}
	for _, step := range job.GetSteps() {
		quiet[step.GetName()] = step.GetMapReduce() != nil
	}
	return func(chunk client.LogChunk) error {
		if quiet[dag.StepOf(chunk.Container.GetAskId())] {
			return nil
		}
		return show(chunk)
	}
}

// finalSteps returns, by name, the steps with outputs that no other needs.
func finalSteps(job *plyardv1.DagJob) map[string]*plyardv1.DagStep {
	last := map[string]*plyardv1.DagStep{}
	for _, step := range job.GetSteps() {
		if step.HasOutputs() {
			last[step.GetName()] = step
		}
	}
	for _, step := range job.GetSteps() {
		for _, needed := range step.GetNeeds() {
			delete(last, needed)
		}
	}
	return last
}

// fetchFinalSteps lays their outputs out as a step that needed them would find them.
func fetchFinalSteps(ctx context.Context, s session, job *plyardv1.DagJob, app *plyardv1.Application, dir string) (fetchView, error) {
	last, id := finalSteps(job), ids.App(app.GetId())
	for _, step := range app.GetSteps() {
		// Some of a MapReduce job's parts would pass for its result.
		if step.GetState() != plyardv1.StepState_STEP_STATE_SUCCEEDED && last[step.GetName()].GetMapReduce() != nil {
			delete(last, step.GetName())
		}
	}
	dir = cmp.Or(dir, string(id))
	tasks, err := s.FetchOutputsTo(ctx, id, func(c *plyardv1.Container) string {
		step := last[dag.StepOf(c.GetTask())]
		if step == nil {
			return ""
		}
		switch folder, within := dag.Folder(step, c.GetTask()); {
		case within == "":
			return filepath.Join(dir, folder)
		case c.GetEnding().Succeeded():
			return filepath.Join(dir, folder, "."+c.GetId())
		default:
			return ""
		}
	})
	for i, task := range tasks {
		if _, within := dag.Folder(last[dag.StepOf(task.Task)], task.Task); within != "" && task.Dir != "" {
			tasks[i].Dir, err = filepath.Dir(task.Dir), cmp.Or(err, liftParts(task.Dir, within))
		}
	}
	return viewFetched(id, dir, tasks, err)
}

// liftParts replaces a folder of a container's outputs with the parts in it.
func liftParts(outputs, within string) error {
	parts, err := os.ReadDir(filepath.Join(outputs, within))
	for _, part := range parts {
		target := filepath.Join(filepath.Dir(outputs), part.Name())
		if _, statErr := os.Lstat(target); statErr == nil {
			err = cmp.Or(err, fmt.Errorf("%s exists already: move it away, or choose another --output-dir", target))
		} else {
			err = cmp.Or(err, os.Rename(filepath.Join(outputs, within, part.Name()), target))
		}
	}
	return cmp.Or(err, os.RemoveAll(outputs))
}
