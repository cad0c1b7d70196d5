package cli

import (
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/bench"
	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/limits"
)

func newBenchChurnCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "churn",
		Short: "Follow the replicas' memory and disk while containers come and go",
		Long: `Starts three replicas in a temporary folder, with the default settings, and plays
their nodes and masters over the real protocol. Containers are granted, started and
ended as fast as the replicas can commit that, in applications that come and go too.

For each tenth of the run it prints the rate, and the most memory and disk that any
replica took. Both should level off once the first applications are pruned, which is
a minute after their end at the soonest.`,
		Example: `  plyard bench churn
  plyard bench churn --containers 100000 -o json`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out, o := addFormatFlag(cmd), bench.ChurnOptions{Nodes: 100, Containers: 1_000_000, PerApp: 100}
	cmd.Flags().Var(between(&o.Nodes, 1, limits.Nodes), "nodes", "simulate this many nodes")
	cmd.Flags().Var(number(&o.Containers, 1), "containers", "run this many containers in all")
	cmd.Flags().Var(between(&o.PerApp, 1, limits.Tasks), "per-app", "give each application this many of them")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if step := bench.ChurnParts * o.PerApp; o.Containers%step != 0 {
			return usage(fmt.Errorf("--containers must be a multiple of %d, which is %d times --per-app, and it is %d", step, bench.ChurnParts, o.Containers))
		}
		if o.Binary, err = os.Executable(); err != nil {
			return err
		}
		o.OnPart = func(done int) { notify(cmd, fmt.Sprintf("part %d of %d is done", done, bench.ChurnParts)) }
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		parts, err := bench.Churn(ctx, o)
		if err != nil {
			return err
		}
		return out.print(cmd, viewChurn(parts))
	}
	return cmd
}

type churnView struct {
	Parts           []churnPartView `json:"parts"`
	MedianPerSecond float64         `json:"medianPerSecond"`
	WorstPerSecond  float64         `json:"worstPerSecond"`
	// A growth is the peak of the last three parts, as a multiple of that of the three before them.
	MemoryGrowth float64 `json:"memoryGrowth"`
	DiskGrowth   float64 `json:"diskGrowth"`
}

type churnPartView struct {
	Ended         int     `json:"ended"`
	PerSecond     float64 `json:"perSecond"`
	PeakMemoryMib int64   `json:"peakMemoryMib"`
	PeakDiskMib   int64   `json:"peakDiskMib"`
}

func viewChurn(parts []bench.ChurnPart) (view churnView) {
	var took bench.Sample
	each := parts[0].Ended
	for _, p := range parts {
		took = append(took, p.Took)
		view.Parts = append(view.Parts, churnPartView{p.Ended, perSecond(each, p.Took), wholeMiB(p.MemoryBytes), wholeMiB(p.DiskBytes)})
	}
	view.MedianPerSecond, view.WorstPerSecond = perSecond(each, took.Median()), perSecond(each, took.Worst())
	growth := func(of func(bench.ChurnPart) int64) float64 {
		last := parts[len(parts)-6:]
		return float64(max(of(last[3]), of(last[4]), of(last[5]))) / float64(max(of(last[0]), of(last[1]), of(last[2]), 1))
	}
	view.MemoryGrowth = growth(func(p bench.ChurnPart) int64 { return p.MemoryBytes })
	view.DiskGrowth = growth(func(p bench.ChurnPart) int64 { return p.DiskBytes })
	return view
}

func (v churnView) text(page *render.Page) {
	page.Row("CONTAINERS", "RATE", "MEMORY", "DISK")
	for _, p := range v.Parts {
		page.Row(strconv.Itoa(p.Ended), fmt.Sprintf("%.0f/s", p.PerSecond), fmt.Sprintf("%d MiB", p.PeakMemoryMib), fmt.Sprintf("%d MiB", p.PeakDiskMib))
	}
	page.Line("")
	page.Field("Rate", fmt.Sprintf("median %.0f/s, worst %.0f/s, of %d parts", v.MedianPerSecond, v.WorstPerSecond, len(v.Parts)))
	page.Field("Growth", fmt.Sprintf("memory %.2f, disk %.2f: the peak of the last three parts against that of the three before", v.MemoryGrowth, v.DiskGrowth))
}
