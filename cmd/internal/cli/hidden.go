package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/plyard/plyard/cmd/internal/apps/shell"
	"github.com/plyard/plyard/nm"
)

// runHidden runs the commands that only a NodeManager gives: "shim …" and "master NAME". Every task
// waits for them, so they go without the tree of commands.
func runHidden(args []string) (status int, ran bool) {
	switch {
	case len(args) > 0 && args[0] == "shim":
		return nm.ShimMain(args[1:]), true
	case slices.Equal(args, []string{"master", "shell"}):
		if err := shell.Main(context.Background()); err != nil {
			fmt.Fprintln(os.Stderr, "plyard:", err)
			return statusFailed, true
		}
		return 0, true
	default:
		return 0, false
	}
}
