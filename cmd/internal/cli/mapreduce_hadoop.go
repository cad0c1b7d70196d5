package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// A property is one of Hadoop's settings that a flag has the meaning of.
type property struct {
	flag    string
	convert func(value string) (string, error) // nil if the flag takes the value as it is
}

var properties = map[string]property{
	"mapreduce.job.queuename":                       {flag: "queue"},
	"mapreduce.job.queue.name":                      {flag: "queue"},
	"mapred.job.queue.name":                         {flag: "queue"},
	"mapreduce.job.node-label-expression":           {flag: "label"},
	"mapreduce.am.max-attempts":                     {flag: "max-attempts"},
	"mapreduce.job.name":                            {flag: "name"},
	"mapred.job.name":                               {flag: "name"},
	"mapreduce.job.reduces":                         {flag: "reducers"},
	"mapred.reduce.tasks":                           {flag: "reducers"},
	"mapreduce.map.memory.mb":                       {flag: "memory"},
	"mapreduce.reduce.memory.mb":                    {flag: "memory"},
	"mapreduce.map.cpu.vcores":                      {flag: "vcores"},
	"mapreduce.reduce.cpu.vcores":                   {flag: "vcores"},
	"mapreduce.job.running.map.limit":               {flag: "max-containers"},
	"yarn.app.mapreduce.am.resource.mb":             {flag: "am-memory"},
	"mapreduce.map.maxattempts":                     {"retries", numberAs(func(n int64) string { return fmt.Sprint(n - 1) })},
	"mapreduce.reduce.maxattempts":                  {"retries", numberAs(func(n int64) string { return fmt.Sprint(n - 1) })},
	"mapreduce.task.timeout":                        {"task-timeout", numberAs(func(n int64) string { return fmt.Sprint(n, "ms") })},
	"mapreduce.input.fileinputformat.split.maxsize": {"split-size", numberAs(func(n int64) string { return fmt.Sprint((n+1023)/1024, "k") })},
	"mapreduce.map.speculative":                     {"no-speculation", negate},
	"mapreduce.reduce.speculative":                  {"no-speculation", negate},
	"stream.map.output.field.separator":             {flag: "separator"},
	"stream.num.map.output.key.fields":              {flag: "key-fields"},
	"num.key.fields.for.partition":                  {flag: "partition-fields"},
	"mapreduce.partition.keypartitioner.options":    {"partition-fields", leadingFields},
}

func numberAs(spell func(int64) string) func(string) (string, error) {
	return func(value string) (string, error) {
		n, err := strconv.ParseInt(value, 10, 63)
		if err != nil {
			return "", errors.New("give a whole number")
		}
		return spell(n), nil
	}
}

func negate(value string) (string, error) {
	on, err := strconv.ParseBool(strings.ToLower(value))
	if err != nil {
		return "", errors.New("give true or false")
	}
	return strconv.FormatBool(!on), nil
}

func leadingFields(value string) (string, error) {
	n, ok := strings.CutPrefix(value, "-k1,")
	if !ok {
		return "", errors.New("only a key's first fields can choose its reducer: write -k1,N")
	}
	return n, nil
}

var (
	hadoopsOwn    = regexp.MustCompile(`^(mapreduce|mapred|yarn|stream|dfs|fs|io)\.`)
	notInVariable = regexp.MustCompile(`[^A-Za-z0-9]`)
)

// applyProperties sets the flags that were not given themselves. As in Hadoop, a streaming job's
// commands see every property as a variable.
func (f *mapReduceFlags) applyProperties(cmd *cobra.Command) error {
	for _, setting := range f.properties {
		name, value, ok := strings.Cut(setting, "=")
		if name = strings.TrimSpace(name); !ok || name == "" {
			return fmt.Errorf("-D %.80q is not a property: write NAME=VALUE", setting)
		}
		if f.job.GetStreaming() != nil {
			f.job.Env[notInVariable.ReplaceAllString(name, "_")] = value
		}
		switch flag := cmd.Flags().Lookup(properties[name].flag); {
		case flag == nil && (hadoopsOwn.MatchString(name) || f.job.GetStreaming() == nil):
			notify(cmd, fmt.Sprintf("the property %s has no effect", name))
		case flag != nil && !flag.Changed:
			if err := f.applyProperty(flag.Value, properties[name], value); err != nil {
				return fmt.Errorf("-D %.120s: %w", setting, err)
			}
		}
	}
	return nil
}

func (f *mapReduceFlags) applyProperty(flag pflag.Value, p property, value string) (err error) {
	if p.flag != "separator" {
		value = strings.TrimSpace(value)
	}
	if p.convert != nil {
		if value, err = p.convert(value); err != nil {
			return err
		}
	}
	// Maps and reducers share their containers, which must do for both.
	memory, vcores := f.memory, f.vcores.n
	err = flag.Set(value)
	if f.defined[p.flag] {
		f.memory, f.vcores.n = max(f.memory, memory), max(f.vcores.n, vcores)
	}
	f.defined[p.flag] = true
	return err
}

var streamingOptions = map[string]string{
	"-input": "--inputs", "-output": "--output", "-mapper": "--mapper", "-reducer": "--reducer", "-combiner": "--combiner",
	"-file": "--file", "-files": "--files", "-archives": "--archives", "-cmdenv": "--env", "-numReduceTasks": "--reducers",
	"-jobconf": "-D", "-partitioner": "--partitioner", "-inputformat": "--inputformat", "-outputformat": "--outputformat",
}

// respellStreaming gives Hadoop Streaming's options the dashes that tell them from clusters of letters.
func respellStreaming(args []string) []string {
	if len(args) < 2 || args[0] != "mapreduce" {
		return args
	}
	args = slices.Clone(args)
	for i, arg := range args {
		args[i] = cmp.Or(streamingOptions[arg], arg)
	}
	return args
}

// A pathsFlag is Hadoop's -input, in which commas stand between paths. It gives each to --input.
type pathsFlag struct{ pflag.Value }

func (p pathsFlag) Set(paths string) error {
	for path := range strings.SplitSeq(paths, ",") {
		if err := p.Value.Set(strings.TrimSpace(path)); err != nil {
			return err
		}
	}
	return nil
}

// A classFlag is one of Hadoop Streaming's options that names a Java class. It takes only those whose
// work every job does anyway.
type classFlag []string

func (classFlag) String() string { return "" }
func (classFlag) Type() string   { return "CLASS" }

func (c classFlag) Set(class string) error {
	if !slices.Contains(c, class[strings.LastIndexByte(class, '.')+1:]) {
		return fmt.Errorf("no Java class is loaded, and only %s is built in", strings.Join(c, " or "))
	}
	return nil
}

func addClassFlags(flags *pflag.FlagSet) {
	for name, classes := range map[string]classFlag{
		"partitioner": {"HashPartitioner", "KeyFieldBasedPartitioner"}, "inputformat": {"TextInputFormat"}, "outputformat": {"TextOutputFormat"},
	} {
		flags.VarPF(classes, name, "", "").Hidden = true
	}
}
