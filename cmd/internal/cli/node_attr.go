package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/cli/yarn"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const namingNodes = `NODES are names, host names or IP addresses, with commas between them. All of them
change, or none. One that has not joined yet gets the change when it does.`

func newNodeAttrCommand() *cobra.Command {
	set := changeAttributes(plyardv1.AttributeAction_ATTRIBUTE_ACTION_ADD, &cobra.Command{
		Use:     "set NODES NAME=VALUE...",
		Aliases: []string{"add"},
		Short:   "Set attributes on nodes",
		Example: "  plyard node attr set node-1,node-2 jdk=17 ssd=true",
	})
	remove := changeAttributes(plyardv1.AttributeAction_ATTRIBUTE_ACTION_REMOVE, &cobra.Command{
		Use:     "remove NODES NAME...",
		Short:   "Remove attributes that an admin has set",
		Example: "  plyard node attr remove node-1 ssd",
	})
	replace := changeAttributes(plyardv1.AttributeAction_ATTRIBUTE_ACTION_REPLACE, &cobra.Command{
		Use:     "replace NODES [NAME=VALUE...]",
		Short:   "Replace all that admins have set on nodes",
		Example: "  plyard node attr replace node-1 jdk=21",
	})
	return noun("attr", "See and set nodes' attributes", newNodeAttrListCommand(), set, remove, replace)
}

func changeAttributes(action plyardv1.AttributeAction, cmd *cobra.Command) *cobra.Command {
	change := &plyardv1.AttributeChange{Action: action}
	addKnownFlag(cmd, &change.KnownOnly)
	cmd.Long, cmd.ValidArgsFunction = namingNodes, completeFirst(nodeChoices)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("the nodes are missing")
		}
		attributes, err := yarn.ParseAttributes(strings.Join(args[1:], ","))
		if err != nil {
			return err
		}
		for _, node := range commaSeparated(args[0]) {
			change.Nodes = append(change.Nodes, &plyardv1.NodeAttributes{Node: node, Attributes: attributes})
		}
		return validate.AttributeChange(change)
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		absent, err := s.ChangeAttributes(ctx, change)
		if err != nil {
			return nil, err
		}
		return changedView{viewsOf(change.GetNodes(), (*plyardv1.NodeAttributes).GetNode), list(absent), "attributes"}, nil
	})
}

func addKnownFlag(cmd *cobra.Command, known *bool) {
	cmd.Flags().BoolVar(known, "known-only", false, "change nothing if one of the nodes has not joined")
}

func commaSeparated(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

// A changedView is the nodes of a change, as they were named.
type changedView struct {
	Nodes  []string `json:"nodes"`
	Absent []string `json:"notJoined"`
	what   string
}

func (v changedView) text(page *render.Page) {
	for _, node := range v.Nodes {
		if slices.Contains(v.Absent, node) {
			page.Line(fmt.Sprintf("%s has not joined, and gets the change when it does", node))
		} else {
			page.Line(fmt.Sprintf("changed the %s of %s", v.what, node))
		}
	}
}

func newNodeAttrListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List every node's attributes",
		Long: `Those under rm.yarn.io/ were set by an admin, and those under nm.yarn.io/ are the
node's own. Nodes that have not joined come last.`,
		Example: "  plyard node attr list",
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		nodes, err := s.Nodes(ctx)
		if err != nil {
			return nil, err
		}
		awaited, err := s.AwaitedNodes(ctx)
		if err != nil {
			return nil, err
		}
		view := attributeListView{viewsOf(nodes, func(n *plyardv1.Node) attributesView {
			return attributesView{n.GetInfo().GetName(), true, viewNode(n).Attributes}
		})}
		for _, n := range awaited {
			attributes := map[string]string{}
			for name, value := range n.GetTraits().GetAttributes() {
				attributes[constraint.FromAdmin+"/"+name] = value
			}
			view.Nodes = append(view.Nodes, attributesView{n.GetNode(), false, attributes})
		}
		return view, nil
	})
}

type attributesView struct {
	Name       string            `json:"name"`
	Joined     bool              `json:"joined"`
	Attributes map[string]string `json:"attributes"`
}

type attributeListView struct {
	Nodes []attributesView `json:"nodes"`
}

func (l attributeListView) text(page *render.Page) {
	page.Row("NODE", "JOINED", "ATTRIBUTE", "VALUE")
	for _, n := range l.Nodes {
		for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
			page.Row(n.Name, yesNo(n.Joined), name, n.Attributes[name])
		}
	}
}
