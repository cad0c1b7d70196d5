package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/plyard/plyard/chaos/bench/probe"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/cmd/internal/apps/dag"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/worker"
	"github.com/plyard/plyard/cmd/internal/apps/shell"
	"github.com/plyard/plyard/nm/hadoop/fetcher"
	"github.com/plyard/plyard/nm/hadoop/launcher"
)

// runHidden runs the commands that only the program itself gives: "master NAME", "worker NAME", "hadoop-container …",
// "hadoop-fetch", a drill's "witness …", "bench-probe" and "bench-spin". Every task waits for them, so they go without the
// tree of commands. A shim does not come this far: see package nm/reexec.
func runHidden(args []string) (status int, ran bool) {
	switch {
	case len(args) > 0 && args[0] == launcher.Command:
		return launcher.Main(args[1:]), true
	case slices.Equal(args, []string{fetcher.Command}):
		return statusOf(fetcher.Main()), true
	case slices.Equal(args, []string{"master", "shell"}):
		return statusOf(shell.Main(context.Background())), true
	case slices.Equal(args, []string{"master", "mapreduce"}):
		return statusOf(mapreduce.Main(context.Background())), true
	case slices.Equal(args, []string{"master", "dag"}):
		return statusOf(dag.Main(context.Background())), true
	case slices.Equal(args, []string{"worker", "mapreduce"}):
		return statusOf(worker.Main(context.Background())), true
	case len(args) > 0 && args[0] == witness.Command:
		return statusOf(witness.Main(context.Background(), args[1:])), true
	case slices.Equal(args, []string{probe.Command}):
		return statusOf(probe.Main(context.Background())), true
	case slices.Equal(args, []string{probe.SpinCommand}):
		return statusOf(probe.Spin()), true
	default:
		return 0, false
	}
}

func statusOf(err error) int {
	if err != nil {
		fmt.Fprintln(os.Stderr, "plyard:", err)
		return statusFailed
	}
	return 0
}
