package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

func newMapReduceCommand() *cobra.Command {
	cmd := noun("mapreduce", "Run a MapReduce job",
		newMapReduceJob(&cobra.Command{
			Use:   "wordcount --input PATH --output DIR",
			Short: "Count how often each word occurs",
			Long: `Leaves DIR/part-* with lines of a word, a tab and its count, and then DIR/_SUCCESS.
Words are split at ASCII white space. Nothing is decoded, and letter case counts.`,
			Example: `  plyard mapreduce wordcount --input '/shared/books/*.txt' --output /shared/counts
  plyard mapreduce wordcount --upload --input notes.txt --output counts`,
		}, &plyardv1.MapReduceJob{Program: &plyardv1.MapReduceJob_WordCount{WordCount: &plyardv1.WordCount{}}}),
		newMapReduceJob(&cobra.Command{
			Use:   "sort --input PATH --output DIR",
			Short: "Sort lines by their bytes",
			Long: `Leaves DIR/part-*, and then DIR/_SUCCESS. The parts, one after another, are what
sort gives in the C locale, with every line ending in a plain newline.`,
			Example: `  plyard mapreduce sort --input s3://logs/2026 --output s3://logs/sorted --reducers 20`,
		}, &plyardv1.MapReduceJob{Program: &plyardv1.MapReduceJob_Sort{Sort: &plyardv1.Sort{}}}),
		newMapReduceJob(&cobra.Command{
			Use:   "stream --input PATH --output DIR --mapper CMD --reducer CMD",
			Short: "Map and reduce with any commands, as Hadoop Streaming does",
			Long: `A mapper reads lines, and writes lines of a key, a tab and a value. A reducer reads
those in the order of their keys, and what it writes is a part of the output. Each
command is run by "sh -c". Hadoop's spellings, such as -mapper, work too.`,
			Example: `  plyard mapreduce stream --input /shared/logs --output /shared/hits \
    --file map.py --mapper 'python3 map.py' --file sum.py --reducer 'python3 sum.py'`,
		}, &plyardv1.MapReduceJob{Program: &plyardv1.MapReduceJob_Streaming{Streaming: &plyardv1.Streaming{}}}),
	)
	cmd.Long = `Inputs and the output are paths that every node sees, or s3:// URLs. With --upload
they are on this machine. The output must not exist yet.`
	return cmd
}

func newMapReduceJob(cmd *cobra.Command, job *plyardv1.MapReduceJob) *cobra.Command {
	cmd.Args = takes()
	f, l := addMapReduceFlags(cmd, job), newLaunch(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := f.applyProperties(cmd); err != nil {
			return usage(err)
		}
		if l.job, err = f.describe(cmd); err != nil {
			return usage(err)
		}
		store, err := useStorage(job)
		if err != nil {
			return err
		}
		defer store.Close()
		view := &mapReduceViewer{launch: l, output: job.GetOutput(), upload: f.upload}
		if !f.upload && !f.noCheck {
			l.tidy = func(ctx context.Context, app *plyardv1.Application) { view.clearDrafts(ctx, store, app) }
		}
		// A repeated submission finds the output of the first.
		plan, err := checkPaths(cmd.Context(), store, job, f.upload || !f.noCheck, f.upload || !f.noCheck && l.request == "")
		if err != nil {
			return err
		}
		if f.upload {
			if err := checkOutputDir(job.GetOutput()); err != nil {
				return err
			}
			remove, err := packInput(cmd.Context(), store, plan, l.job)
			defer remove()
			if err != nil {
				return err
			}
		}
		l.viewer, l.attach, l.printID = view, !f.detach, f.detach
		return l.run(cmd)
	}
	return cmd
}

// describe returns the valid job that the flags describe, with absolute paths.
func (f *mapReduceFlags) describe(cmd *cobra.Command) (*jobspec.Job, error) {
	job := f.job
	if err := f.describePaths(); err != nil {
		return nil, err
	}
	job.Reducers, job.Retries, job.MaxContainers, job.SplitBytes = &f.reducers.n, &f.retries.n, f.maxContainers.n, int64(f.splitSize)
	job.Resources = &plyardv1.Resources{MemoryMib: int64(f.memory), Vcores: int64(f.vcores.n), Named: f.resources}
	job.TaskTimeout = durationpb.New(f.taskTimeout)
	if s := job.GetStreaming(); s != nil {
		s.KeyFields, s.PartitionFields = f.keyFields.n, f.partitionFields.n
		if err := jobspec.SettleReducer(job); err != nil {
			return nil, err
		}
	}
	if err := setVariables(job.Env, f.env); err != nil {
		return nil, err
	}
	s := &plyardv1.Submission{Name: f.name, Queue: f.queue, Priority: f.priority, MaxAttempts: f.maxAttempts.n, Master: &plyardv1.Submission_MapReduce{MapReduce: job}}
	if s.Name == "" {
		s.Name = cmd.Name()
	}
	if f.label != "" {
		s.NodeLabel = &f.label
	}
	if f.masterMemory != 0 {
		s.MasterResources = &plyardv1.Resources{MemoryMib: int64(f.masterMemory)}
	}
	if f.timeout != 0 {
		s.Timeout = durationpb.New(time.Duration(f.timeout))
	}
	described, files := &jobspec.Job{Submission: s}, slices.Concat(f.files, f.fileLists)
	for i, spec := range slices.Concat(files, f.archives, f.archiveLists) {
		file, err := jobspec.ParseFile(spec, "", i >= len(files))
		if err != nil {
			return nil, err
		}
		file.Executable = jobspec.Runs(job.GetStreaming(), file.Name)
		described.Files = append(described.Files, file)
	}
	return described, described.Validate()
}

func (f *mapReduceFlags) describePaths() (err error) {
	job := f.job
	for _, path := range f.inputs {
		job.Inputs = append(job.Inputs, &plyardv1.MapReduceInput{Path: path})
	}
	if f.inputList != "" {
		listed, err := jobspec.ReadInputList(f.inputList)
		if err != nil {
			return err
		}
		job.Inputs = append(job.Inputs, listed...)
	}
	if len(job.GetInputs()) == 0 || job.GetOutput() == "" {
		return errors.New("the job needs --input and --output")
	}
	absolute := func(path *string) {
		if err == nil && f.upload && storage.IsS3(*path) {
			err = fmt.Errorf("--upload is for this machine's own files: the cluster reaches %s without it", *path)
		}
		if err == nil {
			given := *path
			if *path, err = storage.Abs(given); err != nil {
				err = fmt.Errorf("%.200q: %w", given, err)
			}
		}
	}
	for _, in := range job.GetInputs() {
		absolute(&in.Path)
	}
	absolute(&job.Output)
	return err
}

// useStorage gives a job the user's keys for S3, but only if it names a path there.
func useStorage(job *plyardv1.MapReduceJob) (*storage.Client, error) {
	if !storage.IsS3(job.GetOutput()) && !slices.ContainsFunc(job.GetInputs(), func(in *plyardv1.MapReduceInput) bool { return storage.IsS3(in.GetPath()) }) {
		return storage.New(storage.Config{}), nil
	}
	config, err := storage.FromEnv(os.Getenv)
	for name, value := range config.Env() {
		if _, given := job.Env[name]; !given {
			job.Env[name] = value
		}
	}
	return storage.New(config), err
}

// checkPaths refuses at once what the job's master would.
func checkPaths(ctx context.Context, store *storage.Client, job *plyardv1.MapReduceJob, inputs, output bool) (plan *input.Plan, err error) {
	if inputs {
		for _, in := range job.GetInputs() {
			if info, err := os.Stat(in.GetPath()); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
				return nil, fmt.Errorf("the input %s is not a regular file: save its bytes to one first", in.GetPath())
			}
		}
		plan, err = input.Survey(ctx, store, job)
	}
	if err == nil && output {
		err = mapreduce.CheckOutput(ctx, store, job.GetOutput())
	}
	return plan, err
}
