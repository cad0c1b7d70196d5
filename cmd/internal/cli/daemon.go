package cli

import (
	"context"
	"errors"
	"log/slog"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/collector"
)

const settingsHelp = `

Each flag can also be set by a variable, as PLYARD_DATA_DIR sets --data-dir, or
by a key of the same name in the YAML file that --config names. A flag wins over
a variable, and a variable over the file. The log goes to standard error.`

// daemon makes cmd gather its settings, and then serve until SIGTERM or SIGINT.
func daemon(cmd *cobra.Command, s settings, serve func(context.Context, *slog.Logger) error) *cobra.Command {
	var level levelFlag
	s.Var(&level, "log-level", "log what is at least this grave: debug, info, warn or error")
	cmd.Flags().AddFlagSet(s.FlagSet)
	cmd.Long += settingsHelp
	cmd.Args, cmd.ValidArgsFunction = takes(), cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		unknown, err := s.checkVariables()
		if err != nil {
			return usage(err)
		}
		if err := s.complete(cmd.Flag(configFlag).Value.String()); err != nil {
			return err
		}
		if s.Lookup(dataDirFlag).Value.String() == "" {
			return usage(errors.New("--" + dataDirFlag + " is missing"))
		}
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.Level(level)}))
		if len(unknown) > 0 {
			log.Warn("ignoring variables that are no settings", "names", strings.Join(unknown, ","))
		}
		collector.Settle()
		err = serve(ctx, log)
		if ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	return cmd
}

// untilInterrupted returns a context that ends with SIGTERM or SIGINT. A second one ends the process.
func untilInterrupted(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, syscall.SIGTERM, syscall.SIGINT)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
