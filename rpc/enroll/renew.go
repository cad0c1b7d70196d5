package enroll

import (
	"context"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// longestSleep bounds every wait: certificates go by the wall clock, which may jump.
const longestSleep = time.Minute

// Renew asks the leader for new credentials of the identity that it is called with.
func Renew(ctx context.Context, leader grpc.ClientConnInterface) (*auth.Credentials, error) {
	request, err := auth.NewRequest()
	if err != nil {
		return nil, err
	}
	reply, err := plyardv1.NewIdentityServiceClient(leader).RenewCertificate(ctx, &plyardv1.RenewCertificateRequest{PublicKey: request.PublicKey()})
	if err != nil {
		return nil, err
	}
	return request.Complete(reply.GetCertification())
}

// KeepRenewed renews credentials in place and in their folder whenever half of their lifetime is
// left, until ctx ends. The other half is how long the daemon or its cluster may be down.
func KeepRenewed(ctx context.Context, c *auth.Credentials, dir string, log *slog.Logger, renew func(context.Context) (*auth.Credentials, error)) {
	for {
		sleep := time.Until(c.Expiry().Add(-c.Lifetime() / 2))
		if sleep <= 0 {
			if err := renewOnce(ctx, c, dir, renew); err != nil && ctx.Err() == nil {
				log.Warn("cannot renew the certificate; trying again", "expiry", c.Expiry(), "error", status.Convert(err).Message())
			}
			sleep = c.Lifetime() / 20
		}
		select {
		case <-time.After(min(sleep, longestSleep)):
		case <-ctx.Done():
			return
		}
	}
}

// renewOnce stores before it uses, so that a failure to store is tried again.
func renewOnce(ctx context.Context, c *auth.Credentials, dir string, renew func(context.Context) (*auth.Credentials, error)) error {
	newer, err := renew(ctx)
	if err != nil {
		return err
	}
	if err := newer.Save(dir); err != nil {
		return err
	}
	return c.Renew(newer)
}

// ConnectionAge returns how long a server should let callers start calls on one connection. A
// connection keeps the certificate that opened it, so callers must move on before that expires.
// Streams that are open are left alone.
func ConnectionAge(lifetime time.Duration) time.Duration { return min(lifetime/8, time.Hour) }
