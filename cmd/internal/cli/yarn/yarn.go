// Package yarn is Hadoop's yarn command: its options, and what it prints, to the character. It is a
// thin layer over rpc/client, and is not API.
package yarn

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rm/spelling"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

// A Host is what the plyard command lends. Its config is a client's configuration file, or empty.
type Host struct {
	Stdout  io.Writer
	Version string
	// Notify tells the user one line on standard error.
	Notify  func(message string)
	Connect func(config string, work func(*client.Client) error) error
	// Launch submits a job and sees it to its end.
	Launch func(config string, job *jobspec.Job, accepted func(ids.App)) error
}

// ErrSaid is a failure that standard output has told of, which is where Hadoop tells of it.
var ErrSaid = errors.New("the command failed")

// A UsageError is a fault in the command line.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

func commands() []command {
	return []command{
		applicationCommand(), attemptCommand(), containerCommand(), nodeCommand(), queueCommand(), logsCommand(),
		attributesCommand(), clusterCommand(), adminCommand(), shellCommand(),
	}
}

// lackedCommands has the nearest thing to each of Hadoop's other commands.
var lackedCommands = map[string]string{
	"resourcemanager": `a replica is "plyard rm"`,
	"nodemanager":     `a NodeManager is "plyard nm", which takes --yarn-site`,
	"schedulerconf":   `change the result of "plyard queue export", and give it to "plyard queue apply"`,
	"top":             `see "plyard app list" and "plyard queue list"`,
	"daemonlog":       `a daemon takes --log-level`,
	"classpath":       `Plyard has no jars`,
	"timelineserver":  `the replicas keep ended applications: see "plyard app list --all"`,
	"proxyserver":     `a master's tracking URL is used as it stands`,
}

// Summary lists the commands.
func Summary() string {
	var text strings.Builder
	for _, c := range commands() {
		fmt.Fprintf(&text, "  %-20s%s\n", c.names[0], c.summary)
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// Run runs the words that follow "yarn".
func Run(ctx context.Context, host Host, args []string) error {
	out := bufio.NewWriter(host.Stdout)
	c := &call{Host: host, page: page{out}, ctx: ctx, given: map[string][]string{}}
	err := c.run(args)
	if unwritten := out.Flush(); unwritten != nil {
		return unwritten
	}
	return err
}

// A call is one run of the command.
type call struct {
	Host
	page
	ctx     context.Context
	given   map[string][]string // The values of each option, by its name.
	cluster *client.Client
}

func (c *call) run(args []string) error {
	args, err := c.readOptions(command{names: []string{"yarn"}, native: "plyard help", leads: true}, args)
	switch {
	case err != nil:
		return err
	case len(args) == 0 || args[0] == "help":
		fmt.Fprintf(c.out, "Usage: yarn [--config FILE] COMMAND [OPTION...]\n\n%s\n\nEach command lists its options with -help.\n", Summary())
		return nil
	case args[0] == "version":
		c.linef("Plyard %s, with the commands of Hadoop 3.4", c.Version)
		return nil
	}
	cmd, args, err := choose(args)
	if err != nil {
		return err
	}
	if _, err := c.readOptions(cmd, args); err != nil {
		return err
	}
	if c.has("help") {
		cmd.help(c.out)
		return nil
	}
	action, err := c.action(cmd)
	if err != nil {
		return err
	}
	if cmd.launches {
		return action(c)
	}
	return c.Connect(c.config(), func(cluster *client.Client) error {
		c.cluster = cluster
		return action(c)
	})
}

// choose returns the command that the first words name, and the rest of them.
func choose(args []string) (command, []string, error) {
	if args[0] == "jar" {
		return chooseInJar(args[1:])
	}
	names := slices.Sorted(maps.Keys(lackedCommands))
	for _, cmd := range commands() {
		if slices.ContainsFunc(cmd.names, func(name string) bool { return strings.EqualFold(name, args[0]) }) {
			return cmd, args[1:], nil
		}
		names = append(names, cmd.names...)
	}
	if nearest, lacked := lackedCommands[args[0]]; lacked {
		return command{}, nil, usagef("yarn %s is not supported: %s", args[0], nearest)
	}
	if near := spelling.Nearest(args[0], names); near != "" {
		return command{}, nil, usagef("unknown command %.100q: did you mean %q?", args[0], near)
	}
	if strings.Count(args[0], ".") > 1 {
		return command{}, nil, noJava(args[0])
	}
	return command{}, nil, usagef(`unknown command %.100q: "yarn help" lists them`, args[0])
}

// chooseInJar goes by names alone. The jar need not exist.
func chooseInJar(args []string) (command, []string, error) {
	switch {
	case len(args) == 0:
		return command{}, nil, usagef("yarn jar needs a jar's name")
	case len(args) > 1 && args[1] == shellClass:
		return shellCommand(), args[2:], nil
	case strings.Contains(args[0], "distributedshell"):
		return shellCommand(), args[1:], nil
	default:
		return command{}, nil, noJava(args[0])
	}
}

func noJava(what string) error {
	return usagef(`%.200q cannot be run: of Hadoop's Java programs, only the distributed shell is built in; see "plyard mapreduce", which takes Streaming's options, and "plyard run"`, what)
}
