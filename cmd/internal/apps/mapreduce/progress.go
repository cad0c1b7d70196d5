package mapreduce

import (
	"fmt"
	"math"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A half is a job's maps, or its reducers.
type half struct {
	name               string
	all, done, running int
	underway           float64 // the sum of the running ones' progress
}

func (h half) progress() float64 {
	return min((float64(h.done)+h.underway)/float64(max(h.all, 1)), 1)
}

func (j *Job) halves() (maps, reducers half) {
	maps = half{name: "map", all: j.state.Maps, done: j.tasks.mapsDone}
	reducers = half{name: "reduce", all: int(j.Job.GetReducers()), done: j.tasks.reducersDone}
	for task, runs := range j.runs {
		h := &maps
		if task >= j.state.Maps {
			h = &reducers
		}
		h.running, h.underway = h.running+1, h.underway+runs[0].progress
	}
	return maps, reducers
}

// Progress returns how far along the job is, from 0 to 1.
func (j *Job) Progress() float64 {
	switch maps, reducers := j.halves(); {
	case j.state.Phase < running:
		return 0
	case j.state.Phase > running:
		return 1
	case reducers.all == 0:
		return maps.progress()
	default:
		return (maps.progress() + reducers.progress()) / 2
	}
}

// steps shows the maps and the reducers to people, once it is known how many there are. Progress
// goes by whole percents, as each report that differs is a commit.
func (j *Job) steps() (steps []*pb.Step) {
	if j.state.Phase < running || j.state.Failure != "" {
		return nil
	}
	maps, reducers := j.halves()
	for _, h := range []half{maps, reducers} {
		step := &pb.Step{Name: h.name, State: pb.StepState_STEP_STATE_RUNNING, Progress: math.Floor(h.progress()*100) / 100}
		step.Message = fmt.Sprintf("of %d tasks, %d running, %d succeeded", h.all, h.running, h.done)
		switch {
		case h.all == 0:
			continue
		case h.done == h.all || j.state.Phase > running:
			step.State, step.Progress, step.Message = pb.StepState_STEP_STATE_SUCCEEDED, 1, ""
		case h == reducers && h.done+h.running == 0 && !j.reducersMayStart():
			step.State, step.Message = pb.StepState_STEP_STATE_WAITING, "for map"
		}
		steps = append(steps, step)
	}
	return steps
}
