package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/ids"
)

func newAppMoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "move ID QUEUE",
		Short: "Move an application to another queue",
		Long: `Its containers run on, and count in the new queue from now on. It keeps its
priority and its time limit. Its owner, an admin, or one who administers its queue
may move it to a queue to which they may submit.`,
		Example: "  plyard app move application_1700000000_0001 prod",
	}
	var queue string
	reportOn(cmd, liveAppArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		app, err := s.Move(ctx, id, queue)
		if err != nil {
			return nil, err
		}
		return standingView{viewApp(app)}, nil
	})
	return andValue(cmd, "queue", leafChoices, func(text string) error { queue = text; return nil })
}

func newAppPriorityCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "priority ID N",
		Short: "Change an application's priority",
		Long: `In a queue that is served first come, first served, a higher priority goes first.
One above the cluster's max-priority is lowered to that.`,
		Example: `  plyard app priority application_1700000000_0001 10
  plyard app priority application_1700000000_0001 --priority -5`,
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			if n, notNumber := strconv.Atoi(unknown.GetSpecifiedShortnames()); notNumber == nil {
				return fmt.Errorf("write a negative priority as --priority -%d", n)
			}
		}
		return explainFlagError(cmd, err)
	})
	var priority int64
	reportOn(cmd, liveAppArgument, func(ctx context.Context, s session, id ids.App) (result, error) {
		app, err := s.SetPriority(ctx, id, int32(priority))
		if err != nil {
			return nil, err
		}
		if app.GetPriority() < int32(priority) {
			s.noticef("the cluster's highest priority is %d: see max-priority in \"plyard queue export\"", app.GetPriority())
		}
		return standingView{viewApp(app)}, nil
	})
	return andValue(cmd, "priority", nil, func(text string) (err error) {
		if priority, err = strconv.ParseInt(text, 10, 32); err != nil {
			return errors.New("a priority is a whole number")
		}
		return nil
	})
}

// andValue gives a command of reportOn a second argument. It may also come as a flag, as it does
// for "run", and as a negative number must.
func andValue(cmd *cobra.Command, name string, offer choices, set func(string) error) *cobra.Command {
	flag, first, completeFirst := cmd.Flags().String(name, "", "give the `"+strings.ToUpper(name)+"` as a flag, not as an argument"), cmd.Args, cmd.ValidArgsFunction
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		value := *flag
		if len(args) > 1 && value == "" {
			args, value = slices.Concat(args[:1], args[2:]), args[1]
		}
		if value = strings.TrimSpace(value); value == "" {
			return cmp.Or(first(cmd, args), fmt.Errorf("the %s is missing", name))
		}
		return cmp.Or(first(cmd, args), set(value))
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == 1 && offer != nil {
			return offer.complete(cmd, args, typed)
		}
		return completeFirst(cmd, args, typed)
	}
	return cmd
}

// A standingView is an application, of which people are told only its queue and priority.
type standingView struct{ appView }

func (v standingView) text(page *render.Page) {
	page.Line(fmt.Sprintf("%s is in queue %s, with the priority %d", v.ID, v.Queue, v.Priority))
}
