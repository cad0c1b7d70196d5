package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/plyardv1"
)

type stepView struct {
	Name       string    `json:"name"`
	State      string    `json:"state"`
	Progress   float64   `json:"progress"`
	Message    string    `json:"message"`
	StartTime  time.Time `json:"startTime,omitzero"`
	FinishTime time.Time `json:"finishTime,omitzero"`
}

func viewStep(s *plyardv1.Step) stepView {
	return stepView{s.GetName(), wording.Name(s.GetState()), s.GetProgress(), s.GetMessage(), wording.TimeOf(s.GetStartTime()), wording.TimeOf(s.GetFinishTime())}
}

func (a appView) stepsText(page *render.Page) {
	if len(a.Steps) == 0 {
		return
	}
	page.Line("")
	page.Row("STEP", "STATE", "PROGRESS", "ELAPSED", "DETAIL")
	for _, s := range a.Steps {
		var progress, elapsed string
		if !s.StartTime.IsZero() {
			progress, elapsed = wording.Percent(&s.Progress), wording.Span(s.StartTime, s.FinishTime)
		}
		page.Row(s.Name, s.State, progress, elapsed, s.Message)
	}
}

// tellSteps tells of endings before the starts that they have let happen.
func (n *narrator) tellSteps(app *plyardv1.Application) []string {
	var ended, started []string
	for _, step := range app.GetSteps() {
		if n.steps[step.GetName()] == step.GetState() {
			continue
		}
		n.steps[step.GetName()] = step.GetState()
		switch step.GetState() {
		case plyardv1.StepState_STEP_STATE_RUNNING:
			started = append(started, fmt.Sprintf("step %s started", step.GetName()))
		case plyardv1.StepState_STEP_STATE_SUCCEEDED:
			ended = append(ended, strings.TrimSuffix(fmt.Sprintf("step %s succeeded, but %s", step.GetName(), step.GetMessage()), ", but "))
		case plyardv1.StepState_STEP_STATE_FAILED:
			line := fmt.Sprintf("step %s failed", step.GetName())
			if !strings.HasPrefix(step.GetMessage(), "task "+step.GetName()) { // A task's failure has been told.
				line += ": " + step.GetMessage()
			}
			ended = append(ended, line)
		case plyardv1.StepState_STEP_STATE_SKIPPED:
			started = append(started, fmt.Sprintf("step %s is skipped: %s", step.GetName(), step.GetMessage()))
		default:
		}
	}
	return append(ended, started...)
}
