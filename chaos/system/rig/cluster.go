//go:build system

package rig

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

// A Cluster is a local cluster that belongs to one test.
type Cluster struct {
	*local.Cluster
	// Admin is a client with an admin's credentials.
	Admin *client.Client

	t      testing.TB
	points string
}

// Start brings a cluster up. When the test ends, the cluster must have a leader and pass "cluster
// check", and taking it down must leave no process and no cgroup.
func Start(t testing.TB, o local.Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, points: t.TempDir()}
	o.Dir, o.Binary = filepath.Join(t.TempDir(), "cluster"), Binary
	extra := map[string]local.Extra{}
	maps.Copy(extra, o.Extra)
	all := extra[local.All]
	all.Env = map[string]string{crashpoint.DirVariable: c.points}
	maps.Copy(all.Env, extra[local.All].Env)
	extra[local.All], o.Extra = all, extra

	var err error
	c.Cluster, err = local.Up(t.Context(), o)
	OK(t, err)
	c.Admin = Must(c.Client())
	t.Cleanup(c.takeDown)
	t.Cleanup(func() {
		if !t.Failed() {
			c.Check()
		}
	})
	return c
}

// With returns options in which one target's processes have these settings, as name, value, name, value.
func With(o local.Options, target string, settings ...string) local.Options {
	extra := local.Extra{Settings: map[string]string{}}
	for pair := range slices.Chunk(settings, 2) {
		extra.Settings[pair[0]] = pair[1]
	}
	o.Extra = maps.Collect(maps.All(o.Extra))
	o.Extra[target] = extra
	return o
}

// For returns the same cluster for a subtest, which its failures are then reported to.
func (c *Cluster) For(t testing.TB) *Cluster {
	shared := *c
	shared.t = t
	return &shared
}

// Check runs "plyard cluster check", which must pass.
func (c *Cluster) Check() {
	c.t.Helper()
	c.Plyard("cluster", "check").Succeeds()
}

// Leader waits for a leader with a quorum, and returns its name.
func (c *Cluster) Leader() string {
	c.t.Helper()
	var leader ids.Replica
	Eventually(c.t, "there is a leader", func() bool {
		status := Must(c.Admin.Status(c.t.Context()))
		leader = status.Leader
		return status.HasQuorum
	})
	return string(leader)
}

// Followers returns the running replicas that do not lead.
func (c *Cluster) Followers() (names []string) {
	c.t.Helper()
	leader := c.Leader()
	for _, p := range Must(c.Processes()) {
		if strings.HasPrefix(p.Name, "rm-") && p.Running && p.Name != leader {
			names = append(names, p.Name)
		}
	}
	return names
}

// Revive starts every daemon that is down, and waits until the whole cluster is ready.
func (c *Cluster) Revive() {
	c.t.Helper()
	for _, p := range Must(c.Processes()) {
		if !p.Running {
			OK(c.t, c.Spawn(p.Name))
		}
	}
	OK(c.t, c.Ready(c.t.Context()))
}

// Arm makes the next process that reaches a crash point die there. reached reports whether one has.
func (c *Cluster) Arm(point crashpoint.Point) (reached func() bool) {
	c.t.Helper()
	path := filepath.Join(c.points, string(point))
	OK(c.t, os.WriteFile(path, nil, 0o600))
	return func() bool {
		_, err := os.Stat(path)
		return err != nil
	}
}

// Log returns what a daemon has written in all its runs.
func (c *Cluster) Log(name string) string { return string(Must(os.ReadFile(c.LogPath(name)))) }

func (c *Cluster) takeDown() {
	c.Admin.Close()
	if c.t.Failed() {
		for _, p := range Must(c.Processes()) {
			lines := slices.Collect(strings.Lines(c.Log(p.Name)))
			c.t.Logf("the log of %s ends:\n%s", p.Name, strings.Join(lines[max(len(lines)-30, 0):], ""))
		}
	}
	cgroups := c.Cgroups()
	OK(c.t, c.Down(true))
	for pid, line := range c.Residents() {
		c.t.Errorf("process %d outlives the cluster: %s", pid, line)
	}
	for _, folder := range cgroups {
		if _, err := os.Stat(folder); err == nil {
			c.t.Errorf("cgroup %s outlives the cluster", folder)
		}
	}
}
