package mapreduce

import (
	"context"
	"errors"
	"log"
	"os"
	"runtime/debug"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// heapBytes makes the collector work harder well before the master's 128 MiB container is full.
const heapBytes = 80 << 20

// Main runs the master of an application that is one MapReduce job. It returns nil once it has
// finished the application, even as a failure.
func Main(ctx context.Context) error {
	debug.SetMemoryLimit(heapBytes)
	config, err := am.FromEnv()
	if err != nil {
		return err
	}
	config.Log = log.New(os.Stderr, "", log.LstdFlags|log.LUTC)
	host, err := Listen(&config)
	if err != nil {
		return err
	}
	defer host.Close()
	return am.Run(ctx, config, func(app *am.App) (am.Handler, error) { return begin(host, app, config.Log) })
}

func begin(host *Host, app *am.App, log *log.Logger) (*Job, error) {
	step := Step{Job: app.Submission().GetMapReduce(), Log: log}
	if step.Job == nil {
		return nil, errors.New("the application is not a MapReduce job, and needs a master of its own")
	}
	for _, file := range app.Submission().GetFiles() {
		step.Files = append(step.Files, file.GetName())
	}
	var job *Job
	reported := map[string]*plyardv1.Step{}
	step.Changed = func() {
		app.Progress(job.Progress())
		for _, s := range job.steps() {
			if !proto.Equal(s, reported[s.GetName()]) {
				reported[s.GetName()] = s
				app.Report(s)
			}
		}
		if outcome := job.Outcome(); outcome != nil {
			app.Finish(outcome)
		}
	}
	job, err := host.Open(app, step)
	if err == nil {
		step.Changed()
	}
	return job, err
}
