package jobspec

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rm/yamlfile"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// ReadDAG reads and validates the YAML description of a DAG. Its files' paths start from its own folder.
func ReadDAG(name string) (job *Job, err error) {
	err = yamlfile.Read(name, "DAG", DescriptionBytes, func(top *yaml.Node) (err error) {
		job, err = readDAG(name, top)
		return err
	})
	if err != nil {
		return nil, err
	}
	return job, nil
}

func readDAG(name string, top *yaml.Node) (*Job, error) {
	if err := yamlfile.CheckAliases(top, DescriptionBytes); err != nil {
		return nil, err
	}
	dag, master := &plyardv1.DagJob{}, &plyardv1.Resources{}
	s := &plyardv1.Submission{Name: DefaultName(strings.TrimSuffix(name, filepath.Ext(name))), Master: &plyardv1.Submission_Dag{Dag: dag}}
	d := description{dir: filepath.Dir(name)}
	var places []*yaml.Node
	err := yamlfile.Section(yamlfile.Keys{
		"name":     yamlfile.Text(&s.Name),
		"queue":    yamlfile.Word(&s.Queue),
		"priority": yamlfile.Number(&s.Priority, math.MinInt32, math.MaxInt32),
		"files":    d.fileList(false),
		"archives": d.fileList(true),
		"env":      environment(&dag.Env),
		"steps": yamlfile.Pairs(strings.Clone, func(key, value *yaml.Node) error {
			if err := limits.Check("the steps of an application", len(places)+1, limits.Steps); err != nil {
				return yamlfile.At(key, err)
			}
			step, err := readStep(key, value)
			dag.Steps, places = append(dag.Steps, step), append(places, key)
			return err
		}),
		"master":         yamlfile.Section(yamlfile.Keys{"memory": yamlfile.Size(&master.MemoryMib)}),
		"max-attempts":   yamlfile.Number(&s.MaxAttempts, 1, limits.MaxAttempts),
		"attempt-window": duration(&s.AttemptWindow),
		"timeout":        duration(&s.Timeout),
	})(top)
	if err != nil {
		return nil, err
	}
	if master.GetMemoryMib() != 0 {
		s.MasterResources = master
	}
	job := &Job{Submission: s, Files: d.files, Dir: d.dir}
	err = job.Validate()
	if inStep, ok := errors.AsType[*validate.StepError](err); ok {
		err = yamlfile.At(places[inStep.Index], err)
	}
	return job, err
}

func readStep(key, value *yaml.Node) (*plyardv1.DagStep, error) {
	step, size := &plyardv1.DagStep{Name: strings.TrimSpace(key.Value)}, &plyardv1.Resources{}
	shell := &plyardv1.ShellStep{Resources: size}
	var job *plyardv1.MapReduceJob
	var script string
	var retries *uint32
	err := yamlfile.Section(yamlfile.Keys{
		"needs":        words(&step.Needs),
		"run":          yamlfile.Text(&script),
		"command":      command(&shell.Argv),
		"mapreduce":    mapReduce(&job),
		"env":          environment(&shell.Env),
		"memory":       yamlfile.Size(&size.MemoryMib),
		"vcores":       yamlfile.Number(&size.Vcores, 1, limits.Amount),
		"resources":    amounts(&size.Named),
		"constraint":   yamlfile.Word(&step.Constraint),
		"label":        optional(&step.NodeLabel, yamlfile.Word),
		"retries":      optional(&retries, count(0, limits.Retries)),
		"tasks":        yamlfile.Number(&shell.Tasks, 1, limits.Tasks),
		"at-most-once": yamlfile.Boolean(&shell.AtMostOnce),
		"outputs":      yamlfile.Texts(&shell.Outputs),
		"prefer-nodes": words(&shell.PreferredNodes),
	})(value)
	hasScript, hasCommand := strings.TrimSpace(script) != "", len(shell.GetArgv()) > 0
	refuse := func(why string) error { return yamlfile.At(key, fmt.Errorf("step %.80q: %s", step.GetName(), why)) }
	switch {
	case err != nil:
	case hasScript && hasCommand, job != nil && (hasScript || hasCommand):
		err = refuse("give only one of run, command and mapreduce")
	case job != nil && (shell.GetTasks() > 0 || shell.GetAtMostOnce() || len(shell.GetOutputs())+len(shell.GetPreferredNodes()) > 0):
		err = refuse("a MapReduce step takes no tasks, at-most-once, outputs or prefer-nodes")
	case job != nil:
		job.Env, job.Resources, job.Retries = shell.GetEnv(), size, retries
		step.Work = &plyardv1.DagStep_MapReduce{MapReduce: job}
	case !hasScript && !hasCommand:
		err = refuse("it has nothing to run: give run, command or mapreduce")
	default:
		if hasScript {
			shell.Argv = []string{"sh", "-ec", script}
		}
		if retries != nil {
			shell.Retries = *retries
		}
		step.Work = &plyardv1.DagStep_Shell{Shell: shell}
	}
	return step, err
}

func mapReduce(to **plyardv1.MapReduceJob) yamlfile.Reader {
	return func(node *yaml.Node) error {
		job, streaming := &plyardv1.MapReduceJob{}, &plyardv1.Streaming{}
		var program string
		var inputs []string
		var splitMiB int64
		err := yamlfile.Section(yamlfile.Keys{
			"job":              yamlfile.Word(&program),
			"input":            words(&inputs),
			"output":           yamlfile.Word(&job.Output),
			"reducers":         optional(&job.Reducers, count(0, limits.Partitions)),
			"split-size":       yamlfile.Size(&splitMiB),
			"max-containers":   yamlfile.Number(&job.MaxContainers, 1, limits.Workers),
			"task-timeout":     duration(&job.TaskTimeout),
			"mapper":           yamlfile.Text(&streaming.Mapper),
			"reducer":          yamlfile.Text(&streaming.Reducer),
			"combiner":         yamlfile.Text(&streaming.Combiner),
			"separator":        yamlfile.Text(&streaming.Separator),
			"key-fields":       yamlfile.Number(&streaming.KeyFields, 1, math.MaxInt32),
			"partition-fields": yamlfile.Number(&streaming.PartitionFields, 1, math.MaxInt32),
		})(node)
		if err != nil {
			return err
		}
		for _, path := range inputs {
			if !filepath.IsAbs(path) && !strings.Contains(path, "://") {
				path = filepath.Clean(path)
			}
			job.Inputs = append(job.Inputs, &plyardv1.MapReduceInput{Path: path})
		}
		*to, job.SplitBytes = job, splitMiB<<20
		switch program, streams := strings.ToLower(program), proto.Size(streaming) > 0; {
		case program == "stream", program == "" && streams:
			job.Program = &plyardv1.MapReduceJob_Streaming{Streaming: streaming}
			if err := SettleReducer(job); err != nil {
				return yamlfile.At(node, err)
			}
		case program != "wordcount" && program != "sort":
			return yamlfile.At(node, errors.New("its job must be wordcount, sort or stream"))
		case streams:
			return yamlfile.At(node, fmt.Errorf("%s takes no mapper, reducer, combiner or fields: those are for stream", program))
		case program == "sort":
			job.Program = &plyardv1.MapReduceJob_Sort{Sort: &plyardv1.Sort{}}
		default:
			job.Program = &plyardv1.MapReduceJob_WordCount{WordCount: &plyardv1.WordCount{}}
		}
		return nil
	}
}

func words(to *[]string) yamlfile.Reader {
	return yamlfile.List(yamlfile.Scalar(func(text string) error {
		*to = append(*to, strings.TrimSpace(text))
		return nil
	}))
}

// optional tells a value that is given as zero or empty from one that is absent.
func optional[T any](to **T, reader func(*T) yamlfile.Reader) yamlfile.Reader {
	return func(node *yaml.Node) error {
		*to = new(T)
		return reader(*to)(node)
	}
}

func count(least, most int64) func(*uint32) yamlfile.Reader {
	return func(to *uint32) yamlfile.Reader { return yamlfile.Number(to, least, most) }
}
