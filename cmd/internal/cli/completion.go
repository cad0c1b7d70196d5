package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// completionTimeout keeps a shell from hanging on a cluster that is away.
const completionTimeout = 3 * time.Second

func newCompletionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a script with which a shell completes commands, flags and ids",
		Example: `  source <(plyard completion bash)
  plyard completion fish > ~/.config/fish/completions/plyard.fish`,
		Args:      takes("the shell's name"),
		ValidArgs: []string{"bash", "zsh", "fish"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			default:
				return usage(fmt.Errorf("unknown shell %.40q: choose bash, zsh or fish", args[0]))
			}
		},
	}
}

// An argument is a kind of thing that a command can be about.
type argument[T ~string] struct {
	name    string
	parse   func(string) (T, error)
	choices choices
}

var (
	appArgument       = argument[ids.App]{"the application's id", ids.ParseApp, appChoices(true)}
	liveAppArgument   = argument[ids.App]{"the application's id", ids.ParseApp, appChoices(false)}
	containerArgument = argument[ids.Container]{"the container's id", ids.ParseContainer, containerChoices}
	nodeArgument      = argument[ids.Node]{"the node's name", ids.ParseName[ids.Node], nodeChoices}
	replicaArgument   = argument[ids.Replica]{"the replica's name", ids.ParseName[ids.Replica], replicaChoices}
	userArgument      = argument[ids.User]{"the person's name", ids.ParseName[ids.User], userChoices}
)

// choices lists what a shell may offer for a word that begins with typed. A cluster that does not
// answer has nothing to offer: a shell has no place for an error.
type choices func(ctx context.Context, c *client.Client, typed string) []cobra.Completion

func (list choices) complete(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	c, err := client.Open(cmd.Flag(configFlag).Value.String())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	offers := slices.DeleteFunc(list(ctx, c, typed), func(offer string) bool { return !strings.HasPrefix(offer, typed) })
	if len(offers) > 0 && strings.HasSuffix(offers[0], "_") {
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

// completeFirst completes a command's first argument, and no other.
func completeFirst(list choices) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return list.complete(cmd, args, typed)
	}
}

func appChoices(all bool) choices {
	return func(ctx context.Context, c *client.Client, _ string) []cobra.Completion {
		apps, _ := c.Apps(ctx, all)
		return viewsOf(apps, func(a *plyardv1.Application) string {
			return cobra.CompletionWithDesc(a.GetId(), render.Escape(a.GetName()))
		})
	}
}

// containerChoices goes in two steps, so that it never lists the containers of a whole cluster: up
// to the application's number, and then that application's containers.
func containerChoices(ctx context.Context, c *client.Client, typed string) []cobra.Completion {
	if parts := strings.Split(typed, "_"); len(parts) > 3 {
		containers, _ := c.Containers(ctx, ids.App("application_"+parts[1]+"_"+parts[2]), false)
		return viewsOf(containers, (*plyardv1.Container).GetId)
	}
	apps, _ := c.Apps(ctx, false)
	return viewsOf(apps, func(a *plyardv1.Application) string {
		return "container" + strings.TrimPrefix(a.GetId(), "application") + "_"
	})
}

func nodeChoices(ctx context.Context, c *client.Client, _ string) []cobra.Completion {
	nodes, _ := c.Nodes(ctx)
	return viewsOf(nodes, func(n *plyardv1.Node) string { return n.GetInfo().GetName() })
}

func replicaChoices(ctx context.Context, c *client.Client, _ string) []cobra.Completion {
	status, err := c.Status(ctx)
	if err != nil {
		return nil
	}
	return viewsOf(status.Replicas, func(r client.ReplicaStatus) string { return string(r.Name) })
}

func userChoices(ctx context.Context, c *client.Client, _ string) []cobra.Completion {
	people, _ := listPeople(ctx, c)
	return viewsOf(people, (*plyardv1.Identity).GetName)
}

func leafChoices(ctx context.Context, c *client.Client, _ string) []cobra.Completion {
	_, queues, _ := c.Queues(ctx)
	return viewsOf(slices.DeleteFunc(queues, (*plyardv1.QueueReport).GetParent), (*plyardv1.QueueReport).GetPath)
}
