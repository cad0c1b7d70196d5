package mapreduce

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// linger is how long an idle worker is kept. It is longer than patience.
	linger = 4 * time.Second
	// shift is how long a worker takes new tasks. Then the scheduler gets to share its room anew.
	shift = 2 * time.Minute
	// absence is how long a worker without a task may stay silent, its files' download included.
	absence = 10 * time.Minute
	// maxFalseStarts is how many workers in a row may end before any has asked for a task. Those of
	// one tick count once, and the pauses between them add up to a minute.
	maxFalseStarts = 10
)

// A worker is one of the job's containers.
type worker struct {
	duty
	id       ids.Container
	node     ids.Node
	askedFor int // its ask's home

	heard    bool // it has called this master
	worked   bool // this master has given it a task
	roams    bool // its last map was not local
	stalled  bool
	progress float64
	pulse    int64
	said     string

	born   time.Duration
	since  time.Duration // when its run or its wait began
	lively time.Duration // when its pulse last changed
}

// A duty is what the checkpoint knows of a worker, if anything. Its JSON is a stored format.
type duty struct {
	Run wire.Run `json:"run,omitzero"`
	// Leaving says that its run wins if its container now ends well, which stores the part.
	Leaving bool `json:"leaving,omitempty"`
	// Retiring says that it gets no further task, and Dismissed that it has been released.
	Retiring  bool `json:"retiring,omitempty"`
	Dismissed bool `json:"dismissed,omitempty"`
}

func (w *worker) running() bool { return w.Run != wire.Run{} }
func (w *worker) key() string   { return fmt.Sprint("worker/", w.id.Number()) }

func (j *Job) save(w *worker) {
	if w.duty == (duty{}) {
		j.idle[w] = true
		j.app.Delete(j.Prefix + w.key())
	} else {
		delete(j.idle, w)
		put(j, w.key(), w.duty)
	}
}

// Owns reports whether a container is one of the job's.
func (j *Job) Owns(c am.Container) bool { return strings.HasPrefix(string(c.Ask), j.Prefix+"workers/") }

func (j *Job) newWorker(c am.Container) *worker {
	w := &worker{id: c.ID, node: c.Node, born: j.now, since: j.now, lively: j.now}
	w.askedFor, _ = strconv.Atoi(strings.TrimPrefix(string(c.Ask), j.Prefix+"workers/")) // The job has named it.
	return w
}

func (j *Job) loadWorkers() error {
	for _, c := range j.app.Containers() {
		if !j.Owns(c) || c.Task == "" {
			continue
		}
		w := j.newWorker(c)
		if err := get(j, w.key(), &w.duty); err != nil {
			return err
		}
		j.workers[w.id] = w
		if j.save(w); w.running() {
			j.runs[w.Run.Task], w.worked = append(j.runs[w.Run.Task], w), true
		}
	}
	return nil
}

// Command returns what one of the job's containers runs.
func (j *Job) Command(am.Container) *plyardv1.Command {
	c := &plyardv1.Command{Argv: []string{"plyard", "worker", "mapreduce"}, OwnProgram: true, Files: j.Files, Env: map[string]string{}}
	maps.Copy(c.Env, j.Job.GetEnv())
	c.Env[wire.EnvSecret], c.Env[wire.EnvJob] = j.secret, j.Prefix
	if j.Job.GetOutput() == "" {
		c.Outputs = []string{wire.Kept + "/*"}
	}
	return c
}

// Handle takes an event, and ignores one about another's container.
func (j *Job) Handle(event *plyardv1.Event) {
	view := event.GetContainer()
	c := am.Container{ID: ids.Container(view.GetId()), Node: ids.Node(view.GetNode()), Ask: ids.Ask(view.GetAskId())}
	if !j.Owns(c) {
		return
	}
	switch w, kind := j.workers[c.ID], event.GetKind(); {
	case kind == plyardv1.EventKind_EVENT_KIND_GRANTED:
		j.hire(j.newWorker(c), view)
	case w == nil:
	case kind == plyardv1.EventKind_EVENT_KIND_ENDED:
		j.bury(w, view.GetEnding())
	case kind == plyardv1.EventKind_EVENT_KIND_DRAINING, kind == plyardv1.EventKind_EVENT_KIND_PREEMPTING:
		j.retire(w)
	}
	j.advance()
}

func (j *Job) hire(w *worker, view *plyardv1.Container) {
	wanted := j.state.Phase == running && j.room() > 0 && view.GetEnding() == nil && view.GetStopCause() == plyardv1.Cause_CAUSE_UNSPECIFIED
	if j.backlog != nil {
		h := j.homeOf(w)
		h.asked, wanted = -1, wanted && j.need(h) > 0
	}
	if !wanted {
		j.app.Release(w.id)
		return
	}
	j.workers[w.id] = w
	j.save(w)
	j.app.Assign(w.id, fmt.Sprint(j.Prefix, "worker-", w.id.Number()))
	j.count(counterContainers)
	j.meet(w.node, view.GetNodeAddress())
}

func (j *Job) retire(w *worker) {
	w.Retiring = true
	if j.save(w); !w.running() {
		j.dismiss(w)
	}
}

// dismiss gives a worker's container back, whatever it runs.
func (j *Job) dismiss(w *worker) {
	w.Dismissed = true
	j.endRun(w)
	j.app.Release(w.id)
}

// dismissAll ends the running of tasks. It stores nothing for each worker, which would be too much
// for one turn: the phase says it all.
func (j *Job) dismissAll() {
	for id, w := range j.workers {
		w.duty = duty{Dismissed: true}
		j.app.Release(id)
	}
	for home := range j.state.Homes {
		j.app.Withdraw(j.askID(home))
	}
	j.backlog, j.splits = nil, nil
	clear(j.runs)
	clear(j.idle)
	j.wake()
}

// bury takes the end of a worker's container.
func (j *Job) bury(w *worker, ending *plyardv1.Ending) {
	cause := ending.GetCause()
	switch {
	case j.state.Phase != running || w.Dismissed:
	case w.Leaving && ending.Succeeded():
		j.win(w)
	case w.running() && cause.PlatformFault():
		j.Log.Printf("%s on %s %s; it runs again at no cost", j.describe(w.Run.Task), w.node, ending.Describe())
		j.endRun(w)
	case w.running():
		j.failRun(w, "failed: its container "+ending.Describe())
	case cause == plyardv1.Cause_CAUSE_START_FAILED:
		j.fail(fmt.Sprintf("a container on %s %s", w.node, ending.Describe()))
	case !w.heard && (!cause.PlatformFault() || cause == plyardv1.Cause_CAUSE_NODE_FAULT || cause == plyardv1.Cause_CAUSE_EXPIRED):
		j.falseStart(w, ending.Describe())
	}
	delete(j.workers, w.id)
	delete(j.idle, w)
	j.app.Delete(j.Prefix + w.key())
	// Once reducers run, they may have fetched it already.
	if cause == plyardv1.Cause_CAUSE_NODE_LOST && j.backlog != nil && !j.reducersMayStart() {
		j.lookUp(w.node, true)
	}
}

func (j *Job) falseStart(w *worker, how string) {
	if j.now < j.restUntil {
		return
	}
	story := fmt.Sprintf("%s on %s %s before it had a task", w.id, w.node, how)
	if j.falseStarts++; j.falseStarts == maxFalseStarts {
		j.fail(fmt.Sprintf("%s, as did the %d containers before it", story, maxFalseStarts-1))
		return
	}
	j.Log.Print(story)
	j.restUntil = j.now + min(tickEvery<<(j.falseStarts-1), 10*time.Second)
}

// watchWorkers lets go of those that are not needed, and of those that hang.
func (j *Job) watchWorkers() {
	timeout := j.Job.GetTaskTimeout().AsDuration()
	for _, w := range j.workers {
		switch {
		case j.backlog == nil || w.Dismissed || w.Leaving:
		case w.running() && timeout > 0 && j.now-w.lively > timeout+2*time.Second: // Reports come once a second.
			j.failRun(w, fmt.Sprintf("failed: it has read, written and reported nothing for %s%s", timeout, w.said))
		case w.running():
		case w.heard && j.now-w.since > linger:
			j.dismiss(w)
		case j.now-w.since > absence:
			j.dismiss(w)
			j.falseStart(w, "did not reach its master")
		}
	}
}
