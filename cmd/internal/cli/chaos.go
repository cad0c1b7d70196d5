package cli

import "github.com/spf13/cobra"

func newChaosCommand() *cobra.Command {
	return noun("chaos", "Inject faults, and check that Plyard keeps its promise",
		newChaosListCommand(), newChaosRunCommand(), newChaosWatchCommand(), newChaosSimulateCommand())
}
