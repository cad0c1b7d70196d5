package cli

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/bench"
	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/limits"
)

// longestHold stays within the time that a benchmark gives each of its stages.
const longestHold = 9 * time.Minute

func newBenchScaleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scale",
		Short: "Measure three replicas under a large cluster of simulated nodes and masters",
		Long: `Starts three replicas in a temporary folder, with the default settings, and plays
their nodes and masters over the real protocol. Each node has a certificate and a
connection of its own.

It times grants at a tenth of the size and at the whole, commits during snapshots,
and the next grant after a leader's SIGKILL. It also reports nodes that were lost
though they ran, elections that no death called for, and each replica's memory.

The whole size takes some minutes, two free cores and 6 GiB of memory.`,
		Example: `  plyard bench scale
  plyard bench scale --nodes 1000 --containers 20000 --apps 1000 -o json`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	defaults := rm.Defaults()
	out, o := addFormatFlag(cmd), bench.ScaleOptions{Nodes: 10_000, Containers: 200_000, Apps: 10_000, Trials: 3, SnapshotEvery: defaults.SnapshotEvery}
	cmd.Flags().Var(between(&o.Nodes, 10, limits.Nodes), "nodes", "simulate this many nodes")
	cmd.Flags().Var(number(&o.Containers, 10), "containers", "keep this many containers running")
	cmd.Flags().Var(between(&o.Apps, 10, limits.LiveApps-2), "apps", "share them among this many applications")
	cmd.Flags().Var(number(&o.Trials, 1), "trials", "take each timing this many times")
	cmd.Flags().DurationVar(&o.Hold, "hold", defaults.NodeTimeout+5*time.Second, "leave the whole cluster to itself for this long")
	cmd.Flags().Var(number(&o.SnapshotEvery, 500), "snapshot-every", "have the replicas take a snapshot after this many log entries")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Containers < o.Apps {
			return usage(fmt.Errorf("each of %d applications needs a container, and --containers is %d", o.Apps, o.Containers))
		}
		if o.Hold <= 0 || o.Hold > longestHold {
			return usage(fmt.Errorf("--hold must be positive and at most %s, and it is %s", longestHold, o.Hold))
		}
		if o.Binary, err = os.Executable(); err != nil {
			return err
		}
		o.OnStage = func(what string) { notify(cmd, what) }
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		results, err := bench.Scale(ctx, o)
		if err != nil {
			return err
		}
		return out.print(cmd, viewScale(results))
	}
	return cmd
}

type scaleView struct {
	Nodes          int `json:"nodes"`
	Containers     int `json:"containers"`
	Apps           int `json:"apps"`
	LostNodes      int `json:"lostNodes"`
	FalseElections int `json:"falseElections"`

	Replicas        []peakView `json:"replicas"`
	LeaderIdleCores float64    `json:"leaderIdleCores"`

	Results []timingView `json:"results"`
	// GrantRatio is of the medians, at the whole size and at a tenth.
	GrantRatio      float64 `json:"grantRatio"`
	CalmCommitP99Ms float64 `json:"calmCommitP99Ms"`
	// SnapshotRatio is the worst commit of any snapshot, as a multiple of the calm 99th percentile.
	SnapshotRatio float64 `json:"snapshotRatio"`
}

type peakView struct {
	Name          string `json:"name"`
	PeakMemoryMib int64  `json:"peakMemoryMib"`
	PeakDiskMib   int64  `json:"peakDiskMib"`
}

// wholeMiB rounds up.
func wholeMiB(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }

func viewScale(r *bench.ScaleResults) scaleView {
	calm := r.CalmCommit.Percentile(99)
	view := scaleView{
		Nodes: r.Nodes, Containers: r.Containers, Apps: r.Apps, LostNodes: r.LostNodes, FalseElections: r.Elections, LeaderIdleCores: r.IdleCores,
		GrantRatio: float64(r.Grant.Median()) / float64(r.GrantAtTenth.Median()), CalmCommitP99Ms: milliseconds(calm),
		SnapshotRatio: float64(r.SnapshotCommit.Worst()) / float64(calm),
	}
	for _, name := range slices.Sorted(maps.Keys(r.Peaks)) {
		view.Replicas = append(view.Replicas, peakView{name, wholeMiB(r.Peaks[name].MemoryBytes), wholeMiB(r.Peaks[name].DiskBytes)})
	}
	add := func(name, what string, sample bench.Sample) {
		view.Results = append(view.Results, timingView{Name: name, what: what, Trials: len(sample), MedianMs: milliseconds(sample.Median()), WorstMs: milliseconds(sample.Worst())})
	}
	add("grantAtTenth", "One grant of a burst, at a tenth of the size", r.GrantAtTenth)
	add("grant", "One grant of a burst", r.Grant)
	add("calmCommit", "A commit", r.CalmCommit)
	add("snapshotCommit", "The slowest commit during a snapshot", r.SnapshotCommit)
	add("leaderKill", "Leader killed, to the next grant", r.Failover)
	add("nodesBack", "Leader killed, until every node follows the next", r.Regroup)
	return view
}

func (v scaleView) text(page *render.Page) {
	page.Field("Size", fmt.Sprintf("%d nodes, %d containers, %d applications", v.Nodes, v.Containers, v.Apps))
	page.Field("Falsely lost nodes", strconv.Itoa(v.LostNodes))
	page.Field("False elections", strconv.Itoa(v.FalseElections))
	for _, r := range v.Replicas {
		page.Field("Peak of "+r.Name, fmt.Sprintf("%d MiB of memory, %d MiB of disk", r.PeakMemoryMib, r.PeakDiskMib))
	}
	page.Field("Heartbeats take", fmt.Sprintf("%.2f cores of the leader", v.LeaderIdleCores))
	page.Field("A grant costs", fmt.Sprintf("%.2f times what it does at a tenth of the size", v.GrantRatio))
	page.Field("A snapshot costs", fmt.Sprintf("a commit at worst %.2f times the calm 99th percentile of %.1f ms", v.SnapshotRatio, v.CalmCommitP99Ms))
	page.Line("")
	page.Row("TIMING", "TRIALS", "MEDIAN", "WORST")
	for _, t := range v.Results {
		page.Row(t.what, strconv.Itoa(t.Trials), fmt.Sprintf("%.3f ms", t.MedianMs), fmt.Sprintf("%.3f ms", t.WorstMs))
	}
}
