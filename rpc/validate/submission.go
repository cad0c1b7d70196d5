package validate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// longestDuration keeps deadlines far from overflow.
const longestDuration = 10 * 365 * 24 * time.Hour

// Submission checks a submission, in which anything that has a default may be absent.
func Submission(s *plyardv1.Submission) error {
	if err := limits.Check("the bytes of a submission", proto.Size(s), limits.SubmissionBytes); err != nil {
		return err
	}
	return cmp.Or(
		Name("the name", s.GetName()),
		Name("the queue", s.GetQueue()),
		Name("the type", s.GetType()),
		tags(s.GetTags(), func(tag string) error { return Name("the tag", tag) }),
		nodeLabel(s.GetNodeLabel()),
		nodeLabel(s.GetMasterNodeLabel()),
		in("the master's constraint", onAttributes(s.GetMasterConstraint())),
		files(s.GetFiles()),
		master(s),
		in("the master's size", optionalResources(s.GetMasterResources())),
		limits.Check("the attempts of an application", s.GetMaxAttempts(), limits.MaxAttempts),
		in("the attempt window", Duration(s.GetAttemptWindow())),
		in("the timeout", Duration(s.GetTimeout())),
		in("the master's timeout", Duration(s.GetMasterTimeout())),
	)
}

// Duration checks a span of time, which may be absent.
func Duration(d *durationpb.Duration) error {
	if d.AsDuration() < 0 || d.AsDuration() > longestDuration {
		return fmt.Errorf("%s must be between 0 and ten years", d.AsDuration())
	}
	return nil
}

func master(s *plyardv1.Submission) error {
	switch m := s.GetMaster().(type) {
	case *plyardv1.Submission_Shell:
		if m.Shell.GetAtMostOnce() && s.GetDiscardContainers() {
			return errors.New("a job that discards its containers starts over with each attempt, so its tasks cannot run at most once: keep the containers")
		}
		return shellJob(m.Shell)
	case *plyardv1.Submission_MapReduce:
		if s.GetDiscardContainers() {
			return errors.New("a MapReduce job cannot discard its containers: its next master would find its output taken")
		}
		return MapReduceJob(m.MapReduce, s.GetFiles())
	case *plyardv1.Submission_Dag:
		if s.GetDiscardContainers() {
			return errors.New("a DAG cannot discard its containers: its next master would run its steps again")
		}
		return dagJob(m.Dag, s.GetFiles())
	case *plyardv1.Submission_Command:
		return in("the master", Command(m.Command, s.GetFiles()))
	case *plyardv1.Submission_Unmanaged:
		return nil
	default:
		return errors.New("the submission has nothing to run: give a shell job or a master")
	}
}

func shellJob(job *plyardv1.ShellJob) error {
	return cmp.Or(
		Command(&plyardv1.Command{Argv: job.GetArgv(), Env: job.GetEnv(), Outputs: job.GetOutputs()}, nil),
		in("a task's size", optionalResources(job.GetResources())),
		limits.Check("the tasks of a shell job", job.GetTasks(), limits.Tasks),
		limits.Check("the retries of a task", job.GetRetries(), limits.Retries),
		limits.Check("the bytes of an ask", len(strings.Join(job.GetPreferredNodes(), "   ")), limits.AskBytes/2),
		each(job.GetPreferredNodes(), nodeName),
		placement(job),
	)
}

// optionalResources checks a size whose memory has a default.
func optionalResources(r *plyardv1.Resources) error {
	return Resources(&plyardv1.Resources{MemoryMib: cmp.Or(r.GetMemoryMib(), 1), Vcores: r.GetVcores(), Named: r.GetNamed()})
}

func nodeName(name string) error {
	_, err := ids.ParseName[ids.Node](name)
	return err
}

// Command checks a command against the files that its application staged.
func Command(c *plyardv1.Command, staged []*plyardv1.File) error {
	if len(c.GetHadoopLaunch()) == 0 && (len(c.GetArgv()) == 0 || c.GetArgv()[0] == "") {
		return errors.New("there is no command to run")
	}
	err := cmp.Or(
		limits.Check("the bytes of a command", proto.Size(c), limits.CommandBytes),
		limits.Check("the output patterns of a command", len(c.GetOutputs()), limits.Outputs),
		limits.Check("the files of an application", len(c.GetFiles()), limits.Files),
	)
	if err != nil {
		return err
	}
	return cmp.Or(
		each(c.GetArgv(), func(arg string) error { return text("the argument", arg) }),
		each(slices.Sorted(maps.Keys(c.GetEnv())), func(name string) error {
			if name == "" || strings.Contains(name, "=") {
				return fmt.Errorf("%.80q cannot name an environment variable", name)
			}
			return cmp.Or(text("the variable", name), text("the value", c.GetEnv()[name]))
		}),
		each(c.GetFiles(), func(name string) error {
			if !slices.ContainsFunc(staged, func(f *plyardv1.File) bool { return f.GetName() == name }) {
				return fmt.Errorf("the application has no staged file named %.80q", name)
			}
			return nil
		}),
		handovers(c),
		each(c.GetOutputs(), func(glob string) error {
			return cmp.Or(Name("the output pattern", glob), archive.CheckGlob(glob))
		}),
	)
}

func files(list []*plyardv1.File) error {
	if err := limits.Check("the files of an application", len(list), limits.Files); err != nil {
		return err
	}
	for i, f := range list {
		if err := cmp.Or(FileName(f.GetName()), in(fmt.Sprintf("file %.80q", f.GetName()), FileHeader(f.GetDigest(), f.GetSizeBytes()))); err != nil {
			return err
		}
		for _, other := range list[:i] {
			if overlap(f.GetName(), other.GetName()) {
				return fmt.Errorf("the files %q and %q would take the same place: give one of them another name", other.GetName(), f.GetName())
			}
		}
	}
	return nil
}

// FileName checks the place of a staged file in a container's working folder.
func FileName(name string) error {
	if !filepath.IsLocal(name) || path.Clean(name) != name || name == "." {
		return fmt.Errorf("%.80q cannot name a staged file: give a plain path inside the working folder", name)
	}
	return Name("the file name", name)
}

// FileHeader checks the digest and size of a file to stage.
func FileHeader(digest string, size int64) error {
	if parsed, err := ids.ParseDigest(digest); err != nil || string(parsed) != digest {
		return fmt.Errorf("%.80q is not a SHA-256 digest, which is 64 lower-case hex digits", digest)
	}
	if size < 0 {
		return fmt.Errorf("the size is %d, and must not be negative", size)
	}
	return limits.Check("the bytes of a staged file", size, limits.FileBytes)
}
