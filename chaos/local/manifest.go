package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

const manifestFormat = 1

// A manifest is the content of cluster.json.
type manifest struct {
	Format int `json:"format"`
	// Founded says that the CA and the first replica's log exist. No process starts before that.
	Founded bool      `json:"founded"`
	Binary  string    `json:"binary"`
	Racks   int       `json:"racks"`
	Members []*member `json:"processes"`
}

// A member is one of the cluster's processes, running or not.
type member struct {
	Name  string    `json:"name"`
	Role  auth.Role `json:"role"`
	Host  string    `json:"host"`
	Front string    `json:"front,omitempty"` // The host that others dial, if that is not Host.
	Port  int       `json:"port"`            // The first of its ports.
	Rack  string    `json:"rack,omitempty"`
	Extra

	Last     identity `json:"last,omitzero"`      // Its latest run.
	LogStart int64    `json:"logStart,omitempty"` // Where that run begins in its log.
}

func (c *Cluster) read() (*manifest, error) {
	path := c.path(manifestFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, c.missing()
	} else if err != nil {
		return nil, err
	}
	var m manifest
	err = json.Unmarshal(text, &m)
	if m.Format > manifestFormat {
		return nil, fmt.Errorf("%s has format %d, and this Plyard reads format %d: use the release that wrote it", path, m.Format, manifestFormat)
	}
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; restore it, or end the cluster's processes and delete the folder", path, err)
	}
	return &m, nil
}

// check vouches for the names, since a purge deletes the folders that bear them.
func (m *manifest) check() error {
	if m.Format != manifestFormat || len(m.Members) == 0 || slices.Contains(m.Members, nil) {
		return errors.New("it lacks its format or its processes")
	}
	for _, p := range m.Members {
		if _, err := ids.ParseName[ids.Node](p.Name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) missing() error { return fmt.Errorf("%w in %s", ErrNoCluster, c.dir) }

func (c *Cluster) write(m *manifest) error {
	text, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(c.path(manifestFile), append(text, '\n'), 0o600, renameio.WithTempDir(c.dir))
}

// locked runs work while nobody else may change the cluster.
func (c *Cluster) locked(work func() error) error {
	lock := flock.New(c.dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); errors.Is(err, fs.ErrNotExist) {
		return c.missing()
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", c.dir, err)
	}
	defer lock.Close()
	return work()
}

// holding is locked for a cluster that exists.
func (c *Cluster) holding(work func(*manifest) error) error {
	return c.locked(func() error {
		m, err := c.read()
		if err != nil {
			return err
		}
		return work(m)
	})
}

// member reads what is now known of one process.
func (c *Cluster) member(name string) (*member, error) {
	m, err := c.read()
	if err != nil {
		return nil, err
	}
	return m.find(name)
}

func (m *manifest) find(name string) (*member, error) {
	var names []string
	for _, p := range m.Members {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return nil, fmt.Errorf("the cluster has no process %.80q: it has %s", name, strings.Join(names, ", "))
}

func (m *manifest) withRole(role auth.Role) []*member {
	return slices.DeleteFunc(slices.Clone(m.Members), func(p *member) bool { return p.Role != role })
}

// replicaAddresses returns one kind of address of every replica but the one that is named.
func (m *manifest) replicaAddresses(kind portKind, but string) (addresses []string) {
	for _, p := range m.withRole(auth.RoleRM) {
		if p.Name != but {
			addresses = append(addresses, p.address(kind))
		}
	}
	return addresses
}
