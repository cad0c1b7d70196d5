// Package enroll gets a daemon its credentials with a join token, and keeps credentials renewed.
package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// joinPatience is how long a daemon looks for a leader between two complaints in its log.
const joinPatience = 10 * time.Second

// stopgapLifetime is that of the certificate which a replica signs for itself when its own has expired.
const stopgapLifetime = time.Hour

// A Daemon is a replica or a node at its start.
type Daemon struct {
	Dir  string // Where its credentials are kept.
	Role auth.Role
	// Name must be that of its credentials. Empty means that name or, before there is one, the host's.
	Name   string
	Join   []string // Replicas' gRPC addresses.
	Token  string   // May be empty once it has credentials.
	Logger *slog.Logger
}

// Credentials returns the daemon's stored credentials. If it has none that are valid, it gets new ones
// and stores them, waiting for a leader for as long as that takes. A token that is not needed may have
// expired, so the same settings serve for every start.
func (d Daemon) Credentials(ctx context.Context) (*auth.Credentials, error) {
	var token *auth.JoinToken
	var err error
	if d.Token != "" {
		if token, err = auth.ParseJoinToken(d.Token); err != nil {
			return nil, err
		}
	}
	stored, err := auth.LoadAtAnyTime(d.Dir)
	switch {
	case errors.Is(err, fs.ErrNotExist) && token == nil:
		return nil, fmt.Errorf("there are no credentials in %s: to join, pass a --token from plyard cluster token --role %s", d.Dir, d.Role)
	case errors.Is(err, fs.ErrNotExist):
		return d.enroll(ctx, token)
	case err != nil:
		return nil, err
	}

	id := stored.Identity()
	if d.Name = cmp.Or(d.Name, id.Name); id.Role != d.Role || id.Name != d.Name {
		return nil, fmt.Errorf("the credentials in %s are those of %s, not of %s %s: start that daemon on them, or use another data folder", d.Dir, id, d.Role, d.Name)
	}
	if token != nil && !token.Pins(stored) {
		return nil, fmt.Errorf("the credentials in %s are of another cluster than the join token: use an empty data folder, or leave the token out", d.Dir)
	}
	if _, err = auth.Load(d.Dir); !errors.Is(err, auth.ErrExpired) {
		return stored, err
	}
	if authority, err := stored.Authority(); err == nil {
		return d.keep(authority.Issue(id, time.Now(), stopgapLifetime))
	}
	if token == nil {
		return nil, fmt.Errorf("%w, by starting it with a new --token", err)
	}
	return d.enroll(ctx, token)
}

func (d Daemon) enroll(ctx context.Context, token *auth.JoinToken) (*auth.Credentials, error) {
	if token.Role != d.Role {
		return nil, fmt.Errorf("the join token is for role %s, and this is an %s: make one with plyard cluster token --role %[2]s", token.Role, d.Role)
	}
	if len(d.Join) == 0 {
		return nil, errors.New("a join token needs --join, with the address of a replica")
	}
	name, err := NameOrHost(d.Name)
	if err != nil {
		return nil, err
	}
	// A folder that cannot be written should fail before the cluster has heard of this daemon.
	// Containers' accounts must be able to pass through the folders above it.
	if err := cmp.Or(os.MkdirAll(filepath.Dir(d.Dir), 0o711), os.MkdirAll(d.Dir, 0o700)); err != nil {
		return nil, fmt.Errorf("make the folder for the credentials: %w", err)
	}
	request, err := auth.NewRequest()
	if err != nil {
		return nil, err
	}
	conn := leader.Dial(leader.Config{Addresses: d.Join, TLS: token.TLS(), Token: token.Text(), GiveUpAfter: joinPatience})
	defer conn.Close()
	for {
		reply, err := plyardv1.NewIdentityServiceClient(conn).Enroll(ctx, &plyardv1.EnrollRequest{Role: string(d.Role), Name: name, PublicKey: request.PublicKey()})
		switch {
		case err == nil:
			return d.keep(request.Complete(reply.GetCertification()))
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case status.Code(err) != codes.Unavailable:
			return nil, fmt.Errorf("cannot join as %s: %s", name, status.Convert(err).Message())
		}
		cmp.Or(d.Logger, slog.Default()).Warn("cannot join the cluster yet; trying again", "error", status.Convert(err).Message())
	}
}

func (d Daemon) keep(c *auth.Credentials, err error) (*auth.Credentials, error) {
	if err == nil {
		err = c.Save(d.Dir)
	}
	return c, err
}

// NameOrHost returns a new daemon's name: the one given, or else the host name up to its first dot.
func NameOrHost(name string) (string, error) {
	if name == "" {
		host, err := os.Hostname()
		if err != nil {
			return "", err
		}
		name, _, _ = strings.Cut(host, ".")
	}
	if _, err := ids.ParseName[ids.Node](name); err != nil {
		return "", fmt.Errorf("%w; choose one with --name", err)
	}
	return name, nil
}
