package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// runFlags are the flags of run that describe the job.
type runFlags struct {
	name, queue, placement                       string
	label, masterLabel                           labelFlag
	priority                                     int32
	tasks, vcores, retries, maxAttempts          countFlag
	memory, masterMemory                         sizeFlag
	resources                                    resourceFlag
	timeout                                      spanFlag
	env, files, archives, outputs, prefers, tags []string
	atMostOnce, failFast, gang                   bool
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run copies of a command on the cluster, and show their output",
		Long: `The command's arguments reach it unchanged, with no shell in between. Each copy is
a task, and finds its number in PLYARD_TASK_INDEX.

One task's standard output and error pass through unchanged. Those of several
are passed on in whole lines. The exit status is 0, or that of the first task
that failed for good. Ctrl-C kills the job.`,
		Example: `  plyard run -- hostname
  plyard run -n 6 --file data.csv -- sha256sum data.csv
  plyard run --placement 'zk(3),NOTIN,NODE,zk' --gang -- ./start-quorum.sh
  plyard run --archive venv.tar.gz#venv --file train.py --memory 4g --output 'model/*' -- venv/bin/python train.py`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("there is no command to run")
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false)
	f := addRunFlags(cmd)
	l := addLaunchFlags(cmd)
	detach := cmd.Flags().BoolP("detach", "d", false, "print the application's id and leave it running")
	cmd.RunE = func(cmd *cobra.Command, argv []string) (err error) {
		if l.job, err = f.job(argv); err != nil {
			return usage(err)
		}
		if tasks := constraint.Tasks(l.job.Submission.GetShell()); cmd.Flag("tasks").Changed && tasks != f.tasks.n {
			notify(cmd, fmt.Sprintf("the counts in --placement replace -n, so the job has %d tasks", tasks))
		}
		l.attach, l.printID = !*detach, *detach
		return l.run(cmd)
	}
	return cmd
}

func addRunFlags(cmd *cobra.Command) *runFlags {
	f := &runFlags{
		tasks:       countFlag{n: 1, least: 1},
		vcores:      countFlag{n: plyardv1.DefaultVCores, least: 1},
		maxAttempts: countFlag{least: 1},
		memory:      plyardv1.DefaultMemoryMiB,
	}
	flags := cmd.Flags()
	flags.VarP(&f.tasks, "tasks", "n", "run this many copies")
	flags.Var(&f.memory, "memory", "each task's memory")
	flags.Var(&f.vcores, "vcores", "each task's vcores")
	flags.Var(&f.resources, "resource", "a named resource that each task needs, such as gpu=1, disk=10GiB or network=500Mbit; may be repeated")
	flags.Var(&f.masterMemory, "am-memory", "the memory of the job's master (default: 128MiB)")
	flags.StringVar(&f.queue, "queue", "", "run in this `QUEUE` (default: where the placement rules say, or root.default)")
	flags.StringVar(&f.name, "name", "", "the job's `NAME` in listings (default: the command's base name)")
	flags.Int32Var(&f.priority, "priority", 0, "within a queue, a higher `N` goes first (default: the queue's)")
	flags.StringArrayVar(&f.env, "env", nil, "set `NAME=VALUE` in each task's environment; may be repeated")
	flags.StringArrayVar(&f.files, "file", nil, "put the file `PATH[#NAME]` in each task's folder; may be repeated")
	flags.StringArrayVar(&f.archives, "archive", nil, "unpack the zip, jar, tar or tar.gz file `PATH[#NAME]` as a folder there; may be repeated")
	flags.StringArrayVar(&f.outputs, "output", nil, "bring back each task's files that match `GLOB`; may be repeated")
	flags.Var(&f.retries, "retries", "how often a task may fail by its own fault and run again")
	flags.Var(&f.maxAttempts, "max-attempts", "fail the job once its master has crashed this often in ten minutes (default: 5)")
	flags.BoolVar(&f.atMostOnce, "at-most-once", false, "fail a task that the platform took away, instead of running it again")
	flags.BoolVar(&f.failFast, "fail-fast", false, "stop the other tasks as soon as one has failed for good")
	flags.Var(&f.timeout, "timeout", "kill the job this long after it was accepted, time spent waiting included")
	flags.StringArrayVar(&f.prefers, "prefer-node", nil, "run on the node `NAME` if it has room; may be repeated")
	completeFlag(cmd, "prefer-node", nodeArgument.choices.complete)
	flags.StringVar(&f.placement, "placement", "", "run only where `SPEC` allows, such as jdk=17 or 'zk(3),NOTIN,NODE,zk'; its counts replace -n")
	flags.Var(&f.label, "label", "run on the nodes with this label, or with '' on those without one (default: the queue's)")
	flags.Var(&f.masterLabel, "am-label", "run the job's master on the nodes with this label (default: the tasks')")
	flags.BoolVar(&f.gang, "gang", false, "start all tasks together or none, and give each the others' hosts in PLYARD_GANG_HOSTS")
	flags.StringArrayVar(&f.tags, "tag", nil, "give the job a `TAG`, which other jobs' placements can name; may be repeated")
	return f
}

// A labelFlag tells no label from the queue's default one.
type labelFlag struct{ label *string }

func (f *labelFlag) Set(s string) error { f.label = new(strings.TrimSpace(s)); return nil }
func (f *labelFlag) Type() string       { return "LABEL" }

func (f *labelFlag) String() string {
	if f.label == nil {
		return ""
	}
	return *f.label
}

// job returns the valid job that the flags describe. It does not look into the job's files.
func (f *runFlags) job(argv []string) (*jobspec.Job, error) {
	shell := &plyardv1.ShellJob{
		Argv:           argv,
		Env:            map[string]string{},
		Tasks:          f.tasks.n,
		Resources:      &plyardv1.Resources{MemoryMib: int64(f.memory), Vcores: int64(f.vcores.n), Named: f.resources},
		Retries:        f.retries.n,
		AtMostOnce:     f.atMostOnce,
		Outputs:        f.outputs,
		FailFast:       f.failFast,
		PreferredNodes: f.prefers,
		Placement:      f.placement,
		Gang:           f.gang,
	}
	for _, setting := range f.env {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return nil, fmt.Errorf("--env %.80q has no value: write NAME=VALUE", setting)
		}
		shell.Env[name] = value
	}

	s := &plyardv1.Submission{
		Name:            f.name,
		Queue:           f.queue,
		Priority:        f.priority,
		Master:          &plyardv1.Submission_Shell{Shell: shell},
		MaxAttempts:     f.maxAttempts.n,
		NodeLabel:       f.label.label,
		MasterNodeLabel: f.masterLabel.label,
		Tags:            f.tags,
	}
	if s.Name == "" {
		s.Name = jobspec.DefaultName(argv[0])
	}
	if f.masterMemory != 0 {
		s.MasterResources = &plyardv1.Resources{MemoryMib: int64(f.masterMemory)}
	}
	if f.timeout != 0 {
		s.Timeout = durationpb.New(time.Duration(f.timeout))
	}

	job := &jobspec.Job{Submission: s}
	for i, spec := range slices.Concat(f.files, f.archives) {
		file, err := jobspec.ParseFile(spec, "", i >= len(f.files))
		if err != nil {
			return nil, err
		}
		job.Files = append(job.Files, file)
	}
	return job, job.Validate()
}
