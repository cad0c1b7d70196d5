package rm

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

// Init makes a new data folder the first replica of a new cluster, whose authority is given. It is
// the only way that a cluster begins: Run never starts one, so a replica that lost its data cannot
// found a second.
func Init(config Config, authority *auth.Authority, validity time.Duration) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	raftDir := filepath.Join(config.DataDir, raftFolder)
	if replica.HasState(raftDir) {
		return fmt.Errorf("%s %w", config.DataDir, replica.ErrHasState)
	}
	if _, err := ids.ParseName[ids.Replica](string(config.Name)); err != nil {
		return err
	}
	if store, err := config.Store.claim(context.Background(), authority.Fingerprint()); err != nil {
		return err
	} else if store != nil {
		store.Close()
	}
	credentials, err := authority.Issue(auth.Identity{Role: auth.RoleRM, Name: string(config.Name)}, time.Now(), validity)
	if err != nil {
		return err
	}
	if err := credentials.Save(config.credentialsDir()); err != nil {
		return err
	}
	crashpoint.Reach("rm.init.certified")
	return replica.Bootstrap(raftDir, config.advertised(config.RaftPort))
}
