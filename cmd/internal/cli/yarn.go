package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/cmd/internal/cli/yarn"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

const yarnCommand = "yarn"

func newYarnCommand() *cobra.Command {
	return &cobra.Command{
		Use:   yarnCommand + " COMMAND [OPTION...]",
		Short: "Run a command of Hadoop's yarn, as typed for Hadoop",
		Long: `The options and the output are those of Hadoop 3.4. A link to this program that is
called "yarn" does the same. Each command lists its options with -help.

` + yarn.Summary(),
		Example: `  plyard yarn application -list -appStates ALL
  plyard yarn nodeattributes -add "node-1:python2=true"
  plyard yarn jar distributedshell.jar -shell_command hostname -num_containers 3`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			err := yarn.Run(cmd.Context(), yarnHost(cmd), args)
			if errors.Is(err, yarn.ErrSaid) {
				return &exitError{status: statusFailed}
			} else if errors.As(err, new(yarn.UsageError)) {
				return &exitError{status: statusUsage, cause: err}
			}
			return err
		},
	}
}

func yarnHost(cmd *cobra.Command) yarn.Host {
	use := func(config string) { _ = cmd.Flag(configFlag).Value.Set(config) } // Any text will do for it.
	return yarn.Host{
		Stdout:  cmd.OutOrStdout(),
		Version: Version(),
		Notify:  func(message string) { notify(cmd, message) },
		Connect: func(config string, work func(*client.Client) error) error {
			use(config)
			return connected(cmd, func(s session) error { return work(s.Client) })
		},
		Launch: func(config string, job *jobspec.Job, accepted func(ids.App)) error {
			use(config)
			return (&launch{job: job, attach: true, format: new(formatText), accepted: accepted}).run(cmd)
		},
	}
}
