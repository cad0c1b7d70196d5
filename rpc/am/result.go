package am

import (
	"fmt"
	"time"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	// maxFalseStarts is how many runs of a task in a row the platform may fail to start. Such reruns
	// cost no retry, so they need a bound of their own. The pauses between them add up to 92 seconds.
	maxFalseStarts = 10
	firstRest      = 250 * time.Millisecond
	longestRest    = 30 * time.Second

	// storyBytes leaves room in an application's diagnostics for what is added to an ending's own words.
	storyBytes = 1500
)

// A Verdict is what becomes of a task after one of its runs.
type Verdict int

// The verdicts. All but Retrying are final.
const (
	Succeeded Verdict = iota + 1
	Retrying
	Failed
	Stopped
)

// A Result tells how one run of a task ended.
type Result struct {
	Task    int
	Verdict Verdict
	// Story is a line for people, such as "task 3 on node-2 exited with status 1; retry 1 of 2".
	Story string
}

func (t *Table) end(task int, c *plyardv1.Container) Result {
	verdict, m, sequel := t.tasks.judge(t.marks[task], c.GetEnding())
	how := limits.Cut(c.GetEnding().Describe(), storyBytes)
	story := fmt.Sprintf("task %s on %s %s%s", t.name(task), c.GetNode(), how, sequel)

	delete(t.running, task)
	t.mark(task, m)
	switch verdict {
	case Succeeded:
		t.tally.Succeeded++
	case Stopped:
		t.tally.Stopped++
	case Failed:
		if t.tally.Failed++; t.tally.Failed == 1 {
			t.tally.Story, t.tally.Status = story, c.GetEnding().ShellStatus()
		}
	case Retrying:
		t.requeue(task)
	}
	return Result{Task: task, Verdict: verdict, Story: story}
}

// judge returns the verdict on a run, the task's new mark, and the end of the run's story.
func (g Tasks) judge(m mark, ending *plyardv1.Ending) (Verdict, mark, string) {
	cause := ending.GetCause()
	again := mark{waiting: true, failures: m.failures}
	switch {
	case ending.Succeeded():
		return Succeeded, mark{}, ""
	case m.stopped || cause == plyardv1.Cause_CAUSE_RELEASED:
		return Stopped, mark{}, ""
	case !cause.PlatformFault():
		if again.failures++; again.failures > g.Retries {
			return Failed, mark{}, ""
		}
		return Retrying, again, fmt.Sprintf("; retry %d of %d", again.failures, g.Retries)
	case g.AtMostOnce && !ending.GetNeverRan():
		return Failed, mark{}, "; it is not run again because it may have started, and is to run at most once"
	case cause == plyardv1.Cause_CAUSE_NODE_FAULT || cause == plyardv1.Cause_CAUSE_EXPIRED:
		if again.falseStarts = m.falseStarts + 1; again.falseStarts >= maxFalseStarts {
			return Failed, mark{}, fmt.Sprintf("; it is not run again because the cluster failed to start it %d times in a row", maxFalseStarts)
		}
	}
	return Retrying, again, "; it runs again at no cost"
}

func (t *Table) requeue(task int) {
	falseStarts := t.marks[task].falseStarts
	if falseStarts == 0 {
		t.reruns = append(t.reruns, task)
		return
	}
	t.resting[task] = true
	t.app.After(wait.Doubled(firstRest, falseStarts-1, longestRest), func() {
		delete(t.resting, task)
		t.reruns = append(t.reruns, task)
		t.save()
	})
}
