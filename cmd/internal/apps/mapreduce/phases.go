package mapreduce

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// stopPatience is how long the output waits for stopped workers, which may still be writing drafts.
const stopPatience = 2 * time.Second

// A phase is committed before its work begins, and its work can be repeated.
type phase int

const (
	checking   phase = iota // Nothing is written until it is known that the output does not exist.
	planning                // The output is the job's, and gets the plan.
	running                 // Tasks run.
	publishing              // Every part has its winner for good, and is moved into place.
	sealing                 // The output gets _SUCCESS. A master that was replaced cannot commit this phase.
	failing                 // What the job wrote is cleared away.
	ended
)

// A state's JSON is a stored format.
type state struct {
	Format  int    `json:"format"`
	Phase   phase  `json:"phase"`
	Plan    string `json:"plan,omitempty"` // its digest
	Maps    int    `json:"maps,omitempty"`
	Homes   int    `json:"homes,omitempty"` // how many asks there are
	Failure string `json:"failure,omitempty"`
}

func (j *Job) enter(next phase) {
	if j.state.Phase == running {
		j.dismissAll()
	}
	j.state.Phase, j.phaseBegan = next, j.now
	put(j, "state", j.state)
	if next == ended {
		j.detach()
		j.folder.store.Close()
	}
	j.advance()
}

func (j *Job) fail(why string) {
	if j.state.Phase >= failing {
		return
	}
	j.state.Failure = limits.Diagnostics(why)
	if j.state.Phase == checking {
		j.enter(ended)
	} else {
		j.enter(failing)
	}
}

// advance ends each turn that may have changed what the job needs.
func (j *Job) advance() {
	quiet := len(j.workers) == 0 || j.now-j.phaseBegan > stopPatience
	switch phase := j.state.Phase; {
	case j.backlog != nil && j.tasks.complete():
		j.enter(publishing)
	case j.backlog != nil:
		j.ask()
	case j.busy:
	case phase == checking:
		j.work(j.folder.checkAbsent, func() { j.enter(planning) })
	case phase == planning:
		j.makePlan()
	case phase == running:
		j.readPlan()
	case phase == publishing && quiet:
		setup, winners := wire.Setup{Maps: j.state.Maps, Drafts: j.folder.drafts}, j.tasks.parts()
		j.work(func(ctx context.Context) error { return j.folder.publish(ctx, setup, winners) }, func() { j.enter(sealing) })
	case phase == sealing:
		j.work(j.folder.seal, func() { j.enter(ended) })
	case phase == failing && quiet:
		j.work(func(ctx context.Context) error {
			if err := j.folder.clear(ctx); err != nil {
				j.Log.Print("cannot clear away what the job wrote: ", err)
			}
			return nil
		}, func() { j.enter(ended) })
	}
}

// work does a phase's own work outside any turn. A failure fails the job.
func (j *Job) work(do func(context.Context) error, then func()) {
	j.workWithNodes(func(ctx context.Context, _ nodeFinder) error { return do(ctx) }, then)
}

func (j *Job) workWithNodes(do func(context.Context, nodeFinder) error, then func()) {
	phase := j.state.Phase
	j.busy = true
	j.do(func(ctx context.Context, nodes nodeFinder) func() {
		err := do(ctx, nodes)
		return func() {
			j.busy = false
			switch {
			case j.state.Phase == ended:
				return
			case j.state.Phase != phase: // It was stopped meanwhile.
				j.advance()
			case err != nil:
				j.fail(err.Error())
			default:
				then()
			}
			j.Changed()
		}
	})
}

func (j *Job) makePlan() {
	var plan *input.Plan
	var digest string
	j.work(func(ctx context.Context) (err error) {
		if plan, err = j.folder.survey(ctx, j.Job); err == nil {
			digest, err = j.folder.savePlan(ctx, plan)
			crashpoint.Reach("mapreduce.plan.saved")
		}
		return err
	}, func() {
		splits := plan.Splits()
		j.state.Plan, j.state.Maps, j.state.Homes = digest, len(splits), 1+len(homeNodes(splits))
		j.tasks = newLedger(j.app, j.Prefix, len(splits), int(j.Job.GetReducers()))
		j.counters[counterMaps], j.counters[counterReducers] = int64(len(splits)), int64(j.Job.GetReducers())
		put(j, "counters", j.counters)
		j.enter(running)
	})
}

// readPlan is the same in a job's first attempt as in later ones.
func (j *Job) readPlan() {
	var plan *input.Plan
	var found []*node
	digest, keepers := j.state.Plan, j.knownNodes()
	j.workWithNodes(func(ctx context.Context, nodes nodeFinder) (err error) {
		if plan, err = j.folder.loadPlan(ctx, j.Job, digest); err != nil {
			return err
		}
		found, err = findNodes(ctx, nodes, append(keepers, homeNodes(plan.Splits())...))
		return err
	}, func() {
		for _, n := range found {
			j.nodes[n.name] = n
		}
		j.start(plan)
	})
}

// start lets the tasks run.
func (j *Job) start(plan *input.Plan) {
	j.splits = plan.Splits()
	j.setup = wire.Setup{Job: forWorkers(j.Job), Maps: len(j.splits), Bounds: plan.Bounds, Drafts: j.folder.drafts}
	j.backlog = newBacklog(j.splits, int(j.Job.GetReducers()), func(name ids.Node) bool { return j.nodes[name].takesWork() })
	for task, m := range j.tasks.marks {
		if m.winner == 0 && len(j.runs[task]) == 0 {
			j.backlog.add(task)
		}
	}
	for _, w := range j.workers {
		w.since, w.lively = j.now, j.now
	}
	if j.counters[counterRuns] > 0 {
		j.Log.Printf("the job goes on; maps: %d of %d done; reducers: %d of %d done; tasks still running: %d",
			j.tasks.mapsDone, j.state.Maps, j.tasks.reducersDone, j.Job.GetReducers(), len(j.runs))
	}
	j.attach(j)
	j.advance()
}

func forWorkers(job *plyardv1.MapReduceJob) []byte {
	job = proto.CloneOf(job)
	job.Inputs, job.Env = nil, nil
	encoded, _ := proto.Marshal(job) // It has been validated.
	return encoded
}
