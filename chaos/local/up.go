package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/rpc/auth"
)

// What a new cluster has unless it is told otherwise.
const (
	DefaultReplicas      = 3
	DefaultNodes         = 3
	DefaultRacks         = 1
	DefaultNodeMemoryMiB = 8 << 10
	DefaultNodeVCores    = 8
)

// MaxNodes is the most nodes of one cluster. Each has a loopback address, and gossips.
const MaxNodes = 100

// Options describe a cluster.
type Options struct {
	Dir    string
	Binary string // The plyard program.

	// Zero means the default or, if the cluster exists, what it has. These cannot change.
	Replicas, Nodes int
	Racks           int // Nodes are dealt out over /rack-1, /rack-2, ….

	// NoNodes leaves a new cluster without nodes, for a caller that brings its own.
	NoNodes bool

	// Extra goes by target: All, Replicas, Nodes or a name. The narrower one wins.
	Extra map[string]Extra

	// Proxied has the processes of a new cluster dial each other at other hosts than those on which
	// they listen, where the caller must forward. It needs Linux's many loopback addresses.
	Proxied bool
	// OneHost puts the nodes of a new cluster on 127.0.0.1, as they are on macOS.
	OneHost bool
	// BeforeStart, if set, is called when the cluster's folder is whole and before any process is
	// started. It may look at the cluster, and must not change it through the handle.
	BeforeStart func(*Cluster) error
	// OnDelay, if set, is told once what is lacking if the cluster is slow to become ready.
	OnDelay func(lacking error)
}

// Check returns the first thing that is wrong with the counts.
func (o Options) Check() error {
	switch {
	case !slices.Contains([]int{0, 1, 3, 5}, o.Replicas):
		return fmt.Errorf("a cluster has 1, 3 or 5 replicas, not %d", o.Replicas)
	case o.Nodes < 0 || o.Nodes > MaxNodes:
		return fmt.Errorf("a cluster on one machine has 1 to %d nodes, not %d", MaxNodes, o.Nodes)
	case o.Racks < 0 || o.Racks > MaxNodes:
		return fmt.Errorf("a cluster on one machine has 1 to %d racks, not %d", MaxNodes, o.Racks)
	}
	return nil
}

// Up makes the cluster if Options.Dir holds none, starts whatever does not run, and waits until it is
// [Cluster.Ready]. If it fails, it stops what it started, and deletes the cluster if it made it.
func Up(ctx context.Context, o Options) (*Cluster, error) {
	dir, err := filepath.Abs(o.Dir)
	if err = cmp.Or(o.Check(), err); err != nil {
		return nil, err
	}
	if o.Binary, err = findBinary(o.Binary); err != nil {
		return nil, err
	}
	_, err = os.Stat(dir)
	madeFolder := errors.Is(err, fs.ErrNotExist)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the cluster's folder: %w", err)
	}

	c := &Cluster{dir: dir, onDelay: o.OnDelay}
	var made bool
	var started []*member
	since := time.Now()
	err = c.locked(func() (err error) {
		var m *manifest
		if m, made, err = c.prepare(o); err == nil && o.BeforeStart != nil {
			err = o.BeforeStart(c)
		}
		if err == nil {
			started, err = c.spawnMissing(m)
		}
		return err
	})
	if err == nil {
		err = c.await(ctx, All, since)
	}
	if err == nil {
		return c, nil
	}

	if made {
		err = errors.Join(err, c.holding(c.destroy))
	} else {
		err = errors.Join(err, end(started))
	}
	c.releasePorts()
	if madeFolder {
		_ = os.Remove(dir) // It stays if it holds anything.
	}
	return nil, err
}

// prepare returns the manifest of a founded cluster, and whether it wrote the first one.
func (c *Cluster) prepare(o Options) (m *manifest, made bool, err error) {
	m, err = c.read()
	isNew := errors.Is(err, ErrNoCluster)
	if isNew {
		m, err = c.plan(o)
	}
	if err != nil {
		return nil, false, err
	}
	m.Binary = o.Binary
	if has, asked := m.Members[0].Settings[storeSetting], o.Extra[Replicas].Settings[storeSetting]; m.Founded && asked != "" && asked != has {
		return nil, false, fmt.Errorf("the cluster in %s keeps its files in %s, which cannot change: leave out --file-store, or choose another folder", c.dir, cmp.Or(has, "its replicas' folders"))
	}
	if err := cmp.Or(c.checkShape(m, o), m.configure(o.Extra)); err != nil {
		return nil, false, err
	}
	if err := c.write(m); err != nil {
		return nil, false, err
	}
	if !m.Founded {
		err = c.found(m)
	}
	return m, isNew, err
}

func (c *Cluster) checkShape(m *manifest, o Options) error {
	same := func(what string, has, wanted int) error {
		if wanted != 0 && wanted != has {
			return fmt.Errorf("the number of %s of the cluster in %s is %d, not %d: purge it first, or choose another folder", what, c.dir, has, wanted)
		}
		return nil
	}
	return cmp.Or(
		same("replicas", len(m.withRole(auth.RoleRM)), o.Replicas),
		same("nodes", len(m.withRole(auth.RoleNM)), o.Nodes),
		same("racks", m.Racks, o.Racks),
	)
}

func (c *Cluster) spawnMissing(m *manifest) (started []*member, err error) {
	for _, p := range m.Members {
		if p.Last.running() {
			continue
		}
		if err := c.spawn(m, p); err != nil {
			return started, err
		}
		started = append(started, p)
	}
	return started, nil
}

func findBinary(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("find the plyard program: %w", err)
	}
	return filepath.Abs(path)
}
