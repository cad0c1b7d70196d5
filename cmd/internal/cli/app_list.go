package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/rpc/plyardv1"
)

func newAppListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List applications, oldest first",
		Long: `Applications that have ended are left out, unless --all, --state, --final-status,
--since or --until is given. The last two choose those that were live at any time
between them. Each takes a duration ago, a date, or a date and time.

A job whose tasks failed has the state FINISHED, as in YARN, since its master ran to
the end. --final-status finds it.`,
		Example: `  plyard app list --all
  plyard app list --user analyst --final-status failed,killed --since 12h`,
	}
	var since, until momentFlag
	filter, flags := &plyardv1.ListApplicationsRequest{}, cmd.Flags()
	flags.BoolVarP(&filter.All, "all", "a", false, "include applications that have ended")
	flags.StringVar(&filter.User, "user", "", "list only those that this `USER` submitted")
	flags.StringVar(&filter.Queue, "queue", "", "list only those in or below this `QUEUE`")
	flags.Var(&listFlag{kind: "STATE", separator: ",", add: func(name string) error {
		state := plyardv1.ApplicationState_value["APPLICATION_STATE_"+strings.ToUpper(name)]
		if state == 0 {
			return errors.New("choose among ACCEPTED, RUNNING, FINISHED, FAILED and KILLED")
		}
		filter.States = append(filter.States, plyardv1.ApplicationState(state))
		return nil
	}}, "state", "list only those in one of these states, with commas between them")
	var outcomes []plyardv1.FinalStatus
	flags.Var(&listFlag{kind: "STATUS", separator: ",", add: func(name string) error {
		outcome := plyardv1.FinalStatus_value["FINAL_STATUS_"+strings.ToUpper(name)]
		if outcome == 0 {
			return errors.New("choose among SUCCEEDED, FAILED and KILLED")
		}
		outcomes, filter.All = append(outcomes, plyardv1.FinalStatus(outcome)), true
		return nil
	}}, "final-status", "list only those that ended with one of these, with commas between them")
	tags := flags.StringArray("tag", nil, "list only those with this `TAG`; may be repeated, for all of several")
	flags.Var(&since, "since", "leave out those that ended before this")
	flags.Var(&until, "until", "leave out those that were submitted after this")
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		filter.User, filter.Since, filter.Until = strings.TrimSpace(filter.GetUser()), since.timestamp(), until.timestamp()
		apps, err := s.FindApps(ctx, filter)
		if err != nil {
			return nil, err
		}
		apps = slices.DeleteFunc(apps, func(app *plyardv1.Application) bool {
			return outcomes != nil && !slices.Contains(outcomes, app.GetFinalStatus()) ||
				slices.ContainsFunc(*tags, func(tag string) bool { return !slices.Contains(app.GetTags(), tag) })
		})
		return appListView{viewsOf(apps, viewApp)}, nil
	})
}

// timestamp returns nil for a flag that was not given.
func (m *momentFlag) timestamp() *timestamppb.Timestamp {
	if time.Time(*m).IsZero() {
		return nil
	}
	return timestamppb.New(time.Time(*m))
}
