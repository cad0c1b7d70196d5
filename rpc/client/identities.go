package client

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A NewUser is a person for [Client.AddUser].
type NewUser struct {
	Name   ids.User
	Groups []string
	Admin  bool
	// Replace lets the name be one that is in use, whose earlier credentials then stop working.
	Replace bool
}

// AddUser returns a complete configuration for a person. Its key is made here, and sent nowhere.
func (c *Client) AddUser(ctx context.Context, user NewUser) (*Config, error) {
	request, err := auth.NewRequest()
	if err != nil {
		return nil, err
	}
	reply, err := c.identities.AddUser(ctx, &plyardv1.AddUserRequest{
		RequestId: newRequestID(), Name: string(user.Name), Groups: user.Groups, Admin: user.Admin, Replace: user.Replace, PublicKey: request.PublicKey(),
	})
	if err != nil {
		return nil, plain(err)
	}
	return c.configFor(request.Complete(reply.GetCertification()))
}

// Renew returns the caller's own configuration with a new key and certificate, and with the present
// replicas. The old certificate stays valid until it expires.
func (c *Client) Renew(ctx context.Context) (*Config, error) {
	return c.configFor(enroll.Renew(ctx, c.conn))
}

func (c *Client) configFor(creds *auth.Credentials, err error) (*Config, error) {
	if err != nil {
		return nil, plain(err)
	}
	return NewConfig(c.conn.Replicas(), creds), nil
}

// Expiry returns when the client's certificate stops being valid, and whether that is so soon that
// it should be renewed: within 14 days, and within the last quarter of its lifetime.
func (c *Client) Expiry() (at time.Time, soon bool) {
	at = c.creds.Expiry()
	return at, time.Until(at) < min(14*24*time.Hour, c.creds.Lifetime()/4)
}

// Identities lists the people and daemons that the cluster has given certificates to, by name.
func (c *Client) Identities(ctx context.Context) ([]*plyardv1.Identity, error) {
	return collect(ctx, c, (*plyardv1.ListIdentitiesResponse).GetIdentities,
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.IdentityService_ListIdentitiesClient, error) {
			return plyardv1.NewIdentityServiceClient(cc).ListIdentities(ctx, &plyardv1.ListIdentitiesRequest{})
		})
}

// RevokeOptions say how to revoke.
type RevokeOptions struct {
	// EvenIfUnknown accepts a name that the cluster has no record of, as after a restore.
	EvenIfUnknown bool
}

// RevokeUser refuses a person's certificates from now on, and ends their open calls. Their
// applications run on.
func (c *Client) RevokeUser(ctx context.Context, name ids.User, options RevokeOptions) error {
	return c.revoke(ctx, auth.RoleUser, string(name), options)
}

// RevokeNode shuts a node out, and ends all join tokens for nodes. It is lost after the node timeout.
func (c *Client) RevokeNode(ctx context.Context, name ids.Node, options RevokeOptions) error {
	return c.revoke(ctx, auth.RoleNM, string(name), options)
}

func (c *Client) revoke(ctx context.Context, role auth.Role, name string, options RevokeOptions) error {
	_, err := c.identities.RevokeIdentity(ctx, &plyardv1.RevokeIdentityRequest{RequestId: newRequestID(), Role: string(role), Name: name, EvenIfUnknown: options.EvenIfUnknown})
	return plain(err)
}

// JoinToken returns a secret with which daemons of a role can join until it expires. A lifetime of
// zero means an hour.
func (c *Client) JoinToken(ctx context.Context, role auth.Role, lifetime time.Duration) (token string, expiry time.Time, err error) {
	reply, err := c.admin.CreateJoinToken(ctx, &plyardv1.CreateJoinTokenRequest{Role: string(role), Lifetime: durationpb.New(lifetime)})
	return reply.GetToken(), reply.GetExpiryTime().AsTime(), plain(err)
}

// HadoopToken returns what a Hadoop client needs to act as this user for a while.
func (c *Client) HadoopToken(ctx context.Context, lifetime time.Duration) (*plyardv1.GetHadoopTokenResponse, error) {
	reply, err := plyardv1.NewHadoopServiceClient(c.conn).GetHadoopToken(ctx, &plyardv1.GetHadoopTokenRequest{Lifetime: durationpb.New(lifetime)})
	return reply, plain(err)
}
