package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A narrator turns an application's changes into the notices that its user needs. It tells only
// what it sees happen, and never predicts what a master will decide.
type narrator struct {
	// single says that the job has one task, whose last failure the job's diagnostics will tell.
	single bool

	failed   map[string]failedRun // by task, until it runs again
	steps    map[string]plyardv1.StepState
	attempts uint64 // the newest attempt whose failure has been told
}

type failedRun struct {
	container string
	untold    string // how it ended, if that has been held back
}

func newNarrator(single bool) *narrator {
	return &narrator{single: single, failed: map[string]failedRun{}, steps: map[string]plyardv1.StepState{}}
}

// tell returns the notices for one change. It is given each container's end once.
func (n *narrator) tell(app *plyardv1.Application, changed []*plyardv1.Container) []string {
	lines := n.tellAttempts(app)
	for _, c := range slices.SortedStableFunc(slices.Values(changed), byEnd) {
		if c.GetMaster() || c.GetTask() == "" {
			continue
		}
		if before, ok := n.failed[c.GetTask()]; ok && before.container != c.GetId() {
			delete(n.failed, c.GetTask())
			if before.untold != "" {
				lines = append(lines, before.untold)
			}
			lines = append(lines, fmt.Sprintf("%s runs again on %s", whose(c), c.GetNode()))
		}
		if !wording.WentWrong(c.GetEnding()) {
			continue
		}
		run := failedRun{c.GetId(), fmt.Sprintf("%s on %s %s", whose(c), c.GetNode(), c.GetEnding().Describe())}
		if !n.single || c.GetEnding().GetCause().PlatformFault() {
			lines, run.untold = append(lines, run.untold), ""
		}
		n.failed[c.GetTask()] = run
	}
	return append(lines, n.tellSteps(app)...)
}

// tellAttempts tells of failed attempts that have a successor. The job's diagnostics tell of the last.
func (n *narrator) tellAttempts(app *plyardv1.Application) []string {
	var lines []string
	for i, attempt := range app.GetAttempts() {
		number := ids.Attempt(attempt.GetId()).Number()
		if number > n.attempts && i < len(app.GetAttempts())-1 {
			n.attempts = number
			lines = append(lines, fmt.Sprintf("the master is restarted, as attempt %d failed: %s", number, attempt.GetDiagnostics()))
		}
	}
	return lines
}

// byEnd puts containers in the order in which they ended, and the live ones last.
func byEnd(a, b *plyardv1.Container) int {
	end := func(c *plyardv1.Container) int64 {
		if c.GetEnding() == nil {
			return math.MaxInt64
		}
		return c.GetFinishTime().AsTime().UnixNano()
	}
	return cmp.Compare(end(a), end(b))
}
