package workload

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	stagedProgram = "plyard"
	// askedAboutFor, with callPatience, is less than the minute for which an ended job is sure to be kept.
	askedAboutFor = 20 * time.Second
)

// A job's record belongs to the goroutine that follows it, until the workload is closed.
type job struct {
	*history.Job
	submission *pb.Submission
	owner      user
	canary     bool
	inputBytes int
	killAfter  time.Duration // Zero means never.

	ended time.Time // Under Workload.mu.
}

func (j *job) name() string { return j.Script.Job }

func (w *Workload) submit(ctx context.Context, j *job) error {
	w.Recorder.Use(func(h *history.History) { h.Jobs = append(h.Jobs, j.Job) })
	err := w.stage(ctx, j)
	if err != nil {
		w.note(ctx, history.Operation{Client: j.owner.name, Call: history.Submit, Job: j.name()}, func() (*pb.Application, error) { return nil, err })
		return err
	}
	if j.App, err = w.callSubmit(ctx, j.owner, j); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.recent = append(w.recent, j); j.canary {
		w.canary = j
	}
	return nil
}

func (w *Workload) stage(ctx context.Context, j *job) error {
	local := client.LocalFile{Path: w.Program, Name: stagedProgram}
	switch {
	case j.Copies:
		local = client.LocalFile{Path: w.inputOf(j), Name: witness.InputFile}
		data := make([]byte, j.inputBytes)
		rand.Read(data)
		if err := os.WriteFile(local.Path, data, 0o600); err != nil {
			return err
		}
	case !w.gentle():
		return nil
	}
	file, err := j.owner.Stage(ctx, local, nil)
	j.submission.Files = []*pb.File{file}
	return err
}

func (w *Workload) inputOf(j *job) string { return filepath.Join(w.Scratch, j.name()) }

// follow does what "plyard run" does: it reads the job's logs until all of it has ended.
func (w *Workload) follow(j *job) {
	if j.killAfter > 0 {
		w.jobs.Go(func() {
			if wait.For(w.ctx, j.killAfter) {
				w.callKill(w.clients[0], j)
			}
		})
	}
	j.Containers = map[ids.Container]*history.Container{}
	record := func(c *pb.Container) *history.Container {
		id := ids.Container(c.GetId())
		if j.Containers[id] == nil {
			j.Containers[id] = &history.Container{Container: c}
		}
		return j.Containers[id]
	}
	changed := func(app *pb.Application, containers []*pb.Container) {
		j.Final = app
		for _, c := range containers {
			record(c).Container = c
		}
	}
	err := j.owner.Logs(w.ctx, j.App, client.LogOptions{Follow: true, Masters: true, OnChange: changed}, func(chunk client.LogChunk) error {
		c := record(chunk.Container)
		if c.LogLost = c.LogLost || chunk.Lost != ""; chunk.Stream == pb.LogStream_LOG_STREAM_STDOUT {
			c.Stdout += string(chunk.Data)
		} else {
			c.Stderr += string(chunk.Data)
		}
		return nil
	})
	if err != nil && w.ctx.Err() == nil {
		j.Lost = err.Error()
	}
	if j.Copies && j.Final.GetFinalStatus() == pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		if err := w.compareOutputs(j); err != nil && w.ctx.Err() == nil {
			j.BadOutputs = err.Error()
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if j.Final.GetState().Ended() || j.Lost != "" { // Otherwise it runs on, for Abandon to find.
		j.ended = time.Now()
	}
}

func (w *Workload) compareOutputs(j *job) error {
	dir := w.inputOf(j) + ".outputs"
	defer os.RemoveAll(dir)
	defer os.Remove(w.inputOf(j))
	input, err := os.ReadFile(w.inputOf(j))
	if err != nil {
		return err
	}
	tasks, err := j.owner.FetchOutputs(w.ctx, j.App, dir)
	if err != nil {
		return err
	}
	if len(tasks) != j.Tasks {
		return fmt.Errorf("%d of %d tasks left any", len(tasks), j.Tasks)
	}
	for _, task := range tasks {
		if task.Problem != "" {
			return fmt.Errorf("task %s: %s", task.Task, task.Problem)
		}
		if output, _ := os.ReadFile(filepath.Join(task.Dir, witness.OutputFile)); !bytes.Equal(output, input) {
			return fmt.Errorf("task %s left something other than its input", task.Task)
		}
	}
	return nil
}

// Canary returns the newest canary, which may just have ended.
func (w *Workload) Canary() ids.App {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.canary.App
}

// Running returns the jobs that are under way, oldest first.
func (w *Workload) Running(withCanary bool) (apps []ids.App) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, j := range w.recent {
		if j.ended.IsZero() && (withCanary || !j.canary) {
			apps = append(apps, j.App)
		}
	}
	return apps
}

// recentJobs returns those that may be asked about, oldest first. There is always one.
func (w *Workload) recentJobs() []*job {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.recent = slices.DeleteFunc(w.recent, func(j *job) bool {
		return j != w.canary && !j.ended.IsZero() && time.Since(j.ended) > askedAboutFor
	})
	return slices.Clone(w.recent)
}
