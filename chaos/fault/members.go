package fault

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

func wipe(_ context.Context, s *Stage, hit strike) (heal, error) {
	return s.takeDown(hit.daemons, func(name string) error { return s.erase(name, "raft", "files") })
}

func (s *Stage) erase(name string, folders ...string) error {
	if err := s.cluster.Kill(name); err != nil {
		return err
	}
	return s.each(folders, func(folder string) error { return os.RemoveAll(filepath.Join(s.cluster.DataDir(name), folder)) })
}

// replace takes the steps that the manual gives an operator.
func replace(ctx context.Context, s *Stage, hit strike) (heal, error) {
	name := hit.daemons[0]
	if err := s.admin.RemoveReplica(ctx, ids.Replica(name)); err != nil {
		return nil, refusalMisses(err)
	}
	token, _, err := s.admin.JoinToken(ctx, auth.RoleRM, 24*time.Hour)
	if err != nil {
		return nil, err
	}
	return s.takeDown(hit.daemons, func(name string) error {
		return errors.Join(
			s.erase(name, "raft", "files", "credentials"),
			s.cluster.Configure(name, local.Extra{Env: map[string]string{local.TokenVariable: token}}),
		)
	})
}

func drain(ctx context.Context, s *Stage, hit strike) (heal, error) {
	name := ids.Node(hit.daemons[0])
	_, err := s.admin.Drain(ctx, name, hit.By)
	return func(ctx context.Context) error {
		_, err := s.admin.Undrain(ctx, name)
		return err
	}, refusalMisses(err)
}

func transfer(ctx context.Context, s *Stage, hit strike) (heal, error) {
	heir := hit.daemons[0]
	before, err := s.Work.Leader(ctx)
	if err != nil {
		return nil, err
	} else if before == heir {
		return nil, Missed(heir + " leads already")
	}
	err = s.admin.TransferLeadership(ctx, ids.Replica(heir))
	if status.Code(err) == codes.NotFound {
		return nil, Missed(err.Error())
	}
	if after, unknown := s.Work.Leader(ctx); unknown == nil && after != before {
		return nothingToHeal, nil // Another replica may have won.
	}
	return nothingToHeal, refusalMisses(err)
}

// refusalMisses lets a cluster refuse what would not be safe as it stands.
func refusalMisses(err error) error {
	if status.Code(err) == codes.FailedPrecondition {
		return Missed(err.Error())
	}
	return err
}
