package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/bench"
)

func newBenchCommand() *cobra.Command {
	cmd := noun("bench", "Measure Plyard on this machine",
		newBenchFailoverCommand(),
		newBenchLatencyCommand(),
		newBenchLaunchCommand(),
		newBenchMemoryCommand(),
		newBenchStressCommand(),
		newBenchScheduleCommand(),
		newBenchScaleCommand(),
		newBenchChurnCommand(),
	)
	cmd.Long = `Each benchmark starts a cluster of its own in a temporary folder, with the default
settings, and touches no other. Where a peer is installed it is started too, and
its trials take turns with ours. Slurm needs root, for a network namespace.`
	return cmd
}

func newBenchFailoverCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:   "failover",
		Short: "Time the recovery from a leader's and a master's death, beside etcd's",
		Long: `Kills the leader, freezes it and, on Linux, cuts it off. For each it times the next
committed grant, and the delay of a "run -- true" that starts at that moment. Both
are compared with the time to the next write of three etcd members with default
timers. It also kills a master, and times the next one's registration.`,
		Example: `  plyard bench failover
  plyard bench failover --trials 50 --replicas 5 -o json`,
	}).trials(30).besideEtcd()
	b.Flags().Var(number(&b.setup.Replicas, 1), "replicas", "run this many replicas: 3 or 5")
	b.check = func() error {
		if n := b.setup.Replicas; n != 3 && n != 5 {
			return fmt.Errorf("a failover needs 3 or 5 replicas, not %d", n)
		}
		return nil
	}
	return b.measures(func(ctx context.Context) (*bench.Report, error) { return bench.Failover(ctx, b.setup) })
}

func newBenchLatencyCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:     "latency",
		Short:   `Time a whole "run -- true", beside Slurm's "srun true"`,
		Example: `  plyard bench latency`,
	}).trials(30).besideSlurm()
	return b.measures(func(ctx context.Context) (*bench.Report, error) { return bench.Latency(ctx, b.setup) })
}

func newBenchLaunchCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:     "launch",
		Short:   "Time a job of many tasks that do nothing, beside a Slurm array",
		Example: `  plyard bench launch --tasks 2000`,
	}).trials(5).besideSlurm()
	tasks := 500
	b.Flags().Var(between(&tasks, 1, bench.MaxTasks), "tasks", "give each job this many tasks")
	return b.measures(func(ctx context.Context) (*bench.Report, error) {
		return bench.Launch(ctx, b.setup, tasks)
	})
}

func newBenchMemoryCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:   "memory",
		Short: "Weigh idle replicas, NodeManagers and shims, beside etcd and Slurm",
		Long: `Reports the largest process of each kind. A process's own memory leaves out the
pages of files, such as the program's, which are shared. Only Linux tells it.`,
		Example: `  plyard bench memory --idle 5m`,
	}).besideEtcd().besideSlurm()
	idle := spanFlag(30 * time.Second)
	b.Flags().Var(&idle, "idle", "leave the cluster alone for this long first")
	return b.measures(func(ctx context.Context) (*bench.Report, error) {
		return bench.Memory(ctx, b.setup, time.Duration(idle))
	})
}

func newBenchStressCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:   "stress",
		Short: "Count false elections and falsely lost nodes on a saturated machine",
		Long: `Keeps four processes spinning for each core, writes and syncs a file on the
cluster's disk without pause, and runs one small job after another. Whatever else
runs on this machine will suffer.`,
		Example: `  plyard bench stress --duration 1m`,
	})
	duration := spanFlag(10 * time.Minute)
	b.Flags().Var(&duration, "duration", "keep the machine busy for this long")
	return b.measures(func(ctx context.Context) (*bench.Report, error) {
		return bench.Stress(ctx, b.setup, time.Duration(duration))
	})
}
