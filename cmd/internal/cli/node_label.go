package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

func newNodeLabelCommand() *cobra.Command {
	return noun("label", "Divide the nodes into partitions",
		newLabelListCommand(), newLabelAddCommand(), newLabelRemoveCommand(),
		assignLabel(&cobra.Command{
			Use:     "set NODES LABEL",
			Short:   "Give nodes a label, in place of the one that they have",
			Example: "  plyard node label set node-1,node-2 gpu",
		}, "the list of nodes", "the label"),
		assignLabel(&cobra.Command{
			Use:     "clear NODES",
			Short:   "Put nodes back in the default partition",
			Example: "  plyard node label clear node-1",
		}, "the list of nodes"),
	)
}

func newLabelAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "add LABEL...",
		Short:   "Make labels, which nodes can then have",
		Example: "  plyard node label add gpu\n  plyard node label add big-memory --shared",
	}
	shared := cmd.Flags().Bool("shared", false, "lend their idle room to tasks that ask for no label")
	return changeLabels(cmd, func(change *plyardv1.LabelChange, name string) {
		change.Add = append(change.Add, &plyardv1.NodeLabel{Name: name, Shared: *shared})
	})
}

func newLabelRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove LABEL...",
		Short:   "Remove labels, whose nodes join the default partition",
		Long:    "A label that a queue names, or that an application needs, cannot be removed.",
		Example: "  plyard node label remove gpu",
	}
	return changeLabels(cmd, func(change *plyardv1.LabelChange, name string) { change.Remove = append(change.Remove, name) })
}

// changeLabels makes cmd act on the labels that it is given, and list those that there are then.
func changeLabels(cmd *cobra.Command, include func(change *plyardv1.LabelChange, name string)) *cobra.Command {
	change := &plyardv1.LabelChange{}
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.Args = func(_ *cobra.Command, args []string) error {
		names := commaSeparated(strings.Join(args, ","))
		if len(names) == 0 {
			return errors.New("the label is missing")
		}
		for _, name := range names {
			include(change, name)
		}
		return validate.LabelChange(change)
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		if _, err := s.ChangeLabels(ctx, change); err != nil {
			return nil, err
		}
		return listLabels(ctx, s)
	})
}

func assignLabel(cmd *cobra.Command, arguments ...string) *cobra.Command {
	change := &plyardv1.LabelChange{}
	addKnownFlag(cmd, &change.KnownOnly)
	cmd.Long, cmd.ValidArgsFunction = namingNodes, completeFirst(nodeChoices)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if err := takes(arguments...)(cmd, args); err != nil {
			return err
		}
		for _, node := range commaSeparated(args[0]) {
			change.Assign = append(change.Assign, &plyardv1.LabelAssignment{Node: node, Label: strings.TrimSpace(strings.Join(args[1:], ""))})
		}
		return validate.LabelChange(change)
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		absent, err := s.ChangeLabels(ctx, change)
		if err != nil {
			return nil, err
		}
		return changedView{viewsOf(change.GetAssign(), (*plyardv1.LabelAssignment).GetNode), list(absent), "label"}, nil
	})
}

func newLabelListCommand() *cobra.Command {
	return report(&cobra.Command{Use: "list", Short: "List the labels, with their nodes", Example: "  plyard node label list"}, listLabels)
}

func listLabels(ctx context.Context, s session) (result, error) {
	labels, err := s.Labels(ctx)
	if err != nil {
		return nil, err
	}
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	awaited, err := s.AwaitedNodes(ctx)
	if err != nil {
		return nil, err
	}
	joined, absent := map[string][]string{}, map[string][]string{}
	for _, n := range nodes {
		joined[n.GetLabel()] = append(joined[n.GetLabel()], n.GetInfo().GetName())
	}
	for _, n := range awaited {
		absent[n.GetTraits().GetLabel()] = append(absent[n.GetTraits().GetLabel()], n.GetNode())
	}
	return labelListView{viewsOf(labels, func(l *plyardv1.NodeLabel) labelView {
		return labelView{l.GetName(), l.GetShared(), list(joined[l.GetName()]), list(absent[l.GetName()])}
	})}, nil
}

type labelView struct {
	Name   string   `json:"name"`
	Shared bool     `json:"shared"`
	Nodes  []string `json:"nodes"`
	Absent []string `json:"notJoined"`
}

type labelListView struct {
	Labels []labelView `json:"labels"`
}

func (l labelListView) text(page *render.Page) {
	page.Row("LABEL", "SHARED", "NODES", "NOT JOINED")
	for _, label := range l.Labels {
		page.Row(label.Name, yesNo(label.Shared), strings.Join(label.Nodes, ","), strings.Join(label.Absent, ","))
	}
}
