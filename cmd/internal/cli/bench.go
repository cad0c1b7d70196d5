package cli

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/bench"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/cmd/internal/cli/render"
)

func newBenchCommand() *cobra.Command {
	return noun("bench", "Measure Plyard on this machine", newBenchFailoverCommand(),
		newBenchScheduleCommand(), newBenchScaleCommand(), newBenchChurnCommand())
}

func newBenchFailoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "failover",
		Short: "Time the recovery from a leader's and a master's death, beside etcd's",
		Long: `Starts a cluster of its own in a temporary folder, with the default settings. It
times the next committed grant after a leader's SIGKILL and after its SIGSTOP, and
the next master's registration after a master's SIGKILL.

If etcd is installed, three members with default timers run beside it, and each
median is also given as a share of etcd's from a leader's SIGKILL to its next write.`,
		Example: `  plyard bench failover
  plyard bench failover --trials 50 --replicas 5 -o json`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out, o := addFormatFlag(cmd), bench.FailoverOptions{Replicas: local.DefaultReplicas, Trials: 15}
	cmd.Flags().Var(number(&o.Trials, 1), "trials", "inject each fault this many times")
	cmd.Flags().Var(number(&o.Replicas, 1), "replicas", "run this many replicas: 3 or 5")
	peer := cmd.Flags().String("etcd", "etcd", "compare with this `PROGRAM`, or with none if it is empty")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if o.Replicas != 3 && o.Replicas != 5 {
			return usage(fmt.Errorf("a failover needs 3 or 5 replicas, not %d", o.Replicas))
		}
		if o.Etcd, err = exec.LookPath(*peer); err != nil && *peer != "" {
			if cmd.Flags().Changed("etcd") {
				return usage(err)
			}
			notify(cmd, "etcd is not installed, so there is nothing to compare with")
		}
		if o.Binary, err = os.Executable(); err != nil {
			return err
		}
		o.OnRound = func(done int) { notify(cmd, fmt.Sprintf("round %d of %d is done", done, o.Trials)) }
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		times, err := bench.Failover(ctx, o)
		if err != nil {
			return err
		}
		return out.print(cmd, viewFailover(times))
	}
	return cmd
}

type benchView struct {
	Results []timingView `json:"results"`
}

type timingView struct {
	Name     string  `json:"name"`
	Trials   int     `json:"trials"`
	MedianMs float64 `json:"medianMs"`
	WorstMs  float64 `json:"worstMs"`
	// PeerRatio is the median as a share of the peer's.
	PeerRatio float64 `json:"peerRatio,omitempty"`

	what string
}

func viewFailover(times *bench.FailoverTimes) (view benchView) {
	add := func(name, what string, sample bench.Sample) {
		if len(sample) == 0 {
			return
		}
		timing := timingView{Name: name, what: what, Trials: len(sample), MedianMs: milliseconds(sample.Median()), WorstMs: milliseconds(sample.Worst())}
		if len(times.EtcdKilled) > 0 {
			timing.PeerRatio = float64(sample.Median()) / float64(times.EtcdKilled.Median())
		}
		view.Results = append(view.Results, timing)
	}
	add("leaderKill", "Leader killed, to the next grant", times.LeaderKilled)
	add("leaderFreeze", "Leader frozen, to the next grant", times.LeaderFrozen)
	add("masterKill", "Master killed, to the next one's registration", times.MasterKilled)
	add("etcdLeaderKill", "etcd's leader killed, to the next write", times.EtcdKilled)
	return view
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func (b benchView) text(page *render.Page) {
	page.Row("RECOVERY", "TRIALS", "MEDIAN", "WORST", "OF ETCD'S MEDIAN")
	for _, t := range b.Results {
		var ratio string
		if t.PeerRatio > 0 {
			ratio = fmt.Sprintf("%.2f", t.PeerRatio)
		}
		page.Row(t.what, strconv.Itoa(t.Trials), fmt.Sprintf("%.0f ms", t.MedianMs), fmt.Sprintf("%.0f ms", t.WorstMs), ratio)
	}
}
