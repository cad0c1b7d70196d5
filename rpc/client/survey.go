package client

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// This file has the calls for dashboards, whose answers stay small however large the cluster is.

// SearchApps returns one page of the applications that match, newest first.
func (c *Client) SearchApps(ctx context.Context, search *plyardv1.SearchApplicationsRequest) (*plyardv1.SearchApplicationsResponse, error) {
	reply, err := c.apps.SearchApplications(ctx, search)
	return reply, plain(err)
}

// SearchNodes returns one page of the nodes that match, by name.
func (c *Client) SearchNodes(ctx context.Context, search *plyardv1.SearchNodesRequest) (*plyardv1.SearchNodesResponse, error) {
	reply, err := c.apps.SearchNodes(ctx, search)
	return reply, plain(err)
}

// Use reports the cluster's capacity and use, with the samples that the leader has taken after a time.
func (c *Client) Use(ctx context.Context, after time.Time) (*plyardv1.GetClusterUseResponse, error) {
	reply, err := c.apps.GetClusterUse(ctx, &plyardv1.GetClusterUseRequest{After: timestamppb.New(after)})
	return reply, plain(err)
}

// LastContainers lists an application's n newest containers, live or ended, oldest first. If before
// is set, they are the newest of those that are older than it.
func (c *Client) LastContainers(ctx context.Context, app ids.App, n uint32, before ids.Container) ([]*plyardv1.Container, error) {
	of := &plyardv1.ListContainersRequest_ApplicationId{ApplicationId: string(app)}
	return c.listContainers(ctx, &plyardv1.ListContainersRequest{Of: of, Last: n, Before: string(before)})
}

// LastEvents lists the last n things that have happened to the cluster, oldest first.
func (c *Client) LastEvents(ctx context.Context, n uint32) ([]*plyardv1.ClusterEvent, error) {
	return c.listEvents(ctx, &plyardv1.ListClusterEventsRequest{Last: n})
}

// LogTail returns what a log now holds from an offset on, but no more than its last maxBytes. The
// chunk starts later than asked if bytes were passed over, and earlier if the task has truncated its log.
func (c *Client) LogTail(ctx context.Context, id ids.Container, stream plyardv1.LogStream, offset, maxBytes int64) (*plyardv1.LogChunk, error) {
	var tail *plyardv1.LogChunk
	open := func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.FileService_ReadLogClient, error) {
		tail = &plyardv1.LogChunk{Offset: offset}
		return plyardv1.NewFileServiceClient(cc).ReadLog(ctx, &plyardv1.ReadLogRequest{Cursor: &plyardv1.LogCursor{
			ContainerId: string(id), Stream: stream, Offset: offset, TailBytes: maxBytes,
		}})
	}
	err := receive(ctx, c, open, func(reply *plyardv1.ReadLogResponse) error {
		if chunk := reply.GetChunk(); chunk.GetOffset() == tail.GetOffset()+int64(len(tail.GetData())) {
			tail.Data = append(tail.Data, chunk.GetData()...)
		} else {
			tail = chunk
		}
		// The log may grow while it is read.
		excess := max(int64(len(tail.GetData()))-maxBytes, 0)
		tail.Offset, tail.Data = tail.GetOffset()+excess, tail.GetData()[excess:]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return tail, nil
}
