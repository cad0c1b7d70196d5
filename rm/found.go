package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/ids"
)

// foundPatience is how long a replica may take to answer a caller on its own machine.
const foundPatience = 15 * time.Second

// Found is [Init] with a new authority, and returns the configuration of the cluster's first admin.
// It runs the replica for a moment, so that the admin is on record like any other, and so that an
// address which does not work fails here. If it fails, it leaves nothing.
func Found(ctx context.Context, config Config, admin ids.User) (_ *client.Config, err error) {
	name, err := enroll.NameOrHost(string(config.Name))
	if err != nil {
		return nil, err
	}
	config.Name, config.Join, config.Token = ids.Replica(name), nil, ""
	if config, err = config.complete(); err != nil {
		return nil, err
	}
	made := []string{config.credentialsDir(), filepath.Join(config.DataDir, raftFolder), filepath.Join(config.DataDir, filesFolder)}
	for _, path := range made {
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s exists, so %s is a daemon's data folder already: start that daemon, or choose an empty folder", path, config.DataDir)
		}
	}
	defer func() {
		for i := 0; err != nil && i < len(made); i++ {
			err = errors.Join(err, os.RemoveAll(made[i]))
		}
	}()
	authority, err := auth.NewAuthority(time.Now())
	if err == nil {
		err = Init(config, authority, config.DaemonCertLifetime)
	}
	if err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		err := Run(running, config)
		stop()
		stopped <- err
	}()
	file, err := AddUser(running, config.DataDir, config.advertised(config.Port), client.NewUser{Name: admin, Admin: true})
	if stop(); err != nil {
		err = fmt.Errorf("the replica cannot be reached at the address that it advertises: %w", err)
	}
	return file, cmp.Or(<-stopped, ctx.Err(), err)
}

// AddUser adds a person with the credentials in a replica's data folder. Whoever can read those
// holds the cluster's authority anyway.
func AddUser(ctx context.Context, dataDir, address string, user client.NewUser) (*client.Config, error) {
	credentials, err := auth.Load(Config{DataDir: dataDir}.credentialsDir())
	if err != nil {
		return nil, err
	}
	replica, err := client.New(client.NewConfig([]string{address}, credentials), client.WithGiveUpAfter(foundPatience))
	if err != nil {
		return nil, err
	}
	defer replica.Close()
	return replica.AddUser(ctx, user)
}
