package cli

import (
	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
)

func newSubmitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit FILE",
		Short: "Submit an application from a YAML description",
		Long: `FILE describes a shell job, or an application with a master of your own. The
command prints the application's id, and with --wait goes on as "plyard run" does.

An unmanaged master runs on this machine, so for one the command always waits.
The manual's page on submitting lists the keys of a description.`,
		Example: `  plyard submit job.yaml
  plyard submit job.yaml --request-id nightly-2026-03-01 --wait`,
		Args:              takes("the description's file"),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	l := addLaunchFlags(cmd)
	wait := cmd.Flags().Bool("wait", false, "show the application's output, download its outputs and return its status")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if l.job, err = jobspec.Read(args[0]); err != nil {
			return err
		}
		l.attach, l.printID = *wait || l.job.Local != nil, true
		return l.run(cmd)
	}
	return cmd
}
