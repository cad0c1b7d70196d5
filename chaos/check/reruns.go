package check

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func reruns(h *history.History, v *Verdict) {
	starts := h.NotesOf(witness.Began)
	byApp := groupBy(starts, func(n witness.Note) ids.App { return n.Container.App() })
	again := 0
	for _, job := range h.Accepted() {
		for _, runs := range groupBy(byApp[job.App], func(n witness.Note) int { return n.Task }) {
			// A container that was written off may begin after its replacement, so order by grant.
			slices.SortFunc(runs, func(a, b witness.Note) int { return a.Container.Compare(b.Container) })
			again += len(runs) - 1
			judgeRuns(job, runs, h.Strict, v)
		}
	}
	v.Evidence = fmt.Sprintf("%s, %d of them repeats", Count(len(starts), "start"), again)
}

// judgeRuns takes all the runs of one task.
func judgeRuns(job *history.Job, runs []witness.Note, strict bool, v *Verdict) {
	failures := 0
	for i, run := range runs {
		var ending *pb.Ending
		if c := job.Containers[run.Container]; c != nil {
			ending = c.GetEnding()
		}
		taken := ending.GetCause().PlatformFault()
		if ending.GetCause() == pb.Cause_CAUSE_EXITED && !ending.Succeeded() {
			failures++
		}
		task := fmt.Sprintf("task %d of %s", run.Task, job.App)
		switch {
		case ending.GetNeverRan():
			v.violated("%s began in %s, which is on record as never having run", task, run.Container)
		case taken && strict:
			v.violated("%s %s, in a drill that should cost no task its run", task, ending.Describe())
		case i == len(runs)-1:
		case ending == nil:
			v.violated("%s started again, though %s has no committed ending", task, run.Container)
		case taken && job.AtMostOnce:
			v.violated("%s was to run at most once, and started again after it %s", task, ending.Describe())
		case taken:
		case ending.GetCause() != pb.Cause_CAUSE_EXITED || ending.Succeeded() || failures > job.Retries:
			v.violated("%s started again after it %s", task, ending.Describe())
		}
	}
}
