package client

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// A SubmitOption changes one call of [Client.Submit].
type SubmitOption func(*submitOptions)

type submitOptions struct{ request ids.Request }

// WithRequestID names the submission, so that submitting it again, even from another process,
// returns the same application. An empty id is the same as none.
func WithRequestID(id ids.Request) SubmitOption {
	return func(o *submitOptions) { o.request = id }
}

// Submit has the cluster accept an application, whose files come from [Client.Stage]. Once it
// returns, the application survives the loss of any replica.
func (c *Client) Submit(ctx context.Context, submission *plyardv1.Submission, opts ...SubmitOption) (ids.App, error) {
	var o submitOptions
	for _, opt := range opts {
		opt(&o)
	}
	request := cmp.Or(string(o.request), newRequestID())
	if err := cmp.Or(validate.Submission(submission), validate.Name("the request id", request)); err != nil {
		return "", invalid(err)
	}
	var reply *plyardv1.SubmitApplicationResponse
	sent := false
	err := plain(c.conn.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) (err error) {
		sent = true
		reply, err = plyardv1.NewClientServiceClient(cc).SubmitApplication(ctx,
			&plyardv1.SubmitApplicationRequest{RequestId: request, Submission: submission})
		return err
	}))
	if sent && gaveUp(err) {
		err = fmt.Errorf("%w; the application may have been accepted: submit it again with the request id %q to run it only once", err, request)
	}
	return ids.App(reply.GetApplicationId()), err
}

// MintAppID returns an id for one later submission, for a caller who must know it beforehand.
func (c *Client) MintAppID(ctx context.Context) (ids.App, error) {
	reply, err := c.apps.MintApplicationId(ctx, &plyardv1.MintApplicationIdRequest{RequestId: newRequestID()})
	return ids.App(reply.GetApplicationId()), plain(err)
}

// App reports one application.
func (c *Client) App(ctx context.Context, id ids.App) (*plyardv1.Application, error) {
	reply, err := c.apps.GetApplication(ctx, &plyardv1.GetApplicationRequest{ApplicationId: string(id)})
	return reply.GetApplication(), plain(err)
}

// Apps lists the live applications or, with all, the ended ones too. The oldest comes first.
func (c *Client) Apps(ctx context.Context, all bool) ([]*plyardv1.Application, error) {
	return c.FindApps(ctx, &plyardv1.ListApplicationsRequest{All: all})
}

// FindApps lists the applications that pass a filter, which the leader applies. The oldest comes first.
func (c *Client) FindApps(ctx context.Context, filter *plyardv1.ListApplicationsRequest) ([]*plyardv1.Application, error) {
	return collect(ctx, c, (*plyardv1.ListApplicationsResponse).GetApplications,
		func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.ClientService_ListApplicationsClient, error) {
			return plyardv1.NewClientServiceClient(cc).ListApplications(ctx, filter)
		})
}

// Wait returns an application once it has ended, in whatever way: its final status says whether it
// succeeded. Once Wait has reached a leader, it outlasts any outage until ctx ends.
func (c *Client) Wait(ctx context.Context, id ids.App) (*plyardv1.Application, error) {
	var ended *plyardv1.Application
	err := c.watch(ctx, id, false, func(app *plyardv1.Application, _ []*plyardv1.Container) error {
		if !app.GetState().Ended() {
			return nil
		}
		ended = app
		return errEnough
	})
	return ended, err
}

// watch reports each moment of an application whole, until it has ended. After a failover it
// reports every container again.
func (c *Client) watch(ctx context.Context, id ids.App, containers bool, report func(*plyardv1.Application, []*plyardv1.Container) error) error {
	var (
		latest  *plyardv1.Application
		changed []*plyardv1.Container
		stop    error
	)
	open := func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.ClientService_WatchApplicationClient, error) {
		changed = nil
		return plyardv1.NewClientServiceClient(cc).WatchApplication(ctx,
			&plyardv1.WatchApplicationRequest{ApplicationId: string(id), Containers: containers})
	}
	take := func(reply *plyardv1.WatchApplicationResponse) error {
		changed = append(changed, reply.GetContainers()...)
		if reply.GetApplication() != nil {
			latest = reply.GetApplication()
			stop, changed = report(latest, changed), nil
		}
		return stop
	}
	for {
		switch err := receive(ctx, c, open, take); {
		case stop != nil:
			return err
		case gaveUp(err) && latest != nil:
		case err == nil && !latest.GetState().Ended():
			return fmt.Errorf("the leader stopped reporting on %s before it ended", id)
		default:
			return err
		}
	}
}

// Kill ends an application and returns it. reason may be empty. Killing one that has ended changes
// nothing.
func (c *Client) Kill(ctx context.Context, id ids.App, reason string) (*plyardv1.Application, error) {
	reply, err := c.apps.KillApplication(ctx,
		&plyardv1.KillApplicationRequest{ApplicationId: string(id), Reason: limits.Diagnostics(reason)})
	return reply.GetApplication(), plain(err)
}

// Explain says what an application waits for.
func (c *Client) Explain(ctx context.Context, id ids.App) (*plyardv1.ExplainApplicationResponse, error) {
	reply, err := c.apps.ExplainApplication(ctx, &plyardv1.ExplainApplicationRequest{ApplicationId: string(id)})
	return reply, plain(err)
}

// History returns the most recent entries of an application's story, oldest first.
func (c *Client) History(ctx context.Context, id ids.App) ([]*plyardv1.HistoryEntry, error) {
	reply, err := c.apps.GetHistory(ctx, &plyardv1.GetHistoryRequest{ApplicationId: string(id)})
	return reply.GetEntries(), plain(err)
}

// MasterEnv returns the variables, as NAME=VALUE, with which a process outside the cluster acts as
// the master of an unmanaged application. One of them is a secret.
func (c *Client) MasterEnv(ctx context.Context, id ids.App) ([]string, error) {
	reply, err := c.apps.GetMasterToken(ctx, &plyardv1.GetMasterTokenRequest{ApplicationId: string(id)})
	if err != nil {
		return nil, plain(err)
	}
	return []string{
		plyardv1.EnvAppID + "=" + string(id),
		plyardv1.EnvAttemptID + "=" + reply.GetAttemptId(),
		plyardv1.EnvMasterToken + "=" + reply.GetToken(),
		plyardv1.EnvRMAddresses + "=" + strings.Join(c.conn.Replicas(), ","),
		plyardv1.EnvCACert + "=" + string(c.creds.CAPEM()),
	}, nil
}
