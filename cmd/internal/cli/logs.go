package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

type logsOptions struct {
	follow, masters, prefix bool
	only                    plyardv1.LogStream // both, if unspecified
}

func newLogsCommand() *cobra.Command {
	var o logsOptions
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print the output of an application's containers, or of one container",
		Long: `A container's standard output goes to standard output, and its standard error to
standard error. One container's bytes are unchanged. Those of several are never
mixed within a line, and on a terminal each is marked with its task.

Logs can be read while a job runs and after it has ended. The exit status is 1 if
one of them is lost.`,
		Example: `  plyard logs -f application_1700000000_0001
  plyard logs container_1700000000_0001_01_000002 --stream stderr | grep -i error`,
		Args: takes("an application's or a container's id"),
		ValidArgsFunction: completeFirst(func(ctx context.Context, c *client.Client, typed string) []cobra.Completion {
			if strings.HasPrefix(typed, "c") {
				return containerArgument.choices(ctx, c, typed)
			}
			return appArgument.choices(ctx, c, typed)
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			if container, err := ids.ParseContainer(args[0]); err == nil {
				return connected(cmd, func(s session) error { return o.printContainer(cmd.Context(), s, container) })
			}
			app, err := ids.ParseApp(args[0])
			if err != nil {
				return usage(fmt.Errorf("%.80q is neither an application's id nor a container's", args[0]))
			}
			return connected(cmd, func(s session) error { return o.printApp(cmd.Context(), s, app) })
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.follow, "follow", "f", false, "keep printing until the application or container has ended")
	flags.BoolVar(&o.masters, "masters", false, "include the logs of a built-in master; those of your own master always are")
	addPrefixFlag(cmd, &o.prefix)
	flags.Func("stream", "print only the log `NAME`, stdout or stderr, and to standard output", func(name string) error {
		for _, stream := range bothLogs {
			if strings.EqualFold(strings.TrimSpace(name), logName(stream)) {
				o.only = stream
				return nil
			}
		}
		return errors.New("choose stdout or stderr")
	})
	completeFlag(cmd, "stream", cobra.FixedCompletions(viewsOf(bothLogs, logName), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func addPrefixFlag(cmd *cobra.Command, prefix *bool) {
	cmd.Flags().BoolVar(prefix, "prefix", false, "begin each line with its task, as in [3], even when not on a terminal")
}

func (o logsOptions) printer(c console) *logPrinter {
	p := newLogPrinter(c)
	if o.only != plyardv1.LogStream_LOG_STREAM_UNSPECIFIED {
		clear(p.routes)
		p.routes[o.only] = c.stdout
	}
	if o.prefix {
		p.layout = layoutPrefixed
	}
	return p
}

func (o logsOptions) printApp(ctx context.Context, s session, id ids.App) error {
	app, err := s.App(ctx, id)
	if err != nil {
		return err
	}
	p := o.printer(s.console)
	if !o.prefix && !o.follow {
		p.layout = layoutHeaded
	}
	if err := s.Logs(ctx, id, client.LogOptions{Follow: o.follow, Masters: o.masters || app.GetMasterKind() == plyardv1.MasterCustom}, p.print); err != nil {
		return err
	}
	if p.lost > 0 {
		return fmt.Errorf("%d of the logs of %s could not be read to the end", p.lost, id)
	}
	return nil
}

func (o logsOptions) printContainer(ctx context.Context, s session, id ids.Container) error {
	container, err := s.Container(ctx, id)
	if err != nil {
		return err
	}
	p := o.printer(s.console)
	if !o.prefix {
		p.layout = layoutRaw
	}
	var group errgroup.Group
	if !o.follow {
		group.SetLimit(1)
	}
	for _, stream := range bothLogs {
		if p.routes[stream] == nil {
			continue
		}
		w := p.open(container, stream)
		write := func(data []byte, dropped int64) error {
			p.mentionDropped(container, stream, dropped)
			_, err := w.Write(data)
			return err
		}
		group.Go(func() error { return errors.Join(s.ReadLog(ctx, id, stream, o.follow, write), w.Flush()) })
	}
	return group.Wait()
}
