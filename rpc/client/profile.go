package client

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// ProfileReplica returns a profile of a replica's process, or of the leader's if name is empty. With
// a name it needs no quorum.
func (c *Client) ProfileReplica(ctx context.Context, name ids.Replica, request *plyardv1.ProfileRequest) ([]byte, error) {
	cluster, err := c.Status(ctx)
	if err != nil {
		return nil, err
	}
	if name = cmp.Or(name, cluster.Leader); name == "" {
		return nil, plain(status.Error(codes.Unavailable, "the cluster has no leader: name a replica"))
	}
	for _, r := range cluster.Replicas {
		if r.Name == name {
			profile, err := readProfile(ctx, c.conn.Replica(r.Address), request)
			if err != nil {
				return nil, plain(status.Errorf(status.Code(err), "cannot profile %s: %s", name, leader.Describe(err)))
			}
			return profile, nil
		}
	}
	return nil, plain(status.Errorf(codes.NotFound, "there is no replica %.80q", name))
}

// ProfileNode returns a profile of a NodeManager's process, which the leader asks it for.
func (c *Client) ProfileNode(ctx context.Context, name ids.Node, request *plyardv1.ProfileRequest) (profile []byte, err error) {
	request = &plyardv1.ProfileRequest{Kind: request.GetKind(), Duration: request.GetDuration(), Node: string(name)}
	err = c.conn.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		profile, err = readProfile(ctx, cc, request)
		return err
	})
	return profile, plain(err)
}

func readProfile(ctx context.Context, cc grpc.ClientConnInterface, request *plyardv1.ProfileRequest) (profile []byte, err error) {
	stream, err := plyardv1.NewProfileServiceClient(cc).Profile(ctx, request)
	for err == nil {
		var reply *plyardv1.ProfileResponse
		reply, err = stream.Recv()
		profile = append(profile, reply.GetData()...)
	}
	if errors.Is(err, io.EOF) {
		return profile, nil
	}
	return nil, err
}
