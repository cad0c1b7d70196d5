// Package local runs a cluster on one machine, as real background processes: the replicas rm-1…
// and the nodes node-1…. It is the one launcher behind "plyard dev", the system tests and the
// drills. It is not API.
//
// All that is known of a cluster lies in its folder, so one process may bring it up and another
// take it down:
//
//	cluster.json   the processes: their ports, their settings and who they are now
//	authority/     the CA, from which a process with no data folder gets new credentials
//	client.yaml    an admin's client configuration
//	admin/         the same admin as ca.pem, cert.pem and key.pem
//	logs/NAME.log  what a process has written in all its runs
//	NAME/          a process's data folder
package local

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
)

const (
	manifestFile    = "cluster.json"
	clientFile      = "client.yaml"
	authorityFolder = "authority"
	adminFolder     = "admin"
	logsFolder      = "logs"

	// credentialsFolder is where a daemon of either role looks in its data folder.
	credentialsFolder = "credentials"

	validity = 10 * 365 * 24 * time.Hour
)

// ErrNoCluster says that a folder holds no cluster.
var ErrNoCluster = errors.New("there is no cluster")

// A Cluster is a handle on a cluster's folder. It is safe for concurrent use, also with other handles.
type Cluster struct {
	dir     string
	claims  []io.Closer // On the ports of a cluster that this handle made.
	onDelay func(lacking error)
}

// Open returns the cluster in dir, whether or not any of it runs.
func Open(dir string) (*Cluster, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir}
	if _, err := c.read(); err != nil {
		return nil, err
	}
	return c, nil
}

// Dir returns the cluster's folder, as an absolute path.
func (c *Cluster) Dir() string { return c.dir }

// DataDir returns a process's data folder.
func (c *Cluster) DataDir(name string) string { return c.path(name) }

// LogPath returns the file that holds a process's standard output and standard error.
func (c *Cluster) LogPath(name string) string { return c.path(logsFolder, name+".log") }

// ConfigPath returns the admin's client configuration.
func (c *Cluster) ConfigPath() string { return c.path(clientFile) }

// AdminDir returns the folder with the admin's ca.pem, cert.pem and key.pem.
func (c *Cluster) AdminDir() string { return c.path(adminFolder) }

// Client returns a new client of the admin's, which must be closed.
func (c *Cluster) Client(opts ...client.Option) (*client.Client, error) {
	return client.Open(c.ConfigPath(), opts...)
}

// WriteUserConfig writes the client configuration of an ordinary user to path.
func (c *Cluster) WriteUserConfig(path, user string, groups ...string) error {
	m, err := c.read()
	if err != nil {
		return err
	}
	credentials, err := c.Issue(auth.Identity{Role: auth.RoleUser, Name: user, Groups: groups})
	if err != nil {
		return err
	}
	return client.NewConfig(m.replicaAddresses(grpcPort, ""), credentials).Save(path)
}

// Issue makes credentials that the cluster trusts.
func (c *Cluster) Issue(id auth.Identity) (*auth.Credentials, error) {
	holder, err := auth.Load(c.path(authorityFolder))
	if err != nil {
		return nil, fmt.Errorf("load the cluster's CA: %w", err)
	}
	authority, err := holder.Authority()
	if err != nil {
		return nil, err
	}
	return authority.Issue(id, time.Now(), validity)
}

func (c *Cluster) path(names ...string) string { return filepath.Join(c.dir, filepath.Join(names...)) }
