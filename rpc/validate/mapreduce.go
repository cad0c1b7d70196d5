package validate

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// leastWorkerMiB holds the plyard program itself, and leaves it something to sort in.
const leastWorkerMiB = 64

// MapReduceJob checks a job against the files that its application staged. Anything that has a
// default may be absent.
func MapReduceJob(job *plyardv1.MapReduceJob, staged []*plyardv1.File) error {
	switch memory := job.GetResources().GetMemoryMib(); {
	case job.GetProgram() == nil:
		return errors.New("the MapReduce job has no program: choose word count, sort or streaming")
	case len(job.GetInputs()) == 0:
		return errors.New("the MapReduce job has no input")
	case job.GetOutput() != "" && !seenByAll(job.GetOutput()):
		return fmt.Errorf("the output %.200q must be an absolute path or an s3:// URL", job.GetOutput())
	case job.GetSplitBytes() < 0:
		return errors.New("the size of a split must not be negative")
	case memory > 0 && memory < leastWorkerMiB:
		return fmt.Errorf("a MapReduce task needs at least %dMiB of memory, not %dMiB", leastWorkerMiB, memory)
	}
	return cmp.Or(
		program(job),
		each(job.GetInputs(), func(in *plyardv1.MapReduceInput) error { return input(in, staged) }),
		text("the output", job.GetOutput()),
		Command(&plyardv1.Command{Argv: []string{"plyard"}, Env: job.GetEnv()}, nil),
		in("a task's size", optionalResources(job.GetResources())),
		in("the task timeout", Duration(job.GetTaskTimeout())),
		limits.Check("the reducers of a job", job.GetReducers(), limits.Partitions),
		limits.Check("the containers of a MapReduce job", job.GetMaxContainers(), limits.Workers),
		limits.Check("the retries of a task", job.GetRetries(), limits.Retries),
	)
}

func program(job *plyardv1.MapReduceJob) error {
	s, mapOnly := job.GetStreaming(), job.Reducers != nil && job.GetReducers() == 0
	switch {
	case s == nil && mapOnly:
		return errors.New("word count and sort need at least one reducer")
	case s == nil:
		return nil
	case strings.TrimSpace(s.GetMapper()) == "":
		return errors.New("a streaming job needs a mapper")
	case strings.Contains(s.GetSeparator(), "\n"):
		return errors.New("a line's end cannot separate its fields")
	case s.GetPartitionFields() > max(s.GetKeyFields(), 1):
		return fmt.Errorf("%d fields are to choose the reducer, but the key has only %d", s.GetPartitionFields(), max(s.GetKeyFields(), 1))
	}
	return each([]string{s.GetMapper(), s.GetReducer(), s.GetCombiner()}, func(command string) error { return text("the command", command) })
}

func input(in *plyardv1.MapReduceInput, staged []*plyardv1.File) error {
	if !seenByAll(in.GetPath()) && (!slices.ContainsFunc(staged, in.Reads) || path.Clean(in.GetPath()) != in.GetPath()) {
		return fmt.Errorf("the input %.200q must be an absolute path, an s3:// URL or one of the staged files", in.GetPath())
	}
	return cmp.Or(text("the input", in.GetPath()), each(in.GetNodes(), nodeName))
}

func seenByAll(place string) bool { return path.IsAbs(place) || strings.HasPrefix(place, "s3://") }
