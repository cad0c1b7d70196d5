package mapreduce

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
)

// maxFreeRuns bounds the runs of one task that cost it no retry, so that no fault can repeat for ever.
const maxFreeRuns = 100

// The counters that the master keeps itself.
const (
	counterMaps       = "maps"
	counterReducers   = "reducers"
	counterContainers = "containers"
	counterRuns       = "runs"
	counterFailed     = "runs.failed"
	counterCopies     = "runs.speculative"
	counterLost       = "maps.lost"
	counterNodeLocal  = "maps.nodeLocal"
	counterRackLocal  = "maps.rackLocal"
	counterOffRack    = "maps.offRack"
)

func (j *Job) count(name string) {
	j.counters[name]++
	put(j, "counters", j.counters)
}

// describe names a task, with its input if that is known.
func (j *Job) describe(task int) string {
	if task < len(j.splits) {
		return fmt.Sprintf("%s (%s)", j.setup.Name(task), j.splits[task])
	}
	return j.setup.Name(task)
}

// sync takes a worker's report, and says what it should be doing.
func (j *Job) sync(report wire.Report) (order wire.Order) {
	w := j.workers[report.Worker]
	if j.backlog == nil || w == nil {
		return order // Its container is about to be stopped.
	}
	if !w.heard {
		w.heard, j.falseStarts = true, 0
		if !w.running() {
			w.since = j.now
		}
	}
	before := w.Run
	if w.running() && report.Run == w.Run && !w.Leaving {
		j.hear(w, report)
	}
	if j.backlog != nil && !w.running() && !w.Dismissed {
		j.employ(w)
	}
	if w.Run != before {
		j.advance()
	}
	if j.backlog == nil {
		return order
	}
	order.Run, order.Leave = w.Run, w.Leaving
	if task := report.Run.Task; report.Run != w.Run && task >= 0 && task < len(j.tasks.marks) {
		order.Discard = report.Run.Number != 0 && j.tasks.marks[task].winner != report.Run.Number
	}
	if w.running() && report.Run != w.Run && w.Run.Task < len(j.splits) {
		order.Split = &j.splits[w.Run.Task]
	}
	if report.NeedsSetup {
		order.Setup = new(j.setup)
	}
	return order
}

func (j *Job) hear(w *worker, report wire.Report) {
	if report.Pulse != w.pulse {
		w.lively = j.now
	}
	if w.stalled && !report.Stalled {
		w.since = j.now // The wait for maps does not make it a straggler.
	}
	w.pulse, w.progress, w.stalled, w.said = report.Pulse, report.Progress, report.Stalled, report.Said
	switch result := report.Result; {
	case result == nil:
	case result.Error != "":
		j.failRun(w, "failed: "+result.Error)
	case j.Job.GetOutput() == "" && j.tasks.writesPart(w.Run.Task):
		j.addUp(w, result.Counters)
		w.Leaving, w.stalled = true, false
		j.save(w)
		j.dropRivals(w)
	default:
		j.addUp(w, result.Counters)
		j.win(w)
	}
}

func (j *Job) employ(w *worker) {
	if w.Retiring || w.worked && j.now-w.born > shift {
		j.dismiss(w)
		return
	}
	task, ok := j.pick(w)
	if !ok {
		return
	}
	if m := j.tasks.marks[task]; m.runs-m.failures >= maxFreeRuns {
		j.fail(fmt.Sprintf("%s has run %d times without a result that lasted", j.describe(task), m.runs))
		return
	}
	j.tasks.change(task, func(m *mark) { m.runs++ })
	w.Run, w.worked, w.since, w.lively = wire.Run{Task: task, Number: j.tasks.marks[task].runs}, true, j.now, j.now
	w.said = ""
	if task < len(j.splits) {
		w.roams, j.lastMap = !slices.Contains(j.splits[task].File.Nodes, w.node) && len(j.splits[task].File.Nodes) > 0, j.now
	}
	if j.runs[task] = append(j.runs[task], w); len(j.runs[task]) > 1 {
		j.counters[counterCopies]++
	}
	j.count(counterRuns)
	j.save(w)
}

// endRun leaves a worker idle. A task that is not done, and runs nowhere else, waits again.
func (j *Job) endRun(w *worker) {
	task, ran := w.Run.Task, w.running()
	w.Run, w.Leaving, w.stalled, w.progress, w.since = wire.Run{}, false, false, 0, j.now
	if j.save(w); !ran {
		return
	}
	if j.runs[task] = slices.DeleteFunc(j.runs[task], func(other *worker) bool { return other == w }); len(j.runs[task]) == 0 {
		delete(j.runs, task)
		if j.tasks.marks[task].winner == 0 {
			j.requeue(task)
		}
	}
}

func (j *Job) requeue(task int) {
	if j.backlog == nil {
		return // It is made from the ledger.
	}
	if j.faulty[task] != "" {
		j.backlog.addAt(task, j.backlog.anywhere())
	} else {
		j.backlog.add(task)
	}
	j.wake()
}

func (j *Job) win(w *worker) {
	run := w.Run
	j.tasks.change(run.Task, func(m *mark) {
		if m.winner = run.Number; !j.tasks.writesPart(run.Task) {
			m.keeper = j.tasks.keeperOn(w.node)
		}
	})
	j.dropRivals(w)
	j.endRun(w)
	delete(j.faulty, run.Task)
	if run.Task < j.state.Maps && j.reducersMayStart() {
		j.wake()
	}
}

// dropRivals stops the other copies of a worker's task. Their containers go too: they may hang.
func (j *Job) dropRivals(w *worker) {
	if j.backlog != nil {
		j.backlog.remove(w.Run.Task)
	}
	for _, other := range slices.Clone(j.runs[w.Run.Task]) {
		if other != w {
			j.dismiss(other)
		}
	}
}

// failRun charges a task for a run. The next one gets a new container, on another node if there is one.
func (j *Job) failRun(w *worker, how string) {
	task := w.Run.Task
	j.tasks.change(task, func(m *mark) { m.failures++ })
	j.count(counterFailed)
	j.faulty[task] = w.node
	j.shun(w.node)
	j.dismiss(w)
	failures, retries := j.tasks.marks[task].failures, int(j.Job.GetRetries())
	story := fmt.Sprintf("%s on %s %s", j.describe(task), w.node, how)
	if failures > retries {
		j.fail(story)
	} else {
		j.Log.Printf("retry %d of %d: %s", failures, retries, story)
	}
}

// addUp counts a task's first complete run, and no other.
func (j *Job) addUp(w *worker, counters map[string]int64) {
	task := w.Run.Task
	if j.tasks.marks[task].counted {
		return
	}
	j.tasks.change(task, func(m *mark) { m.counted = true })
	own := 0
	for name := range j.counters {
		own += min(strings.Count(name, "/"), 1)
	}
	for _, name := range slices.Sorted(maps.Keys(counters)) {
		if _, known := j.counters[name]; !known && strings.Contains(name, "/") {
			if own++; own > wire.OwnCounters {
				continue
			}
		}
		j.counters[name] += counters[name]
	}
	if task < len(j.splits) && len(j.splits[task].File.Nodes) > 0 {
		j.counters[j.locality(j.splits[task].File.Nodes, w.node)]++
	}
	put(j, "counters", j.counters)
}

func (j *Job) locality(holders []ids.Node, node ids.Node) (counter string) {
	switch {
	case slices.Contains(holders, node):
		return counterNodeLocal
	case slices.ContainsFunc(holders, func(holder ids.Node) bool { return j.sameRack(holder, node) }):
		return counterRackLocal
	default:
		return counterOffRack
	}
}
