package fsm

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (a *App) stepIndex(name string) int {
	return slices.IndexFunc(a.steps, func(step *pb.Step) bool { return step.GetName() == name })
}

func checkSteps(app *App, commit *pb.CommitRequest) error {
	count := len(app.steps)
	for _, step := range commit.GetSteps() {
		if app.stepIndex(step.GetName()) < 0 {
			count++
		}
	}
	return exhausted(limits.Check("the steps of an application", count, limits.Steps))
}

// reportSteps keeps what a master says of its steps. The times are the cluster's, so that they
// neither depend on a node's clock nor begin again with each attempt.
func (s *State) reportSteps(app *App, reports []*pb.Step) {
	if len(reports) > 0 {
		app.steps = slices.Clone(app.steps)
	}
	for _, report := range reports {
		i := app.stepIndex(report.GetName())
		if i < 0 {
			i, app.steps = len(app.steps), append(app.steps, nil)
		}
		old, step := app.steps[i], proto.CloneOf(report)
		step.StartTime, step.FinishTime, step.Needs = old.GetStartTime(), nil, nil
		if step.StartTime == nil && step.GetState() == pb.StepState_STEP_STATE_RUNNING {
			step.StartTime = s.now.timestamp()
		}
		if step.GetState().Ended() {
			if step.FinishTime = old.GetFinishTime(); step.FinishTime == nil {
				step.FinishTime = s.now.timestamp()
			}
		}
		app.steps[i] = step
	}
}

// StepViews returns an application's steps as clients see them. None outlasts its application.
func (a *App) StepViews() []*pb.Step {
	needs := map[string][]string{}
	for _, step := range a.Submission.GetDag().GetSteps() {
		needs[step.GetName()] = step.GetNeeds()
	}
	views := slices.Clone(a.steps)
	for i, step := range views {
		views[i] = proto.CloneOf(step)
		views[i].Needs = needs[step.GetName()]
		if a.State.Ended() && !step.GetState().Ended() {
			views[i].State, views[i].Message, views[i].FinishTime = pb.StepState_STEP_STATE_KILLED, "", a.Finished.timestamp()
		}
	}
	return views
}
