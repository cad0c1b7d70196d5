package cli

import (
	"fmt"
	"net"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/ui"
)

func newUICommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "ui",
		Annotations: map[string]string{needsNoLeader: "true"},
		Short:       "Serve the cluster's web page on this machine",
		Long: `Prints a URL, and serves the page there until it is interrupted. The page shows
and does what your credentials allow, so it listens on 127.0.0.1 alone, and its
URL holds a secret. From another machine, forward the port with ssh -L.`,
		Example: `  plyard ui
  plyard ui --port 8088`,
		Args: takes(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	port := cmd.Flags().Uint16("port", 0, "listen on this `PORT` (default: any that is free)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		return connected(cmd, func(s session) error {
			listener, err := net.Listen("tcp", fmt.Sprint(ui.Host, ":", *port))
			if err != nil {
				return fmt.Errorf("%w: choose another --port", err)
			}
			defer listener.Close()
			server := ui.New(s.Client)
			if err := s.stdout.Line(server.URL(listener.Addr())); err != nil {
				return err
			}
			s.noticef("open that in a browser; whoever has it acts as %s until you interrupt this", s.Identity().Name)
			return server.Serve(ctx, listener)
		}, liveView()...)
	}
	return cmd
}
