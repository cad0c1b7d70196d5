package yarn

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	shellClass = "org.apache.hadoop.yarn.applications.distributedshell.Client"
	scriptName = "ExecScript.sh"
	// hadoopVariables are those by which a command tells its container from the others.
	hadoopVariables = `export CONTAINER_ID=$PLYARD_CONTAINER_ID NM_HOST=${PLYARD_NM_ADDRESS%:*} YARN_SHELL_ID=$((PLYARD_TASK_INDEX+1)); `
	// leastMasterMiB is what the built-in master needs, whatever a script written for a JVM asks for.
	leastMasterMiB = 128
)

func shellCommand() command {
	return command{
		names: []string{"distributedshell", shellClass}, summary: "Run a shell command in containers; also by its class or jar",
		native: "plyard run", run: (*call).runShell, launches: true,
		options: slices.Concat([]option{
			{name: "shell_command", arity: one, value: "COMMAND", help: "what each container's shell runs"},
			{name: "shell_script", arity: one, value: "FILE", help: "a script to run instead"},
			{name: "shell_args", arity: words, value: "ARG...", help: "more words of the command line"},
			{name: "shell_env", arity: one, repeats: true, value: "NAME=VALUE", help: "a variable; may be repeated"},
			{name: "localize_files", arity: list, value: "FILES", help: "files for each container's folder"},
			{name: "num_containers", arity: one, value: "N", help: "how many containers; 1 by default"},
			{name: "container_memory", arity: one, value: "MB", help: "each container's memory"},
			{name: "container_vcores", arity: one, value: "N", help: "each container's vcores"},
			{name: "container_resources", arity: one, value: "NAME=N,...", help: "any of its resources"},
			{name: "master_memory", arity: one, value: "MB", help: "the master's memory"},
			{name: "master_vcores", arity: one, value: "N", help: "the master's vcores"},
			{name: "master_resources", arity: one, value: "NAME=N,...", help: "any of its resources"},
			{name: "queue", arity: one, value: "QUEUE", help: "the queue"},
			{name: "node_label_expression", arity: one, value: "LABEL", help: "the label of the nodes to run on"},
			{name: "placement_spec", arity: one, value: "SPEC", help: "a constraint, or groups whose counts replace -num_containers"},
			{name: "appname", arity: one, value: "NAME", help: "the application's name"},
			{name: "application_type", arity: one, value: "TYPE", help: "its type; YARN by default"},
			{name: "application_tags", arity: list, value: "TAGS", help: "its tags"},
			{name: "priority", arity: one, value: "N", help: "its priority"},
			{name: "timeout", arity: one, value: "MS", help: "its time limit; ten minutes by default, and 0 for none"},
			{name: "attempt_failures_validity_interval", arity: one, value: "MS", help: "how long a master's crash counts"},
			{name: "container_retry_policy", arity: one, value: "POLICY", help: "NEVER_RETRY (0) or RETRY_ON_ALL_ERRORS (1)"},
			{name: "container_max_retries", arity: one, value: "N", help: "how often a failed command runs again under the latter"},
			{name: "container_type", arity: one, value: "GUARANTEED"},
			{name: "jar", arity: one, value: "JAR"}, {name: "keep_containers_across_application_attempts"}, {name: "enforce_execution_type"},
		},
			needless("the master is built in", none, "debug"),
			needless("the master is built in", one, "log_properties"),
			needless("all containers of a job have one priority", one, "shell_cmd_priority"),
			needless("stdout and stderr are stored when a container ends", one, "rolling_log_pattern"),
			needless(noTimeline, one, "domain", "view_acls", "modify_acls", "flow_name", "flow_version", "flow_run_id"),
			needless(noTimeline, none, "create"),
			lacked("see -container_max_retries", "container_retry_error_codes", "container_retry_interval", "container_failures_validity_interval"),
			lacked("see -container_resources and -master_resources", "container_resource_profile", "master_resource_profile"),
			lacked(allGuaranteed, "promote_opportunistic_after_start"),
			lacked("a container is a process in a cgroup, and its command may start Docker", "docker_client_config"),
		),
	}
}

const (
	noTimeline    = `there is no timeline service; see "plyard app events"`
	allGuaranteed = "every container is GUARANTEED, and a queue can borrow idle room"
)

func (c *call) runShell() error {
	job, err := c.shellJob()
	if err != nil {
		return UsageError{err}
	}
	err = c.Launch(c.config(), job, func(id ids.App) { c.Notify("Submitted application " + string(id)) })
	if err == nil {
		c.Notify("Application completed successfully")
	}
	return err
}

// shellJob returns the valid job that the options describe.
func (c *call) shellJob() (*jobspec.Job, error) {
	var faults []error
	number := func(name string, fallback, least, most int64) int64 {
		n, err := c.number(name, fallback, least, most)
		faults = append(faults, err)
		return n
	}
	span := func(name string, fallback time.Duration) *durationpb.Duration {
		if ms := number(name, fallback.Milliseconds(), -1, math.MaxInt64/int64(time.Millisecond)); ms > 0 {
			return durationpb.New(time.Duration(ms) * time.Millisecond)
		}
		return nil
	}
	size := func(of string) *pb.Resources {
		r := &pb.Resources{MemoryMib: max(number(of+"_memory", 0, -1, math.MaxInt32), 0), Vcores: max(number(of+"_vcores", 0, -1, math.MaxInt32), 0)}
		if c.has(of + "_resources") {
			if err := queuefile.ReadResources(strings.Trim(c.value(of+"_resources"), "[]"), r); err != nil {
				faults = append(faults, fmt.Errorf("-%s_resources: %w", of, err))
			}
		}
		return r
	}

	shell := &pb.ShellJob{
		Tasks: uint32(number("num_containers", 1, 1, math.MaxInt32)), Resources: size("container"),
		Env: map[string]string{}, Placement: c.value("placement_spec"),
	}
	s := &pb.Submission{
		Name: cmp.Or(c.value("appname"), "DistributedShell"), Type: cmp.Or(c.value("application_type"), "YARN"),
		Tags: distinct(commaList(strings.ToLower(c.value("application_tags")))), Queue: c.value("queue"),
		Priority: int32(number("priority", 0, math.MinInt32, math.MaxInt32)), Master: &pb.Submission_Shell{Shell: shell},
		MasterResources: size("master"), Timeout: span("timeout", 10*time.Minute), AttemptWindow: span("attempt_failures_validity_interval", 0),
	}
	s.MasterResources.MemoryMib = max(s.GetMasterResources().GetMemoryMib(), leastMasterMiB)
	if c.has("node_label_expression") {
		s.NodeLabel = new(c.value("node_label_expression"))
	}
	for _, setting := range c.given["shell_env"] {
		name, value, _ := strings.Cut(strings.TrimSpace(setting), "=")
		shell.Env[name] = value
	}
	switch policy := strings.ToUpper(c.value("container_retry_policy")); policy {
	case "", "0", "NEVER_RETRY":
	case "1", "RETRY_ON_ALL_ERRORS":
		shell.Retries = uint32(number("container_max_retries", 0, 0, math.MaxInt32))
	default:
		faults = append(faults, fmt.Errorf("-container_retry_policy %.40q is not supported: choose NEVER_RETRY or RETRY_ON_ALL_ERRORS", policy))
	}
	if kind := c.value("container_type"); kind != "" && !strings.EqualFold(kind, "GUARANTEED") {
		faults = append(faults, fmt.Errorf("-container_type %.40q is not supported: %s", kind, allGuaranteed))
	}
	job := &jobspec.Job{Submission: s}
	if err := cmp.Or(append(faults, c.addCommand(job))...); err != nil {
		return nil, err
	}
	return job, job.Validate()
}

// addCommand joins the command and its arguments into one line for bash, as Hadoop does.
func (c *call) addCommand(job *jobspec.Job) error {
	line := c.value("shell_command")
	switch script := c.value("shell_script"); {
	case (line == "") == (script == ""):
		return usagef("give one of -shell_command and -shell_script")
	case script != "":
		line, job.Files = "bash "+scriptName, []jobspec.File{{Path: script, Name: scriptName}}
	}
	job.Submission.GetShell().Argv = []string{"bash", "-c", strings.Join(append([]string{hadoopVariables + line}, c.given["shell_args"]...), " ")}
	for _, spec := range c.given["localize_files"] {
		file, err := jobspec.ParseFile(spec, "", false)
		if err != nil {
			return err
		}
		job.Files = append(job.Files, file)
	}
	return nil
}
