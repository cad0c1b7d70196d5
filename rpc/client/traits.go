package client

import (
	"context"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// FindNodes lists the nodes that meet a constraint, by name. Its tags need a namespace other than self.
func (c *Client) FindNodes(ctx context.Context, where string) ([]*plyardv1.Node, error) {
	if _, err := constraint.Parse(where); err != nil {
		return nil, invalid(err)
	}
	return collect(ctx, c, (*plyardv1.ListNodesResponse).GetNodes,
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.ClientService_ListNodesClient, error) {
			return plyardv1.NewClientServiceClient(cc).ListNodes(ctx, &plyardv1.ListNodesRequest{Constraint: where})
		})
}

// AwaitedNodes lists what admins have set for nodes that have not joined, by name.
func (c *Client) AwaitedNodes(ctx context.Context) ([]*plyardv1.AwaitedNode, error) {
	return collect(ctx, c, (*plyardv1.ListAwaitedNodesResponse).GetNodes,
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.ClientService_ListAwaitedNodesClient, error) {
			return plyardv1.NewClientServiceClient(cc).ListAwaitedNodes(ctx, &plyardv1.ListAwaitedNodesRequest{})
		})
}

// Labels lists the node labels by name.
func (c *Client) Labels(ctx context.Context) ([]*plyardv1.NodeLabel, error) {
	reply, err := c.apps.ListLabels(ctx, &plyardv1.ListLabelsRequest{})
	return reply.GetLabels(), plain(err)
}

// ChangeAttributes changes what admins have set on all of some nodes, or on none. It returns those
// that have not joined, which get their attributes when they do.
func (c *Client) ChangeAttributes(ctx context.Context, change *plyardv1.AttributeChange) (absent []string, err error) {
	if err := validate.AttributeChange(change); err != nil {
		return nil, invalid(err)
	}
	reply, err := c.admin.ChangeAttributes(ctx, &plyardv1.ChangeAttributesRequest{RequestId: newRequestID(), Change: change})
	return reply.GetAbsent(), plain(err)
}

// ChangeLabels adds, removes and assigns labels in one step, or not at all. It returns the nodes that
// have not joined, which get their labels when they do.
func (c *Client) ChangeLabels(ctx context.Context, change *plyardv1.LabelChange) (absent []string, err error) {
	if err := validate.LabelChange(change); err != nil {
		return nil, invalid(err)
	}
	reply, err := c.admin.ChangeLabels(ctx, &plyardv1.ChangeLabelsRequest{RequestId: newRequestID(), Change: change})
	return reply.GetAbsent(), plain(err)
}
