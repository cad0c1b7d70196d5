package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

func newContainerCommand() *cobra.Command {
	return noun("container", "List, signal and resize containers",
		newContainerListCommand(), newContainerSignalCommand(), newContainerResizeCommand())
}

func newContainerListCommand() *cobra.Command {
	var (
		app  ids.App
		node ids.Node
		all  bool
	)
	cmd := &cobra.Command{
		Use:   "list (--app ID | --node NAME)",
		Short: "List an application's or a node's containers, oldest first",
		Long: `SIZE is what a container was granted. CPU USED, in cores, and MEMORY USED are as
last measured; a figure that was not measured shows as "-".`,
		Example: `  plyard container list --app application_1700000000_0001 --all
  plyard container list --node node-1`,
		PreRunE: func(*cobra.Command, []string) error {
			switch {
			case (app == "") == (node == ""):
				return errors.New("give either --app or --node")
			case all && node != "":
				return errors.New("--all goes with --app: a node lists only its live containers")
			default:
				return nil
			}
		},
	}
	cmd.Flags().Func("app", "list the containers of the application `ID`", func(text string) (err error) {
		app, err = appArgument.parse(text)
		return err
	})
	cmd.Flags().Func("node", "list the containers on the node `NAME`", func(text string) (err error) {
		node, err = nodeArgument.parse(text)
		return err
	})
	cmd.Flags().BoolVarP(&all, "all", "a", false, "include the application's containers that have ended")
	completeFlag(cmd, "app", appArgument.choices.complete)
	completeFlag(cmd, "node", nodeArgument.choices.complete)
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		var containers []*plyardv1.Container
		var err error
		if app != "" {
			containers, err = s.Containers(ctx, app, all)
		} else {
			containers, err = s.ContainersOn(ctx, node)
		}
		if err != nil {
			return nil, err
		}
		return containerListView{viewsOf(containers, viewContainer)}, nil
	})
}

type signalView struct {
	ID     ids.Container `json:"id"`
	Signal string        `json:"signal"`
}

func (v signalView) text(page *render.Page) {
	page.Line(fmt.Sprintf("%s was delivered to %s", v.Signal, v.ID))
}

func newContainerSignalCommand() *cobra.Command {
	var order signalView
	cmd := &cobra.Command{
		Use:   "signal ID SIGNAL",
		Short: "Send a signal to a running container's process",
		Long: `SIGNAL is a name such as TERM or SIGTERM. The command returns once the signal is
delivered. A task that dies of it has failed by its own fault.`,
		Example:           "  plyard container signal container_1700000000_0001_01_000002 USR1",
		ValidArgsFunction: completeFirst(containerArgument.choices),
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if err := takes(containerArgument.name, "the signal")(cmd, args); err != nil {
				return err
			}
			if order.ID, err = containerArgument.parse(args[0]); err != nil {
				return err
			}
			signal, err := validate.Signal(args[1])
			order.Signal = unix.SignalName(signal)
			return err
		},
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		if err := s.Signal(ctx, order.ID, order.Signal); err != nil {
			return nil, err
		}
		return order, nil
	})
}

func newContainerResizeCommand() *cobra.Command {
	var memory sizeFlag
	vcores := countFlag{least: 1}
	cmd := &cobra.Command{
		Use:   "resize ID",
		Short: "Change a running container's memory and vcores",
		Long: `What is not given stays as it is. The command returns once the container's limits
have followed.`,
		Example: "  plyard container resize container_1700000000_0001_01_000002 --memory 2g",
		PreRunE: func(*cobra.Command, []string) error {
			if memory == 0 && vcores.n == 0 {
				return errors.New("give --memory, --vcores or both")
			}
			return nil
		},
	}
	cmd.Flags().Var(&memory, "memory", "the container's new memory")
	cmd.Flags().Var(&vcores, "vcores", "the container's new vcores")
	return reportOn(cmd, containerArgument, func(ctx context.Context, s session, id ids.Container) (result, error) {
		container, err := s.Resize(ctx, id, &plyardv1.Resources{MemoryMib: int64(memory), Vcores: int64(vcores.n)})
		if err != nil {
			return nil, err
		}
		return viewContainer(container), nil
	})
}
