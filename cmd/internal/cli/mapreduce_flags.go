package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

type mapReduceFlags struct {
	job     *plyardv1.MapReduceJob
	defined map[string]bool // the flags that a property has set

	name, queue, label, inputList            string
	inputs, properties, env                  []string
	files, archives, fileLists, archiveLists []string
	priority                                 int32
	reducers, retries, vcores, maxContainers countFlag
	maxAttempts, keyFields, partitionFields  countFlag
	memory, masterMemory                     sizeFlag
	splitSize                                splitFlag
	resources                                resourceFlag
	timeout                                  spanFlag
	taskTimeout                              time.Duration
	upload, detach, noCheck                  bool
}

func addMapReduceFlags(cmd *cobra.Command, job *plyardv1.MapReduceJob) *mapReduceFlags {
	defaults := job.WithDefaults()
	job.Env = map[string]string{}
	f := &mapReduceFlags{
		job: job, defined: map[string]bool{}, reducers: countFlag{n: defaults.GetReducers()}, retries: countFlag{n: defaults.GetRetries()},
		vcores: countFlag{n: 1, least: 1}, maxContainers: countFlag{least: 1}, keyFields: countFlag{n: 1, least: 1}, partitionFields: countFlag{least: 1},
		maxAttempts: countFlag{least: 1}, memory: sizeFlag(defaults.GetResources().GetMemoryMib()),
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.inputs, "input", nil, "read the file, folder or glob `PATH`; may be repeated")
	flags.VarPF(pathsFlag{flags.Lookup("input").Value}, "inputs", "", "").Hidden = true
	flags.StringVar(&f.inputList, "input-list", "", "read the inputs that `FILE` lists, one a line, each with a tab and the nodes that hold it if you like")
	flags.StringVar(&job.Output, "output", "", "write to the new folder `DIR`")
	flags.BoolVar(&f.upload, "upload", false, "send the input from this machine, and bring the output back")
	flags.BoolVar(&f.noCheck, "no-check", false, "leave it to the cluster to check the paths, which this machine does not see")
	flags.BoolVarP(&f.detach, "detach", "d", false, "print the application's id and leave it running")
	flags.Var(&f.reducers, "reducers", "how many parts the output has")
	flags.Var(&f.splitSize, "split-size", "how much of a file one map reads (default: 64MiB)")
	flags.Var(&f.memory, "memory", "each container's memory")
	flags.Var(&f.vcores, "vcores", "each container's vcores")
	flags.Var(&f.resources, "resource", "a named resource that each container needs, such as gpu=1; may be repeated")
	flags.Var(&f.maxContainers, "max-containers", "run at most this many tasks at once (default: 2000)")
	flags.Var(&f.masterMemory, "am-memory", "the memory of the job's master (default: 128MiB)")
	flags.StringVar(&f.queue, "queue", "", "run in the queue `NAME` (default: where the placement rules say, or root.default)")
	flags.StringVar(&f.label, "label", "", "run on the nodes with the label `NAME` (default: the queue's)")
	flags.StringVar(&f.name, "name", "", "the job's `NAME` in listings (default: "+cmd.Name()+")")
	flags.Int32Var(&f.priority, "priority", 0, "within a queue, a higher `N` goes first (default: the queue's)")
	flags.Var(&f.retries, "retries", "how often a task may fail by its own fault and run again")
	flags.Var(&f.maxAttempts, "max-attempts", "fail the job once its master has crashed this often in ten minutes (default: 5)")
	flags.BoolVar(&job.NoSpeculation, "no-speculation", false, "never run a second copy of a slow task")
	flags.DurationVar(&f.taskTimeout, "task-timeout", defaults.GetTaskTimeout().AsDuration(), "fail a task that has read, written and reported nothing for this `DURATION`; 0 never does")
	flags.Var(&f.timeout, "timeout", "kill the job this long after it was accepted, time spent waiting included")
	flags.StringArrayVarP(&f.properties, "define", "D", nil, "set Hadoop's property `NAME=VALUE`, such as mapreduce.job.reduces=4; may be repeated")
	flags.StringArrayVar(&f.env, "env", nil, "set `NAME=VALUE` in each task's environment; may be repeated")
	if s := job.GetStreaming(); s != nil {
		addClassFlags(flags)
		flags.StringVar(&s.Mapper, "mapper", "", "the `CMD` that maps")
		flags.StringVar(&s.Reducer, "reducer", "", "the `CMD` that reduces, or NONE to keep what the mappers write (default: sort their lines)")
		flags.StringVar(&s.Combiner, "combiner", "", "a `CMD` that reduces what each mapper writes before it is shuffled")
		flags.StringVar(&s.Separator, "separator", "", "the `TEXT` between the fields of a mapper's line (default: a tab)")
		flags.Var(&f.keyFields, "key-fields", "how many fields make the key")
		flags.Var(&f.partitionFields, "partition-fields", "how many of the key's fields choose the reducer (default: all)")
		flags.StringArrayVar(&f.files, "file", nil, "put the file `PATH[#NAME]` in each task's folder; may be repeated")
		flags.StringArrayVar(&f.archives, "archive", nil, "unpack the zip, jar, tar or tar.gz file `PATH[#NAME]` as a folder there; may be repeated")
		flags.StringSliceVar(&f.fileLists, "files", nil, "as --file, for several `PATHS` with commas between")
		flags.StringSliceVar(&f.archiveLists, "archives", nil, "as --archive, for several `PATHS` with commas between")
	}
	return f
}

func setVariables(env map[string]string, settings []string) error {
	for _, setting := range settings {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("--env %.80q has no value: write NAME=VALUE", setting)
		}
		env[name] = value
	}
	return nil
}

// A splitFlag is a positive size that may be less than a MiB. It is zero until it is given.
type splitFlag int64

func (b *splitFlag) Type() string { return "SIZE" }

func (b *splitFlag) String() string {
	if *b == 0 {
		return ""
	}
	return fmt.Sprintf("%dKiB", *b>>10)
}

func (b *splitFlag) Set(text string) error {
	kib, err := resources.ParseKiB(text)
	if err == nil && kib == 0 {
		return errors.New("a size must be at least 1KiB")
	}
	*b = splitFlag(kib << 10)
	return err
}
