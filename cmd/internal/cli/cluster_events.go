package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func newClusterEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events",
		Short: "List elections, lost nodes, and who changed what",
		Long: `This is the cluster's audit log. Each change is written down in the same log entry
that makes it. What people do to an application is in "plyard app events".`,
		Example: `  plyard cluster events --since 2h
  plyard cluster events --since '2026-03-01 08:00' -o json`,
	}
	var since momentFlag
	cmd.Flags().Var(&since, "since", "leave out what is older: a duration ago, a date, or a date and time")
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		events, err := s.Events(ctx, time.Time(since))
		if err != nil {
			return nil, err
		}
		return clusterEventsView{viewsOf(events, viewClusterEvent)}, nil
	})
}

type clusterEventsView struct {
	Events []clusterEventView `json:"events"`
}

type clusterEventView struct {
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
	Kind     string    `json:"kind"`
	Subject  string    `json:"subject,omitempty"`
	By       string    `json:"by,omitempty"`
	Message  string    `json:"message"`
}

func viewClusterEvent(e *plyardv1.ClusterEvent) clusterEventView {
	return clusterEventView{e.GetSequence(), wording.TimeOf(e.GetTime()), e.GetKind(), e.GetSubject(), e.GetBy(), e.GetMessage()}
}

func (v clusterEventsView) text(page *render.Page) {
	page.Row("TIME", "EVENT", "BY", "MESSAGE")
	for _, e := range v.Events {
		page.Row(wording.Time(e.Time), e.Kind, e.By, e.Message)
	}
}
