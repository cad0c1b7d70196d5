// Package cli is the plyard command: its flags, what it prints and its exit statuses. Those are a
// promise to scripts; the Go package is not API. It decides nothing about the cluster, and its
// client commands reach one only through rpc/client.
package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

// Main runs the command that the process was started with, and returns its exit status.
//
// It handles no signals: a command that has something to tidy up asks for them itself.
func Main() int {
	if status, ran := runHidden(os.Args[1:]); ran {
		return status
	}
	args := os.Args[1:]
	if filepath.Base(os.Args[0]) == yarnCommand {
		args = append([]string{yarnCommand}, args...)
	}
	return execute(context.Background(), newRoot(), respellStreaming(args))
}

// The sections of the main help.
const (
	groupWork    = "work"
	groupOperate = "operate"
)

func newRoot() *cobra.Command {
	root := noun("plyard", "Share a cluster's machines among applications")
	root.Long = `Plyard shares a cluster's machines among applications. Any one of its processes
may die at any moment, and no accepted job is lost and no running task restarts.

Results go to standard output; progress, warnings and errors to standard error.
The exit status is 0 if the command did its work, 1 if it failed and 2 for wrong
usage.`
	root.Example = `  plyard dev up
  plyard run -n 3 -- hostname`
	root.Version = Version()
	root.SetVersionTemplate("plyard {{.Version}}\n")
	root.SetFlagErrorFunc(explainFlagError)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	root.AddGroup(
		&cobra.Group{ID: groupWork, Title: "Run work:"},
		&cobra.Group{ID: groupOperate, Title: "Operate a cluster:"},
	)
	root.PersistentFlags().String(configFlag, "",
		"read settings from `FILE` (a client's default: $PLYARD_CONFIG, the user's config folder, the development cluster)")

	root.AddCommand(
		inGroup(groupWork, newRunCommand()),
		inGroup(groupWork, newSubmitCommand()),
		inGroup(groupWork, newMapReduceCommand()),
		inGroup(groupWork, newDAGCommand()),
		inGroup(groupWork, newAppCommand()),
		inGroup(groupWork, newContainerCommand()),
		inGroup(groupWork, newLogsCommand()),
		inGroup(groupWork, newYarnCommand()),
		inGroup(groupWork, newHadoopCommand()),
		inGroup(groupOperate, newUICommand()),
		inGroup(groupOperate, newTopCommand()),
		inGroup(groupOperate, newNodeCommand()),
		inGroup(groupOperate, newQueueCommand()),
		inGroup(groupOperate, newClusterCommand()),
		inGroup(groupOperate, newUserCommand()),
		inGroup(groupOperate, newSnapshotCommand()),
		inGroup(groupOperate, newDevCommand()),
		inGroup(groupOperate, newRMCommand()),
		inGroup(groupOperate, newNMCommand()),
		inGroup(groupOperate, newChaosCommand()),
		inGroup(groupOperate, newBenchCommand()),
		newCompletionCommand(),
		newVersionCommand(),
	)
	return root
}

// noun returns a command that only holds others. Alone it prints its help.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return fmt.Errorf("unknown command %.80q: did you mean %q?", args[0], similar[0])
			}
			return fmt.Errorf("unknown command %.80q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(verbs...)
	return cmd
}

// inGroup puts a command in a section of the main help.
func inGroup(group string, cmd *cobra.Command) *cobra.Command {
	cmd.GroupID = group
	return cmd
}
