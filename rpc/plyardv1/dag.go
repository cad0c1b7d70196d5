package plyardv1

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"
)

// WithDefaults returns a copy of the job in which nothing that has a default is absent.
func (j *DagJob) WithDefaults() *DagJob {
	job := proto.CloneOf(j)
	for _, step := range job.GetSteps() {
		switch work := step.GetWork().(type) {
		case *DagStep_Shell:
			work.Shell.Tasks = max(work.Shell.GetTasks(), 1)
			work.Shell.Resources = work.Shell.GetResources().Or(DefaultMemoryMiB, DefaultVCores)
		case *DagStep_MapReduce:
			work.MapReduce = work.MapReduce.WithDefaults()
		}
	}
	return job
}

// reads reports whether a staged file is the input of a MapReduce step, which the master must split.
func (j *DagJob) reads(file *File) bool {
	return slices.ContainsFunc(j.GetSteps(), func(step *DagStep) bool { return step.GetMapReduce().reads(file) })
}

// TaskSize returns the size of the step's containers.
func (s *DagStep) TaskSize() *Resources {
	return cmp.Or(s.GetShell().GetResources(), s.GetMapReduce().GetResources())
}

// HasOutputs reports whether the cluster keeps files of the step, which those that need it then get.
func (s *DagStep) HasOutputs() bool {
	return len(s.GetShell().GetOutputs()) > 0 || s.GetMapReduce() != nil && s.GetMapReduce().GetOutput() == ""
}

// Ended reports whether a step will not change again.
func (s StepState) Ended() bool { return s >= StepState_STEP_STATE_SUCCEEDED }
