package mapreduce

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
	"github.com/plyard/plyard/rpc/validate"
)

const (
	checkpointFormat = 1
	tickEvery        = 500 * time.Millisecond
)

// A Step is a job with its place in an application. It must be the same in every attempt.
type Step struct {
	// Prefix starts the job's checkpoint keys, asks and task names. No other may start with it.
	Prefix string
	Job    *plyardv1.MapReduceJob
	// Files names the staged files that its tasks get. The master needs those that are inputs too.
	Files []string
	Log   *log.Logger
	// Changed is called in those of the job's own turns in which its progress or outcome may have changed.
	Changed func()

	// The rest may be absent.

	// Place adds to each ask where its containers may run.
	Place func(*plyardv1.Ask)
	// Folders may be inputs like staged files. The caller gives them to the tasks, and Fetch puts
	// them in the master's working folder. It is called outside any turn, whenever they are needed.
	Folders []string
	Fetch   func(context.Context) error
}

// outside is all that a job does beyond its application.
type outside struct {
	// do runs work once the turn is committed, and then what that returns as a turn.
	do func(work func(context.Context, nodeFinder) (then func()))
	// attach lets the workers' calls in, and detach keeps them out.
	attach func(*Job)
	detach func()
}

// A Job is one MapReduce job. Use it only during a turn.
type Job struct {
	Step
	outside
	app    *am.App
	secret string
	folder folder

	// These are kept in the checkpoint.
	state    state
	counters map[string]int64
	tasks    *ledger
	workers  map[ids.Container]*worker

	// These follow from the plan. backlog is nil until that has been read, and once no task is to run.
	setup   wire.Setup
	splits  []input.Split
	backlog *backlog

	nodes   map[ids.Node]*node
	idle    map[*worker]bool           // those that could take a task
	runs    map[int][]*worker          // by task
	faulty  map[int]ids.Node           // where a task has last gone wrong
	shunned map[ids.Node]time.Duration // until when containers are asked for elsewhere
	newWork chan struct{}              // closed and replaced when an idle worker may have something to do

	now         time.Duration // since this master opened the job, in ticks
	phaseBegan  time.Duration
	lastMap     time.Duration // when a map last began, or began to wait
	falseStarts int           // workers in a row that ended before they had a task
	restUntil   time.Duration // no container is asked for before this
	busy        bool          // the phase's own work is under way
}

// open does not call step.Changed.
func open(app *am.App, step Step, secret string, o outside) (*Job, error) {
	readable := slices.Clone(app.Submission().GetFiles())
	for _, name := range step.Folders {
		readable = append(readable, &plyardv1.File{Name: name})
	}
	if err := validate.MapReduceJob(step.Job, readable); err != nil {
		return nil, err
	}
	step.Job = step.Job.WithDefaults()
	config, err := storage.FromEnv(func(name string) string { return step.Job.GetEnv()[name] })
	if err != nil {
		return nil, err
	}
	j := &Job{
		Step: step, outside: o, app: app, secret: secret,
		folder: newFolder(storage.New(config), step.Job.GetOutput(), app.Attempt().App(), step.Prefix),
		state:  state{Format: checkpointFormat}, counters: map[string]int64{}, workers: map[ids.Container]*worker{},
		nodes: map[ids.Node]*node{}, idle: map[*worker]bool{}, runs: map[int][]*worker{}, faulty: map[int]ids.Node{}, shunned: map[ids.Node]time.Duration{},
		newWork: make(chan struct{}),
	}
	j.folder.fetch = step.Fetch
	if err := j.load(); err != nil {
		return nil, err
	}
	j.advance()
	j.app.After(tickEvery, j.tick)
	return j, nil
}

func (j *Job) load() (err error) {
	if err := get(j, "state", &j.state); err != nil {
		return err
	}
	if j.state.Format != checkpointFormat {
		return fmt.Errorf("the job's checkpoint has format %d, and this master reads format %d: run it with the release that began it", j.state.Format, checkpointFormat)
	}
	if err := get(j, "counters", &j.counters); err != nil {
		return err
	}
	j.setup.Maps = j.state.Maps
	if j.tasks, err = loadLedger(j.app, j.Prefix, j.state.Maps, int(j.Job.GetReducers())); err != nil {
		return err
	}
	return j.loadWorkers()
}

func (j *Job) tick() {
	if j.state.Phase == ended {
		return
	}
	j.now += tickEvery
	for _, chore := range []func(){j.pardon, j.watchWorkers, j.speculate, j.makeRoomForMaps} {
		if j.backlog != nil { // Any of them may fail the job.
			chore()
		}
	}
	j.advance()
	j.app.After(tickEvery, j.tick)
	j.Changed()
}

// Outcome is nil until the job has ended. Its output is then published, or cleared away.
func (j *Job) Outcome() *plyardv1.FinishRequest {
	switch {
	case j.state.Phase != ended:
		return nil
	case j.state.Failure != "":
		return &plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_FAILED, ExitCode: new(int32(1)), Diagnostics: j.state.Failure, Counters: j.counters}
	default:
		return &plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED, ExitCode: new(int32(0)), Counters: j.counters}
	}
}

// Stop fails the job, unless all of its tasks are done. Changed is called once it has ended.
func (j *Job) Stop(why string) {
	if j.state.Phase < publishing {
		j.fail(why)
		j.app.After(0, j.Changed)
	}
}

// Forget takes a job that has ended out of the checkpoint. Do not use it again.
func (j *Job) Forget() {
	j.tasks.forget()
	for _, key := range append(j.app.Keys(j.Prefix+"worker/"), j.Prefix+"state", j.Prefix+"counters") {
		j.app.Delete(key)
	}
}

// stored are the values that the checkpoint holds as JSON.
type stored interface {
	state | map[string]int64 | duty
}

func get[T stored](j *Job, key string, value *T) error {
	if encoded, ok := j.app.Get(j.Prefix + key); ok && json.Unmarshal(encoded, value) != nil {
		return damaged(j.Prefix + key)
	}
	return nil
}

func put[T stored](j *Job, key string, value T) {
	encoded, _ := json.Marshal(value) // Numbers and strings cannot fail to encode.
	j.app.Put(j.Prefix+key, encoded)
}

func damaged(key string) error {
	return fmt.Errorf("the checkpoint key %q is damaged: submit the job again", key)
}
