package mapreduce

import (
	"fmt"
	"slices"
	"testing"
)

func TestAJobShowsItsMapsAndThenItsReducersAsSteps(t *testing.T) {
	w := newWorld(t, 6, 2, 1)
	var seen []string
	w.until("the job has ended", func() bool {
		if steps := w.job.steps(); steps != nil {
			seen = append(seen, fmt.Sprint(steps[0].GetState(), " ", steps[1].GetState()))
		}
		return w.job.Outcome() != nil
	})
	seen = slices.Compact(seen)
	same(t, "the first states", seen[0], "STEP_STATE_RUNNING STEP_STATE_WAITING")
	same(t, "the last states", seen[len(seen)-1], "STEP_STATE_SUCCEEDED STEP_STATE_SUCCEEDED")
	same(t, "the caveat of a step that succeeded", w.job.steps()[0].GetMessage(), "")
}
