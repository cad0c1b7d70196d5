package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/bench"
	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/limits"
)

// defaultIdle outlasts the node timeout of the largest cluster.
const defaultIdle = 65 * time.Second

// longestIdle stays within the time that a benchmark gives each of its stages.
const longestIdle = 9 * time.Minute

func newBenchScheduleCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:   "schedule",
		Short: "Count the grants that three replicas commit in a second",
		Long: `The nodes and masters are simulated, and speak the real protocol to three real
replicas. A trial lasts from the first ask
until every master has heard of all its grants.

Each of two workloads runs under Capacity and under Fair, in two queues. The large
one is YuniKorn's: two applications, with an ask for each container. The small one
has many applications, with one ask each.`,
		Example: `  plyard bench schedule
  plyard bench schedule --nodes 5000 --trials 9 -o json`,
	}).trials(5)
	o := bench.ScheduleOptions{Nodes: 500, Containers: 10_000, Apps: 1000}
	b.Flags().Var(between(&o.Nodes, 1, limits.Nodes), "nodes", "simulate this many nodes")
	b.Flags().Var(between(&o.Containers, 1, bench.ScheduleQueues*limits.Asks), "containers", "ask for this many containers in each trial")
	b.Flags().Var(number(&o.Apps, 1), "apps", "share them among this many small applications")
	b.check = func() error {
		if o.Containers%o.Apps != 0 || o.Containers%bench.ScheduleQueues != 0 {
			return fmt.Errorf("--containers must be even and a multiple of --apps, which is %d, and it is %d", o.Apps, o.Containers)
		}
		return nil
	}
	return b.measures(func(ctx context.Context) (*bench.Report, error) { return bench.Schedule(ctx, b.setup, o) })
}

func newBenchScaleCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:   "scale",
		Short: "Measure three replicas under a large cluster of simulated nodes and masters",
		Long: `The nodes and masters are simulated, and speak the real protocol to three real
replicas. Real nodes have a connection each, so to size a replica's memory set
--own-connections to the number of nodes.

It times grants at a tenth of the size and at the whole, commits during snapshots,
and the next grant after a leader's SIGKILL, beside an idle etcd's next write. It
also reports nodes that were lost though they ran, elections that no death called
for, and the replicas' memory.

The whole size takes some minutes, two free cores and 8 GiB of memory.`,
		Example: `  plyard bench scale
  plyard bench scale --nodes 1000 --containers 20000 --apps 1000 -o json`,
	}).trials(5).besideEtcd()
	defaults := rm.Defaults()
	o := bench.ScaleOptions{Nodes: 10_000, Containers: 200_000, Apps: 10_000, OwnConnections: 2_000, SnapshotEvery: defaults.SnapshotEvery}
	b.Flags().Var(between(&o.Nodes, 10, limits.Nodes), "nodes", "simulate this many nodes")
	b.Flags().Var(number(&o.OwnConnections, 1), "own-connections", fmt.Sprintf("give this many of them a connection each, and the rest one for %d", fleet.NodesPerSharedConnection))
	b.Flags().Var(number(&o.Containers, 10), "containers", "keep this many containers running")
	b.Flags().Var(between(&o.Apps, 10, limits.LiveApps-2), "apps", "share them among this many applications")
	b.Flags().DurationVar(&o.Idle, "idle", defaultIdle, "leave the whole cluster to itself for this long")
	b.Flags().Var(number(&o.SnapshotEvery, 500), "snapshot-every", "have the replicas take a snapshot after this many log entries")
	b.check = func() error {
		if o.Containers < o.Apps {
			return fmt.Errorf("each of %d applications needs a container, and --containers is %d", o.Apps, o.Containers)
		}
		if o.Idle <= 0 || o.Idle > longestIdle {
			return fmt.Errorf("--idle must be positive and at most %s, and it is %s", longestIdle, o.Idle)
		}
		return nil
	}
	return b.measures(func(ctx context.Context) (*bench.Report, error) { return bench.Scale(ctx, b.setup, o) })
}

func newBenchChurnCommand() *cobra.Command {
	b := newBenchmark(&cobra.Command{
		Use:   "churn",
		Short: "Follow the replicas' memory and disk while containers come and go",
		Long: `The nodes and masters are simulated, and speak the real protocol to three real
replicas. Containers are granted, started and ended as fast as the replicas can
commit that, in applications that come and go too.

For each tenth of the run it prints the most memory and disk that any replica
took. Both should level off once the first applications are pruned, which is
a minute after their end at the soonest.`,
		Example: `  plyard bench churn
  plyard bench churn --containers 100000 -o json`,
	})
	o := bench.ChurnOptions{Nodes: 100, Containers: 1_000_000, PerApp: 100}
	b.Flags().Var(between(&o.Nodes, 1, limits.Nodes), "nodes", "simulate this many nodes")
	b.Flags().Var(number(&o.Containers, 1), "containers", "run this many containers in all")
	b.Flags().Var(between(&o.PerApp, 1, limits.Tasks), "per-app", "give each application this many of them")
	b.check = func() error {
		if step := bench.ChurnParts * o.PerApp; o.Containers%step != 0 {
			return fmt.Errorf("--containers must be a multiple of %d, which is %d times --per-app, and it is %d", step, bench.ChurnParts, o.Containers)
		}
		return nil
	}
	return b.measures(func(ctx context.Context) (*bench.Report, error) { return bench.Churn(ctx, b.setup, o) })
}
