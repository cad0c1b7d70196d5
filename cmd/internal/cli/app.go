package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func newAppCommand() *cobra.Command {
	return noun("app", "Inspect, wait for, move and kill applications",
		newAppListCommand(), newAppStatusCommand(), newAppWaitCommand(), newAppKillCommand(), newAppMoveCommand(), newAppPriorityCommand(),
		newAppExplainCommand(), newAppEventsCommand(), newAppFetchCommand())
}

func newAppStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status ID",
		Short: "Show an application and each of its attempts",
		Long: `An attempt is one run of the application's master. For each, this shows where it
ran, when and why it ended, and whether a failure counted towards the limit on
attempts. Faults of the platform, such as a lost node, do not count.

An application that has ended also shows the memory and vcores that its containers
held, times how long they held them, and the highest peak of memory in any one.`,
		Example: "  plyard app status application_1700000000_0001",
	}
	return reportOn(cmd, appArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		app, err := s.App(ctx, id)
		if err != nil {
			return nil, err
		}
		return viewApp(app), nil
	})
}

func newAppWaitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wait ID",
		Short: "Wait for an application to end",
		Long: `The exit status is 0 if the application succeeded, and 1 otherwise. The wait
outlasts failovers and outages. Ctrl-C leaves the application running.`,
		Example: `  id=$(plyard run --detach -- sleep 60)
  plyard app wait "$id"`,
	}
	return reportOn(cmd, liveAppArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		app, err := s.Wait(ctx, id)
		if err != nil {
			return nil, err
		}
		return outcomeView{viewApp(app)}, whyUnsuccessful(app)
	})
}

// whyUnsuccessful returns nil for an ended application that succeeded.
func whyUnsuccessful(app *plyardv1.Application) error {
	why := cmp.Or(strings.TrimSpace(app.GetDiagnostics()), "no reason was given")
	switch app.GetFinalStatus() {
	case plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED:
		return nil
	case plyardv1.FinalStatus_FINAL_STATUS_KILLED:
		if strings.HasPrefix(why, "killed by ") {
			return fmt.Errorf("%s was %s", app.GetId(), why)
		}
		return fmt.Errorf("%s was killed: %s", app.GetId(), why)
	default:
		return fmt.Errorf("%s failed: %s", app.GetId(), why)
	}
}

func newAppKillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kill ID",
		Short: "End an application and stop its containers",
		Long: `The command returns once the kill is committed; the containers stop soon after.
Killing an application that has ended changes nothing, and is no error.`,
		Example: `  plyard app kill application_1700000000_0001 --reason "wrong input"`,
	}
	reason := cmd.Flags().String("reason", "", "add `TEXT` to the application's diagnostics")
	return reportOn(cmd, liveAppArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		app, err := s.Kill(ctx, id, *reason)
		if err != nil {
			return nil, err
		}
		if app.GetState() != plyardv1.ApplicationState_APPLICATION_STATE_KILLED {
			s.noticef("%s had already ended", id)
		}
		return outcomeView{viewApp(app)}, nil
	})
}

func newAppExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain ID",
		Short:   "Say what an application waits for, and why",
		Example: "  plyard app explain application_1700000000_0001",
	}
	return reportOn(cmd, liveAppArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		explanation, err := s.Explain(ctx, id)
		if err != nil {
			return nil, err
		}
		return explanationView{id, explanation.GetSummary(), viewsOf(explanation.GetWaits(), viewWait)}, nil
	})
}

func newAppEventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "events ID",
		Short:   "Tell what has happened to an application, oldest first",
		Example: "  plyard app events application_1700000000_0001",
	}
	return reportOn(cmd, appArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		entries, err := s.History(ctx, id)
		if err != nil {
			return nil, err
		}
		return historyView{id, viewsOf(entries, viewEvent)}, nil
	})
}

func newAppFetchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fetch ID",
		Short: "Download the files that an application's tasks left",
		Long: `Each ended task's outputs go to a folder of its own, DIR/task-N. Fetching again is
harmless, and a folder that holds other files is never replaced. The result of
"plyard mapreduce --upload" goes to DIR itself, which must be new or empty.`,
		Example: "  plyard app fetch application_1700000000_0001 --output-dir results",
	}
	var dir string
	addOutputDirFlag(cmd, &dir)
	return reportOn(cmd, appArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		app, err := s.App(ctx, id)
		if err != nil {
			return nil, err
		}
		if kept, err := keepsParts(ctx, s, app); err != nil {
			return nil, err
		} else if kept {
			return fetchResult(ctx, s, app, dir)
		}
		fetched, err := fetchOutputs(ctx, s, id, dir)
		switch {
		case err != nil && len(fetched.Outputs) == 0:
			return nil, err
		case !app.GetState().Ended():
			s.noticef("%s has not ended, so more outputs may follow", id)
		case len(fetched.Outputs) == 0:
			s.noticef("%s left no outputs", id)
		}
		return fetched, err
	})
}
