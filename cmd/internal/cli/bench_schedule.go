package cli

import (
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/bench"
	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/limits"
)

func newBenchScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Count the grants that three replicas commit in a second",
		Long: `Starts three replicas in a temporary folder, with the default settings, and plays
their nodes and masters over the real protocol. A trial lasts from the first ask
until every master has heard of all its grants.

Each of two workloads runs under Capacity and under Fair, in two queues. The large
one is YuniKorn's: two applications, with an ask for each container. The small one
has many applications, with one ask each.`,
		Example: `  plyard bench schedule
  plyard bench schedule --nodes 5000 --trials 9 -o json`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out, o := addFormatFlag(cmd), bench.ScheduleOptions{Nodes: 500, Containers: 10_000, Apps: 1000, Trials: 5}
	cmd.Flags().Var(between(&o.Nodes, 1, limits.Nodes), "nodes", "simulate this many nodes")
	cmd.Flags().Var(between(&o.Containers, 1, bench.ScheduleQueues*limits.Asks), "containers", "ask for this many containers in each trial")
	cmd.Flags().Var(number(&o.Apps, 1), "apps", "share them among this many small applications")
	cmd.Flags().Var(number(&o.Trials, 1), "trials", "run each workload this many times under each policy")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Containers%o.Apps != 0 || o.Containers%bench.ScheduleQueues != 0 {
			return usage(fmt.Errorf("--containers must be even and a multiple of --apps, which is %d, and it is %d", o.Apps, o.Containers))
		}
		if o.Binary, err = os.Executable(); err != nil {
			return err
		}
		o.OnRound = func(done int) { notify(cmd, fmt.Sprintf("round %d of %d is done", done, o.Trials)) }
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		rates, err := bench.Schedule(ctx, o)
		if err != nil {
			return err
		}
		return out.print(cmd, viewRates(rates))
	}
	return cmd
}

func between(field *int, least, most int64) numberFlag[int] {
	return numberFlag[int]{field, "N", least, most}
}

type ratesView struct {
	Results []rateView `json:"results"`
}

type rateView struct {
	Name            string  `json:"name"`
	Policy          string  `json:"policy"`
	Apps            int     `json:"apps"`
	Grants          int     `json:"grants"`
	Trials          int     `json:"trials"`
	MedianPerSecond float64 `json:"medianPerSecond"`
	WorstPerSecond  float64 `json:"worstPerSecond"`
	// LeaderCPUMs is the median of the leader's processor time for one grant.
	LeaderCPUMs float64 `json:"leaderCpuMs"`
}

func perSecond(count int, took time.Duration) float64 {
	return math.Round(float64(count)/took.Seconds()*10) / 10
}

func viewRates(rates []bench.Rate) (view ratesView) {
	for _, r := range rates {
		name := "small"
		if r.Large {
			name = "large"
		}
		view.Results = append(view.Results, rateView{
			Name: name, Policy: strings.TrimPrefix(r.Policy.String(), "POLICY_"), Apps: r.Apps, Grants: r.Grants, Trials: len(r.Took),
			MedianPerSecond: perSecond(r.Grants, r.Took.Median()), WorstPerSecond: perSecond(r.Grants, r.Took.Worst()),
			LeaderCPUMs: milliseconds(r.LeaderCPU.Median() / time.Duration(r.Grants)),
		})
	}
	return view
}

func (v ratesView) text(page *render.Page) {
	page.Row("WORKLOAD", "POLICY", "TRIALS", "MEDIAN", "WORST", "LEADER'S CPU A GRANT")
	for _, r := range v.Results {
		page.Row(fmt.Sprintf("%d grants to %d %s applications", r.Grants, r.Apps, r.Name), r.Policy, strconv.Itoa(r.Trials),
			fmt.Sprintf("%.0f/s", r.MedianPerSecond), fmt.Sprintf("%.0f/s", r.WorstPerSecond), fmt.Sprintf("%.3f ms", r.LeaderCPUMs))
	}
}
