package plyardv1

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
)

// The kinds of master, as in Application.MasterKind.
const (
	MasterShell     = "shell"
	MasterMapReduce = "mapreduce"
	MasterDag       = "dag"
	MasterCustom    = "custom"
	MasterUnmanaged = "unmanaged"
)

// MasterKind returns the kind of the submission's master.
func (s *Submission) MasterKind() string {
	switch s.GetMaster().(type) {
	case *Submission_Shell:
		return MasterShell
	case *Submission_MapReduce:
		return MasterMapReduce
	case *Submission_Dag:
		return MasterDag
	case *Submission_Unmanaged:
		return MasterUnmanaged
	default:
		return MasterCustom
	}
}

// The size of a task, or of a custom master, that asks for none.
const (
	DefaultMemoryMiB = 512
	DefaultVCores    = 1
)

// Or returns the size with the memory and vcores that it leaves out filled in.
func (r *Resources) Or(memoryMiB, vcores int64) *Resources {
	return &Resources{MemoryMib: cmp.Or(r.GetMemoryMib(), memoryMiB), Vcores: cmp.Or(r.GetVcores(), vcores), Named: r.GetNamed()}
}

// TaskSize returns the size of a built-in job's tasks, or nil if only its master knows.
// Of a DAG's steps, it is the one with the most memory.
func (s *Submission) TaskSize() *Resources {
	if steps := s.GetDag().GetSteps(); len(steps) > 0 {
		return slices.MaxFunc(steps, func(a, b *DagStep) int { return cmp.Compare(a.TaskSize().GetMemoryMib(), b.TaskSize().GetMemoryMib()) }).TaskSize()
	}
	return cmp.Or(s.GetShell().GetResources(), s.GetMapReduce().GetResources())
}

// MasterCommand returns what a master's container runs. It is nil for a shell job, whose master
// needs no files or variables, and for an unmanaged application.
func (s *Submission) MasterCommand() *Command {
	var command *Command
	switch {
	case s.GetMapReduce() != nil:
		command = &Command{Argv: []string{"plyard", "master", "mapreduce"}, OwnProgram: true, Env: s.GetMapReduce().GetEnv()}
	case s.GetDag() != nil:
		command = &Command{Argv: []string{"plyard", "master", "dag"}, OwnProgram: true}
	default:
		return s.GetCommand()
	}
	for _, file := range s.GetFiles() {
		if s.GetMapReduce().reads(file) || s.GetDag().reads(file) {
			command.Files = append(command.Files, file.GetName())
		}
	}
	return command
}

func (j *MapReduceJob) reads(file *File) bool {
	return slices.ContainsFunc(j.GetInputs(), func(in *MapReduceInput) bool { return in.Reads(file) })
}

// Reads reports whether an input is a staged file, or lies in one.
func (in *MapReduceInput) Reads(file *File) bool {
	return strings.HasPrefix(in.GetPath()+"/", file.GetName()+"/")
}

// WithDefaults returns a copy of the job in which nothing that has a default is absent, but for the
// size of a split and the number of containers, which its master chooses.
func (j *MapReduceJob) WithDefaults() *MapReduceJob {
	job := proto.CloneOf(j)
	memoryMiB := int64(256)
	if job.GetStreaming() != nil {
		memoryMiB = DefaultMemoryMiB
	}
	job.Resources = job.GetResources().Or(memoryMiB, DefaultVCores)
	job.Reducers = cmp.Or(job.Reducers, new(uint32(1)))
	job.Retries = cmp.Or(job.Retries, new(uint32(3)))
	job.TaskTimeout = cmp.Or(job.TaskTimeout, durationpb.New(10*time.Minute))
	return job
}
