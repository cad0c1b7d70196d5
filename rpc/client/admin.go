package client

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// Node reports one node.
func (c *Client) Node(ctx context.Context, name ids.Node) (*plyardv1.Node, error) {
	reply, err := c.apps.GetNode(ctx, &plyardv1.GetNodeRequest{Name: string(name)})
	return reply.GetNode(), plain(err)
}

// Nodes lists the nodes by name.
func (c *Client) Nodes(ctx context.Context) ([]*plyardv1.Node, error) { return c.FindNodes(ctx, "") }

// Drain stops new placements on a node, and stops the containers that still run there after
// timeout: at once, if that is zero. It returns without waiting for them.
func (c *Client) Drain(ctx context.Context, name ids.Node, timeout time.Duration) (*plyardv1.Node, error) {
	request := &plyardv1.DrainNodeRequest{RequestId: newRequestID(), Name: string(name), Timeout: durationpb.New(timeout)}
	if err := validate.Duration(request.GetTimeout()); err != nil {
		return nil, invalid(err)
	}
	reply, err := c.admin.DrainNode(ctx, request)
	return reply.GetNode(), plain(err)
}

// Undrain lets a draining or drained node take work again.
func (c *Client) Undrain(ctx context.Context, name ids.Node) (*plyardv1.Node, error) {
	reply, err := c.admin.UndrainNode(ctx, &plyardv1.UndrainNodeRequest{RequestId: newRequestID(), Name: string(name)})
	return reply.GetNode(), plain(err)
}

// RemoveNode forgets a node whose NodeManager has stopped. Its containers end as lost.
func (c *Client) RemoveNode(ctx context.Context, name ids.Node) error {
	_, err := c.admin.RemoveNode(ctx, &plyardv1.RemoveNodeRequest{RequestId: newRequestID(), Name: string(name)})
	return plain(err)
}

// TransferLeadership has the leader hand over to a replica, or to any if to is empty. If the leader
// changes for another reason meanwhile, nothing more is done: [Client.Status] says who leads.
func (c *Client) TransferLeadership(ctx context.Context, to ids.Replica) error {
	now, err := plyardv1.NewClusterServiceClient(c.conn).FindLeader(ctx, &plyardv1.FindLeaderRequest{})
	if err != nil {
		return plain(err)
	}
	_, err = c.admin.TransferLeadership(ctx, &plyardv1.TransferLeadershipRequest{To: string(to), From: now.GetLeadership()})
	return plain(err)
}

// Check runs the invariants on the live state and compares the running replicas' state hashes.
// What does not hold is in the result, and is no error.
func (c *Client) Check(ctx context.Context) (*plyardv1.CheckClusterResponse, error) {
	reply, err := c.admin.CheckCluster(ctx, &plyardv1.CheckClusterRequest{})
	return reply, plain(err)
}

// RemoveReplica takes a replica out of the cluster and revokes it, which also ends all join tokens
// for replicas. It is refused if the rest would have no quorum.
func (c *Client) RemoveReplica(ctx context.Context, name ids.Replica) error {
	_, err := c.admin.RemoveReplica(ctx, &plyardv1.RemoveReplicaRequest{RequestId: newRequestID(), Name: string(name)})
	return plain(err)
}

// Events lists what has happened to the cluster since a time, oldest first.
func (c *Client) Events(ctx context.Context, since time.Time) ([]*plyardv1.ClusterEvent, error) {
	return c.listEvents(ctx, &plyardv1.ListClusterEventsRequest{Since: timestamppb.New(since)})
}

func (c *Client) listEvents(ctx context.Context, request *plyardv1.ListClusterEventsRequest) ([]*plyardv1.ClusterEvent, error) {
	return collect(ctx, c, (*plyardv1.ListClusterEventsResponse).GetEvents,
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.AdminService_ListClusterEventsClient, error) {
			return plyardv1.NewAdminServiceClient(cc).ListClusterEvents(ctx, request)
		})
}
