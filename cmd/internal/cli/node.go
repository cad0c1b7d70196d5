package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
	"github.com/plyard/plyard/rpc/wait"
)

func newNodeCommand() *cobra.Command {
	return noun("node", "Inspect, label, drain and remove nodes",
		newNodeListCommand(), newNodeStatusCommand(), newNodeAttrCommand(), newNodeLabelCommand(),
		newNodeDrainCommand(), newNodeUndrainCommand(), newNodeRemoveCommand(), newNodeRevokeCommand())
}

func newNodeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the nodes by name",
		Long: `The GRANTED columns show what a node's containers hold, out of its capacity. The
USED columns show what they were last measured to use.`,
		Example: `  plyard node list
  plyard node list --where 'AND(arch=amd64:NOTIN,NODE,all/zk)' --label gpu`,
	}
	where := cmd.Flags().String("where", "", "list only those that meet this `CONSTRAINT`")
	label := cmd.Flags().String("label", "", `list only those with this `+"`LABEL`"+`; "" is none`)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		_, err := constraint.Parse(*where)
		return err
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		nodes, err := s.FindNodes(ctx, *where)
		if err != nil {
			return nil, err
		}
		if cmd.Flags().Changed("label") {
			nodes = slices.DeleteFunc(nodes, func(n *plyardv1.Node) bool { return n.GetLabel() != *label })
		}
		return nodeListView{viewsOf(nodes, viewNode)}, nil
	})
}

func newNodeStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status NAME",
		Short:   "Show a node's health, granted and measured use, and containers",
		Example: "  plyard node status node-1",
	}
	return reportOn(cmd, nodeArgument, func(ctx context.Context, s session, name ids.Node) (result, error) {
		node, err := s.Node(ctx, name)
		if err != nil {
			return nil, err
		}
		containers, err := s.ContainersOn(ctx, name)
		if err != nil {
			return nil, err
		}
		return nodeStatusView{viewNode(node), viewsOf(containers, viewContainer)}, nil
	})
}

func newNodeDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NAME",
		Short: "Place nothing more on a node, and empty it by a deadline",
		Long: `The node is DECOMMISSIONING while its containers run on, and then DECOMMISSIONED.
Containers that are left at the deadline are stopped, which costs their tasks no
retry. The deadline survives a failover.`,
		Example: "  plyard node drain node-1 --timeout 10m --wait",
	}
	timeout := cmd.Flags().Duration("timeout", time.Hour, "let its containers run on for this `DURATION`; 0 stops them now")
	wait := cmd.Flags().Bool("wait", false, "return only once the node is drained")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if err := validate.Duration(durationpb.New(*timeout)); err != nil {
			return fmt.Errorf("--timeout: %w", err)
		}
		return nil
	}
	return reportOn(cmd, nodeArgument, func(ctx context.Context, s session, name ids.Node) (result, error) {
		node, err := s.Drain(ctx, name, *timeout)
		if err == nil && *wait {
			node, err = awaitDrained(ctx, s, node)
		}
		if err != nil {
			return nil, err
		}
		return viewNode(node), nil
	})
}

func awaitDrained(ctx context.Context, s session, node *plyardv1.Node) (*plyardv1.Node, error) {
	name := ids.Node(node.GetInfo().GetName())
	for node.GetState() == plyardv1.NodeState_NODE_STATE_DECOMMISSIONING {
		err := wait.Sleep(ctx, pollEvery)
		if err == nil {
			node, err = s.Node(ctx, name)
		}
		if err != nil {
			return nil, err
		}
	}
	if node.GetState() != plyardv1.NodeState_NODE_STATE_DECOMMISSIONED {
		return nil, fmt.Errorf("%s is %s, and did not finish draining", name, viewNode(node).State)
	}
	return node, nil
}

func newNodeUndrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "undrain NAME",
		Short:   "Let a draining or drained node take work again",
		Example: "  plyard node undrain node-1",
	}
	return reportOn(cmd, nodeArgument, func(ctx context.Context, s session, name ids.Node) (result, error) {
		node, err := s.Undrain(ctx, name)
		if err != nil {
			return nil, err
		}
		return viewNode(node), nil
	})
}

func newNodeRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Short:   "Forget a node whose NodeManager has stopped",
		Long:    "Its containers end as lost, at once instead of after the node timeout.",
		Example: "  plyard node remove node-1",
	}
	return reportOn(cmd, nodeArgument, func(ctx context.Context, s session, name ids.Node) (result, error) {
		if err := s.RemoveNode(ctx, name); err != nil {
			return nil, err
		}
		return doneView{string(name), "removed"}, nil
	})
}

func newNodeRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Shut out a node whose machine can no longer be trusted",
		Long: `Its stream ends and its certificates are refused. It is lost after the node timeout,
or at once with "plyard node remove". Join tokens for nodes end with it.`,
		Example: "  plyard node revoke node-1",
	}
	options := addRevokeFlags(cmd)
	return reportOn(cmd, nodeArgument, func(ctx context.Context, s session, name ids.Node) (result, error) {
		if err := s.RevokeNode(ctx, name, *options); err != nil {
			return nil, err
		}
		return doneView{string(name), "revoked"}, nil
	})
}
