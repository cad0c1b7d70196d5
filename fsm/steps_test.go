package fsm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestStepsKeepTheirOrderAndTimesAndEndWithTheirApplication(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	step := func(name string, state pb.StepState) *pb.Step { return &pb.Step{Name: name, State: state} }
	c.do(a.next(&pb.CommitRequest{Steps: []*pb.Step{step("b", pb.StepState_STEP_STATE_RUNNING), step("a", pb.StepState_STEP_STATE_WAITING)}}))
	for _, state := range []pb.StepState{pb.StepState_STEP_STATE_RUNNING, pb.StepState_STEP_STATE_SUCCEEDED, pb.StepState_STEP_STATE_SUCCEEDED} {
		c.wait(time.Minute)
		c.do(a.next(&pb.CommitRequest{Steps: []*pb.Step{step("b", state)}}))
	}
	var more []*pb.Step
	for i := range limits.Steps - 1 {
		more = append(more, step(fmt.Sprint(i), pb.StepState_STEP_STATE_WAITING))
	}
	c.refuses(a.next(&pb.CommitRequest{Steps: more}), fsm.Exhausted, "steps")

	c.do(kill(a.id))
	steps := a.record().StepViews()
	want(t, "the steps", fmt.Sprint(len(steps), steps[0].GetState(), steps[1].GetState()), "2 STEP_STATE_SUCCEEDED STEP_STATE_KILLED")
	want(t, "how long b took", steps[0].GetFinishTime().AsTime().Sub(steps[0].GetStartTime().AsTime()).Round(time.Minute), 2*time.Minute)
}
