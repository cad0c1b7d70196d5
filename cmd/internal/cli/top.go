package cli

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/cmd/internal/top"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/client"
)

// The size of an overview that is printed once.
const (
	printedColumns = 200
	printedRows    = 100
)

// liveView is for commands that say on their own screen when there is no leader, and say it soon.
func liveView() []client.Option {
	return []client.Option{client.WithGiveUpAfter(overview.Patience), client.WithOnSearch(nil), client.WithOnPutOff(nil)}
}

func newTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "top",
		Annotations: map[string]string{needsNoLeader: "true"},
		Short:       "Watch the cluster in the terminal",
		Long: `Shows the replicas, the capacity and its use, the newest live applications and, to
an admin, the latest events. It carries on through failovers and outages until
you press q.

If the output is not a terminal, or with -o json, it prints the overview once,
and returns 1 if no leader answered.`,
		Example: `  plyard top
  plyard top -o json`,
		Args: takes(), ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := addFormatFlag(cmd)
	interval := cmd.Flags().Duration("interval", time.Second, "wait this long between updates")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *interval < 100*time.Millisecond {
			return usage(errors.New("--interval must be at least 100ms"))
		}
		return connected(cmd, func(s session) error {
			source := &overview.Source{Client: s.Client}
			if *out == formatText && s.stdout.IsTerminal() && os.Getenv("TERM") != "dumb" {
				return top.Run(cmd.Context(), source, *interval)
			}
			snapshot, err := top.Take(cmd.Context(), source, printedRows)
			if err != nil {
				return err
			}
			return errors.Join(out.print(cmd, viewOverview(snapshot)), snapshot.Err)
		}, liveView()...)
	}
	return cmd
}

type overviewView struct {
	Cluster clusterView `json:"cluster"`
	*figuresView

	snapshot *overview.Snapshot
}

// A figuresView is what only a leader can tell.
type figuresView struct {
	Capacity          sizeView           `json:"capacity"`
	Allocated         sizeView           `json:"allocated"`
	Demand            sizeView           `json:"demand"`
	Usage             usageView          `json:"usage"`
	LiveContainers    uint64             `json:"liveContainers"`
	PendingContainers uint64             `json:"pendingContainers"`
	NodeCounts        map[string]uint64  `json:"nodeCounts"`
	AppCounts         map[string]uint64  `json:"appCounts"`
	Apps              []appView          `json:"apps"`
	Events            []clusterEventView `json:"events"`
}

func viewOverview(s *overview.Snapshot) overviewView {
	view := overviewView{Cluster: viewCluster(s.Cluster), snapshot: s}
	if now := s.Use.GetNow(); s.Err == nil {
		view.figuresView = &figuresView{
			viewSize(now.GetCapacity()), viewSize(now.GetAllocated()), viewSize(s.Use.GetPending()), viewUsage(now.GetUsage()),
			now.GetLiveContainers(), s.Use.GetPendingContainers(), viewCounts(s.NodeCounts()), viewCounts(s.AppCounts()),
			viewsOf(s.Apps.GetApplications(), viewApp), viewsOf(s.Events, viewClusterEvent),
		}
	}
	return view
}

func viewCounts(counts []overview.Count) map[string]uint64 {
	byName := map[string]uint64{}
	for _, c := range counts {
		byName[wording.Name(c.State)] = c.N
	}
	return byName
}

func (v overviewView) text(page *render.Page) {
	for _, line := range top.Draw(v.snapshot, printedColumns, printedRows) {
		page.Line(line.Text)
	}
}
