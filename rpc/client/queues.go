package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// Queues returns the policy in force and the tree of queues, depth first.
func (c *Client) Queues(ctx context.Context) (policy plyardv1.Policy, queues []*plyardv1.QueueReport, err error) {
	page := func(reply *plyardv1.ListQueuesResponse) []*plyardv1.QueueReport {
		policy = reply.GetPolicy()
		return reply.GetQueues()
	}
	queues, err = collect(ctx, c, page, func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.ClientService_ListQueuesClient, error) {
		return plyardv1.NewClientServiceClient(cc).ListQueues(ctx, &plyardv1.ListQueuesRequest{})
	})
	return policy, queues, err
}

// QueueConfig returns the configuration that was last applied.
func (c *Client) QueueConfig(ctx context.Context) (*plyardv1.QueueConfig, error) {
	parts, err := collect(ctx, c,
		func(reply *plyardv1.GetQueueConfigResponse) []*plyardv1.QueueConfig {
			return []*plyardv1.QueueConfig{reply.GetPart()}
		},
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.ClientService_GetQueueConfigClient, error) {
			return plyardv1.NewClientServiceClient(cc).GetQueueConfig(ctx, &plyardv1.GetQueueConfigRequest{})
		})
	if err != nil {
		return nil, err
	}
	config := &plyardv1.QueueConfig{}
	for _, part := range parts {
		proto.Merge(config, part)
	}
	return config, nil
}

// ApplyQueues replaces the queues and the scheduler's settings in one step. It returns the removed
// queues that are still in use, which go when they are empty.
func (c *Client) ApplyQueues(ctx context.Context, config *plyardv1.QueueConfig) (draining []string, err error) {
	return c.sendQueues(ctx, &plyardv1.ApplyQueuesRequest{RequestId: newRequestID()}, config)
}

// TryQueues answers as [Client.ApplyQueues] would, and changes nothing.
func (c *Client) TryQueues(ctx context.Context, config *plyardv1.QueueConfig) (draining []string, err error) {
	return c.sendQueues(ctx, &plyardv1.ApplyQueuesRequest{DryRun: true}, config)
}

func (c *Client) sendQueues(ctx context.Context, header *plyardv1.ApplyQueuesRequest, config *plyardv1.QueueConfig) ([]string, error) {
	var reply *plyardv1.ApplyQueuesResponse
	err := c.conn.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		stream, err := plyardv1.NewAdminServiceClient(cc).ApplyQueues(ctx)
		if err != nil {
			return err
		}
		err = stream.Send(header)
		for _, part := range config.Parts() {
			if err == nil {
				err = stream.Send(&plyardv1.ApplyQueuesRequest{Part: part})
			}
		}
		// io.EOF means that the leader has answered early.
		if err == nil || errors.Is(err, io.EOF) {
			reply, err = stream.CloseAndRecv()
		}
		return err
	})
	return reply.GetDraining(), plain(err)
}

// Move moves a live application to another queue, and returns it. Nothing of it restarts.
func (c *Client) Move(ctx context.Context, id ids.App, queue string) (*plyardv1.Application, error) {
	if err := validate.Name("the queue", queue); err != nil {
		return nil, invalid(err)
	}
	reply, err := c.apps.MoveApplication(ctx, &plyardv1.MoveApplicationRequest{RequestId: newRequestID(), ApplicationId: string(id), Queue: queue})
	return reply.GetApplication(), plain(err)
}

// SetPriority changes a live application's priority, and returns it with the one that it got.
func (c *Client) SetPriority(ctx context.Context, id ids.App, priority int32) (*plyardv1.Application, error) {
	reply, err := c.apps.SetApplicationPriority(ctx,
		&plyardv1.SetApplicationPriorityRequest{RequestId: newRequestID(), ApplicationId: string(id), Priority: priority})
	return reply.GetApplication(), plain(err)
}
