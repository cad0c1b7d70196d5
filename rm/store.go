package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rpc/storage"
)

const (
	// storePatience is short, since whoever waits for a file tries again, and should hear why it must.
	storePatience = 15 * time.Second
	// startPatience is how long a starting replica waits to hear that its store is the wrong one.
	startPatience = 2 * time.Second
)

// StoreConfig says where staged files, logs and outputs are kept.
type StoreConfig struct {
	// Place is an absolute path that every replica sees, or s3://BUCKET/PREFIX. Empty means the replicas' disks.
	Place string
	// These win over what storage.FromEnv finds. Credentials is a file in AWS's format.
	Endpoint, Region, Credentials string
}

func (c StoreConfig) check() error {
	switch {
	case !storage.IsS3(c.Place) && c.Endpoint+c.Region+c.Credentials != "":
		return errors.New("the S3 settings have no use without a file store in S3: add --file-store s3://BUCKET/PREFIX")
	case c.Place == "":
		return nil
	case storage.Check(c.Place) != nil:
		return fmt.Errorf("the file store %q: %w", c.Place, storage.Check(c.Place))
	case !storage.IsS3(c.Place) && !filepath.IsAbs(c.Place):
		return fmt.Errorf("the file store %q must be an absolute path or s3://BUCKET/PREFIX", c.Place)
	}
	return nil
}

// place has one spelling, since replicas compare theirs.
func (c StoreConfig) place() string {
	if c.Place == "" || storage.IsS3(c.Place) {
		return strings.TrimRight(c.Place, "/")
	}
	return filepath.Clean(c.Place)
}

// open returns nil if the files are on the replicas' disks.
func (c StoreConfig) open(authority string) (*blobs.Shared, error) {
	if c.Place == "" {
		return nil, nil
	}
	var s3 storage.Config
	if storage.IsS3(c.Place) {
		var err error
		if s3, err = storage.FromEnv(os.Getenv); c.Credentials != "" {
			s3.Keys, err = storage.ReadKeys(c.Credentials, os.Getenv("AWS_PROFILE"))
		}
		if err != nil {
			return nil, err
		}
		s3.Endpoint, s3.Region, s3.Patience = cmp.Or(c.Endpoint, s3.Endpoint), cmp.Or(c.Region, s3.Region), storePatience
		if s3.Endpoint == "" {
			return nil, errors.New("a file store in S3 needs --s3-endpoint, such as https://s3.us-east-1.amazonaws.com")
		}
		if err := s3.Check(); err != nil {
			return nil, err
		}
	}
	return blobs.NewShared(storage.New(s3), c.place(), authority), nil
}

// claim is open for a cluster that begins.
func (c StoreConfig) claim(ctx context.Context, authority string) (*blobs.Shared, error) {
	store, err := c.open(authority)
	if store == nil {
		return nil, err
	}
	if err := store.Claim(ctx); err != nil {
		return nil, fmt.Errorf("cannot use the file store: %w", err)
	}
	return store, nil
}

// openSharedStore refuses the wrong store, but not one that is down: running jobs need their replicas.
func (m *manager) openSharedStore() (*blobs.Shared, error) {
	store, err := m.config.Store.open(m.authority.Fingerprint())
	if store == nil {
		return nil, err
	}
	m.closers = append(m.closers, func() error { store.Close(); return nil })
	ctx, cancel := context.WithTimeout(m.life, startPatience)
	defer cancel()
	if err := store.Check(ctx); errors.Is(err, blobs.ErrNotTheStore) {
		return nil, fmt.Errorf("cannot use --file-store %s: %w", m.config.Store.Place, err)
	}
	return store, nil
}

// disagreement returns an error unless the cluster keeps its files where these settings say.
func (c StoreConfig) disagreement(clusters string) error {
	switch ours := c.place(); {
	case ours == clusters:
		return nil
	case clusters == "":
		return fmt.Errorf("the cluster keeps its files on its replicas' disks, not in %s: leave out --file-store, or move them with a backup and a restore", ours)
	default:
		return fmt.Errorf("the cluster keeps its files in %s: give this replica the same --file-store, or move them with a backup and a restore", clusters)
	}
}

func (c StoreConfig) agreeWith(state *fsm.State) error {
	if place, known := state.FileStore(); known {
		return c.disagreement(place)
	}
	return nil
}
