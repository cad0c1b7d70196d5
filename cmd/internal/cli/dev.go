package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/client"
)

const dirFlag = "dir"

func newDevCommand() *cobra.Command {
	cmd := noun("dev", "Run a cluster on this machine",
		newDevUpCommand(), newDevStatusCommand(), newDevKillCommand(), newDevStartCommand(), newDevDownCommand())
	cmd.Long = `A development cluster is real replicas and NodeManagers, in the background and on
loopback addresses. Other commands use the one in the default folder unless they
have a client configuration.`
	cmd.PersistentFlags().String(dirFlag, "", "keep the cluster in this `FOLDER` (default: plyard/dev in $XDG_STATE_HOME or ~/.local/state)")
	completeFlag(cmd, dirFlag, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	return cmd
}

// devDir returns the cluster's folder. An empty --dir is most likely a script's unset variable, and
// must not purge the default cluster.
func devDir(cmd *cobra.Command) (string, error) {
	switch flag := cmd.Flag(dirFlag); {
	case !flag.Changed:
		return client.DefaultDevDir()
	case flag.Value.String() == "":
		return "", usage(errors.New("--dir is empty"))
	default:
		return flag.Value.String(), nil
	}
}

func openDev(cmd *cobra.Command) (*local.Cluster, error) {
	dir, err := devDir(cmd)
	if err != nil {
		return nil, err
	}
	cluster, err := local.Open(dir)
	if errors.Is(err, local.ErrNoCluster) {
		return nil, fmt.Errorf(`%w: start one with "plyard dev up"`, err)
	}
	return cluster, err
}

func newDevStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "status",
		Short:             "List the cluster's processes",
		Example:           "  plyard dev status -o json",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := openDev(cmd)
		if err != nil {
			return err
		}
		return printDev(cmd, out, cluster)
	}
	return cmd
}

const (
	// theLeader stands for the name of whichever replica leads.
	theLeader = "leader"
	// leaderPatience is how long an election may take on a machine that is very busy.
	leaderPatience = 15 * time.Second
)

func newDevKillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kill NAME|leader",
		Short: "End one process with SIGKILL",
		Long:  `Its data and its containers stay. "dev start" or "dev up" brings it back.`,
		Example: `  plyard dev kill leader
  plyard dev kill node-2`,
		Args:              takes("NAME"),
		ValidArgsFunction: completeProcess(true, theLeader),
	}
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, err := openDev(cmd)
		if err != nil {
			return err
		}
		name := args[0]
		if name == theLeader {
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), leaderPatience, errors.New(`start the others with "plyard dev up"`))
			defer cancel()
			if name, err = cluster.Leader(ctx); err != nil {
				return err
			}
		}
		if err := cluster.Kill(name); err != nil {
			return err
		}
		if name != args[0] {
			notify(cmd, name+" led, and was killed")
		}
		return printDev(cmd, out, cluster)
	}
	return cmd
}

func newDevStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "start NAME",
		Short: "Start one process again, with its data",
		Long: `Returns when the process serves and, if most replicas run, has found the leader.
A process whose data folder was deleted joins as a new one.`,
		Example:           "  plyard dev start rm-2",
		Args:              takes("NAME"),
		ValidArgsFunction: completeProcess(false),
	}
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cluster, err := openDev(cmd)
		if err != nil {
			return err
		}
		binary, err := os.Executable()
		if err != nil {
			return err
		}
		if err := cluster.SetBinary(binary); err != nil {
			return err
		}
		if err := cluster.Start(cmd.Context(), args[0]); err != nil {
			return err
		}
		return printDev(cmd, out, cluster)
	}
	return cmd
}

// completeProcess offers the processes that run, or those that do not, and any more words.
func completeProcess(running bool, more ...cobra.Completion) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if cluster, err := openDev(cmd); err == nil && len(args) == 0 {
			processes, _ := cluster.Processes() // A shell has no place for an error.
			for _, p := range processes {
				if p.Running == running {
					names = append(names, p.Name)
				}
			}
			names = append(names, more...)
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func newDevDownCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop every process and container",
		Long: `Also removes the containers' cgroups. The data stays for the next "dev up", unless
--purge is given. A folder that holds no cluster is no error.`,
		Example:           "  plyard dev down --purge",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	purge := cmd.Flags().Bool("purge", false, "also delete the cluster's data")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := devDir(cmd)
		if err != nil {
			return err
		}
		cluster, err := local.Open(dir)
		if err == nil {
			err = cluster.Down(*purge)
		}
		if errors.Is(err, local.ErrNoCluster) {
			notify(cmd, err.Error())
			return nil
		}
		return err
	}
	return cmd
}

// checkDevRuns spares a client the wait for a leader if its configuration is that of a development
// cluster in which no process runs.
func checkDevRuns(config string) error {
	cluster, err := local.Open(filepath.Dir(config))
	if err != nil || !sameFile(config, cluster.ConfigPath()) {
		return nil
	}
	if processes, err := cluster.Processes(); err != nil || slices.ContainsFunc(processes, func(p local.Process) bool { return p.Running }) {
		return nil
	}
	return fmt.Errorf(`the development cluster in %s is stopped: start it with "plyard dev up"`, cluster.Dir())
}
