package local

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

// plan lays out a new cluster and claims its ports. It writes nothing.
func (c *Cluster) plan(o Options) (*manifest, error) {
	m := &manifest{Format: manifestFormat, Racks: cmp.Or(o.Racks, DefaultRacks)}
	for i := range cmp.Or(o.Replicas, DefaultReplicas) {
		m.Members = append(m.Members, &member{Name: fmt.Sprintf("rm-%d", i+1), Role: auth.RoleRM, Host: loopback})
	}
	for i := 0; i < cmp.Or(o.Nodes, DefaultNodes) && !o.NoNodes; i++ {
		host := nodeHost(i + 1)
		if o.OneHost {
			host = loopback
		}
		m.Members = append(m.Members, &member{
			Name: fmt.Sprintf("node-%d", i+1), Role: auth.RoleNM, Host: host,
			Rack: fmt.Sprintf("/rack-%d", i%m.Racks+1),
		})
	}
	for _, path := range c.contents(m) {
		if _, err := os.Lstat(path); err == nil {
			return nil, fmt.Errorf("%s is in the way of a new cluster: move it, or choose another folder", path)
		}
	}
	for _, p := range m.Members {
		if o.Proxied {
			p.Front = strings.Replace(p.Host, "127.0.", "127.1.", 1)
		}
		claim, err := p.claimPorts()
		if err != nil {
			return nil, err
		}
		c.claims = append(c.claims, claim)
	}
	return m, nil
}

// contents returns all that is the cluster's, but for the manifest. The rest of the folder is its owner's.
func (c *Cluster) contents(m *manifest) []string {
	paths := []string{c.ConfigPath(), c.AdminDir(), c.path(authorityFolder), c.path(logsFolder)}
	for _, p := range m.Members {
		paths = append(paths, c.DataDir(p.Name))
	}
	return paths
}

// found makes the CA, the admin and the first replica's log. It clears what an attempt that was cut
// short has left, which no process has used.
func (c *Cluster) found(m *manifest) error {
	if err := removeAll(c.contents(m)...); err != nil {
		return err
	}
	authority, err := auth.NewAuthority(time.Now())
	if err != nil {
		return err
	}
	// A replica's credentials are the form in which a CA's key is stored.
	holder, err := authority.Issue(auth.Identity{Role: auth.RoleRM, Name: authorityFolder}, time.Now(), validity)
	if err != nil {
		return err
	}
	admin, err := authority.Issue(auth.Identity{Role: auth.RoleAdmin, Name: adminName()}, time.Now(), validity)
	if err != nil {
		return err
	}
	first, config := m.Members[0], rm.Defaults()
	config.DataDir, config.Name = c.DataDir(first.Name), ids.Replica(first.Name)
	config.Bind, config.Advertise, config.RaftPort = first.Host, first.Front, first.port(raftPort)
	config.Store = rm.StoreConfig{
		Place: first.Settings[storeSetting], Endpoint: first.Settings["s3-endpoint"], Region: first.Settings["s3-region"], Credentials: first.Settings["s3-credentials"],
	}
	err = cmp.Or(
		holder.Save(c.path(authorityFolder)),
		admin.Save(c.AdminDir()),
		client.NewConfig(m.replicaAddresses(grpcPort, ""), admin).Save(c.ConfigPath()),
		rm.Init(config, authority, validity),
	)
	if err != nil {
		return err
	}
	m.Founded = true
	return c.write(m)
}

// adminName is the caller's own, if it has one that fits in a certificate.
func adminName() string {
	if account, err := user.Current(); err == nil {
		if _, err := ids.ParseName[ids.User](account.Username); err == nil {
			return account.Username
		}
	}
	return "admin"
}
