package rm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/ids"
)

// foundPatience is how long a replica may take to answer a caller on its own machine.
const foundPatience = 15 * time.Second

// Found is [Init] with a new authority, and hands keep the configuration of the cluster's first admin.
// It runs the replica for a moment, so that the admin is on record like any other, and so that an
// address which does not work fails here. If it fails it leaves nothing, and if it is killed it can
// be run again.
func Found(ctx context.Context, config Config, admin ids.User, keep func(*client.Config) error) error {
	name, err := enroll.NameOrHost(string(config.Name))
	if err != nil {
		return err
	}
	config.Name, config.Join, config.Token = ids.Replica(name), nil, ""
	if config, err = config.complete(); err != nil {
		return err
	}
	return founding.fill(ctx, config.DataDir, folder.checkUnused, func() error {
		authority, err := auth.NewAuthority(time.Now())
		if err != nil {
			return err
		}
		if err := Init(config, authority, config.DaemonCertLifetime); err != nil {
			return err
		}
		file, err := addFirstAdmin(ctx, config, admin)
		if err != nil {
			return err
		}
		return keep(file)
	})
}

func (f folder) checkUnused() error {
	if i := slices.IndexFunc(dataFolders, f.has); i >= 0 {
		return fmt.Errorf("%s exists, so %s is a daemon's data folder already: start that daemon, or choose an empty folder", f.path(dataFolders[i]), f.Name())
	}
	return nil
}

func addFirstAdmin(ctx context.Context, config Config, admin ids.User) (*client.Config, error) {
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		err := run(running, config)
		stop()
		stopped <- err
	}()
	file, err := AddUser(running, config.DataDir, config.advertised(config.Port), client.NewUser{Name: admin, Admin: true})
	if stop(); err != nil {
		err = fmt.Errorf("the replica cannot be reached at the address that it advertises: %w", err)
	}
	return file, cmp.Or(<-stopped, ctx.Err(), err)
}

// Abandoned reports whether a configuration is what a [Found] kept just before it was killed. Its
// cluster will never run.
func Abandoned(dataDir string, admin *client.Config) bool {
	_, markerErr := os.Lstat(filepath.Join(dataDir, founding.marker))
	credentials, err := auth.LoadAtAnyTime(Config{DataDir: dataDir}.credentialsDir())
	return markerErr == nil && err == nil && string(credentials.CAPEM()) == admin.CA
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
