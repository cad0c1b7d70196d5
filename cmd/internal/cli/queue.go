package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/rm/queuefile"
)

func newQueueCommand() *cobra.Command {
	return noun("queue", "See, try and change how the cluster is shared",
		newQueueListCommand(), newQueueValidateCommand(), newQueueSimulateCommand(), newQueueApplyCommand(), newQueueExportCommand())
}

// queueFiles are a queue file and a yarn-site.xml. Either may be missing.
type queueFiles struct{ queues, site string }

func addQueueFileFlags(cmd *cobra.Command) *queueFiles {
	files := &queueFiles{}
	cmd.Flags().StringVar(&files.site, yarnSiteFlag, "", "take the scheduler's settings from this yarn-site.xml `FILE`, with or without a queue file")
	return files
}

// takesQueueFiles gives a command the argument FILE, which --yarn-site can stand in for.
func takesQueueFiles(cmd *cobra.Command) *queueFiles {
	files := addQueueFileFlags(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			files.queues = args[0]
		}
		switch {
		case len(args) > 1:
			return takes("the queue file")(cmd, args)
		case !files.given() || len(args) == 1 && args[0] == "":
			return errors.New("the queue file is missing")
		}
		return nil
	}
	return files
}

func (f *queueFiles) given() bool { return *f != queueFiles{} }

// read tells the user of the files' warnings.
func (f *queueFiles) read(cmd *cobra.Command) (queuefile.Result, error) {
	return f.readWith(cmd, queuefile.Read)
}

func (f *queueFiles) readWith(cmd *cobra.Command, read func(queues, site string) (queuefile.Result, error)) (queuefile.Result, error) {
	result, err := read(f.queues, f.site)
	for _, warning := range result.Warnings {
		notify(cmd, "warning: "+warning)
	}
	return result, err
}

func newQueueListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Draw the tree of queues, with guarantee, use, maximum and demand",
		Long: `Each amount is of the cluster as it is now, and a parent's includes the queues
below it. Demand is what is asked for and not yet granted. Under the fair policy a
guarantee is what the queue gets if all are busy.`,
		Example: "  plyard queue list",
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		policy, queues, err := s.Queues(ctx)
		if err != nil {
			return nil, err
		}
		return queueListView{policyName(policy), viewsOf(queues, viewQueue)}, nil
	})
}

func newQueueValidateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a queue file, with no cluster",
		Long: `FILE is Plyard's YAML, a capacity-scheduler.xml or a fair-scheduler.xml. The command
lists its leaves, and warns of keys that are ignored and of settings that defeat
each other. The exit status is 1 if the file is not valid.`,
		Example: `  plyard queue validate queues.yaml
  plyard queue validate capacity-scheduler.xml --yarn-site yarn-site.xml`,
	}
	files, out := takesQueueFiles(cmd), addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		read, err := files.read(cmd)
		if err != nil {
			return err
		}
		return out.print(cmd, validView{policyName(read.Config.GetScheduling().GetPolicy()), list(read.Leaves()), list(read.Warnings)})
	}
	return cmd
}

func newQueueApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply FILE",
		Short: "Replace the queues of a running cluster, and show what changes",
		Long: `FILE is as for "queue validate". It replaces all queues and all of the scheduler's
settings in one step, or nothing changes. No container is stopped for it, unless
preemption then takes some. A removed queue that is in use drains: it takes no new
applications, and goes when it is empty.`,
		Example: `  plyard queue apply queues.yaml --dry-run
  plyard queue apply fair-scheduler.xml --yarn-site yarn-site.xml`,
	}
	files, dryRun := takesQueueFiles(cmd), cmd.Flags().Bool("dry-run", false, "show what would change, and change nothing")
	var read queuefile.Result
	report(cmd, func(ctx context.Context, s session) (result, error) {
		old, err := s.QueueConfig(ctx)
		if err != nil {
			return nil, err
		}
		apply := s.ApplyQueues
		if *dryRun {
			apply = s.TryQueues
		}
		draining, err := apply(ctx, read.Config)
		if err != nil {
			return nil, err
		}
		return appliedView{!*dryRun, list(queuefile.Diff(old, read.Config)), list(draining), list(read.Warnings)}, nil
	})
	connect := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if read, err = files.read(cmd); err != nil {
			return err
		}
		return connect(cmd, args)
	}
	return cmd
}

func newQueueExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the cluster's queues, or a file's, as Plyard's YAML",
		Long: `Applying the result gives the same settings. With FILE or --yarn-site, the
command converts those and needs no cluster. Queues that were made on demand, or
that drain, are left out.`,
		Example: `  plyard queue export > queues.yaml
  plyard queue export capacity-scheduler.xml > queues.yaml`,
	}
	files, out := takesQueueFiles(cmd), addFormatFlag(cmd)
	withFiles := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return withFiles(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var read queuefile.Result
		if files.given() {
			read, err = files.read(cmd)
		} else {
			err = connected(cmd, func(s session) (err error) { read.Config, err = s.QueueConfig(cmd.Context()); return err })
		}
		if err != nil {
			return err
		}
		if path := queuefile.MeansOtherwise(read.Config); path != "" {
			notify(cmd, fmt.Sprintf("warning: %s has a guarantee by resource, which YAML reads otherwise than Hadoop's files do: compare the two with plyard queue simulate", path))
		}
		return out.print(cmd, exportView{queuefile.Export(read.Config)})
	}
	return cmd
}

// list makes an empty list print as [].
func list[T any](items []T) []T { return append([]T{}, items...) }
