package fault

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/netproxy"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/wait"
)

// A Need is something that a fault takes beyond the API.
type Need int

// The needs.
const (
	Processes Need = 1 << iota // A cluster of the drill's own.
	Network                    // That, behind a proxy.
	Disks                      // That, with a file system for each daemon.
)

// Work is the load on a stage, which has the masters to strike.
type Work interface {
	Leader(context.Context) (string, error)
	Canary() ids.App
	Running(withCanary bool) []ids.App
}

// A Stage is a cluster with the means to harm it. One goroutine uses it, and heals faults in the
// reverse of the order in which it injected them.
type Stage struct {
	// Work must be set before the first fault.
	Work Work

	admin   *client.Client
	daemons map[auth.Role][]string
	lacks   map[Need]string // Why a need is not met.

	// These are nil on a live cluster, and the last two unless they are needed.
	cluster *local.Cluster
	network *netproxy.Network
	disks   map[string]*disk

	held    []string // The daemons that are in a fault's grip.
	inForce int
	killed  map[ids.Container]bool
}

func newStage() *Stage {
	return &Stage{daemons: map[auth.Role][]string{}, lacks: map[Need]string{}, killed: map[ids.Container]bool{}}
}

// Build starts a cluster that meets as many of the needs as this machine allows.
func Build(ctx context.Context, o local.Options, needs Need) (*Stage, error) {
	s := newStage()
	if runtime.GOOS != "linux" {
		s.lacks[Network] = "the proxy needs Linux's many loopback addresses"
	}
	o.Proxied, o.Extra = needs&Network != 0 && s.lacks[Network] == "", maps.Clone(o.Extra)
	o.BeforeStart = func(c *local.Cluster) error { return s.equip(c, o.Proxied, needs&Disks != 0) }
	for i := range o.Replicas {
		name := fmt.Sprintf("rm-%d", i+1)
		o.Extra[name] = local.Extra{Settings: map[string]string{ClockFlag: clockFile(o.Dir, name)}}
	}
	_, err := local.Up(ctx, o)
	if err == nil {
		s.admin, err = s.cluster.Client(client.WithGiveUpAfter(0))
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	return s, nil
}

func (s *Stage) equip(c *local.Cluster, proxied, disks bool) error {
	s.cluster = c
	members, err := c.Processes()
	if err != nil {
		return err
	}
	for _, p := range members {
		s.daemons[p.Role] = append(s.daemons[p.Role], p.Name)
	}
	if disks {
		if err := s.mountDisks(members); err != nil {
			s.lacks[Disks] = err.Error()
		}
	}
	if proxied {
		return s.startNetwork(members)
	}
	return nil
}

// Live takes somebody's own cluster as it is.
func Live(ctx context.Context, config *client.Config) (*Stage, error) {
	s := newStage()
	for _, need := range []Need{Processes, Network, Disks} {
		s.lacks[need] = "a live cluster is touched only through the API"
	}
	var err error
	if s.admin, err = client.New(config); err != nil {
		return nil, err
	}
	// This needs an admin and a quorum, as judging will.
	check, err := s.admin.Check(ctx)
	if err != nil {
		s.admin.Close()
		return nil, err
	}
	for _, r := range check.GetReplicas() {
		s.daemons[auth.RoleRM] = append(s.daemons[auth.RoleRM], r.GetName())
	}
	return s, nil
}

// Admin returns a client of the cluster.
func (s *Stage) Admin() *client.Client { return s.admin }

// Cluster returns nil if the cluster is live.
func (s *Stage) Cluster() *local.Cluster { return s.cluster }

// Lacks returns why a fault cannot be injected here, or nothing.
func (s *Stage) Lacks(f Fault) string { return s.lacks[f.Needs()] }

const (
	lookEvery      = 50 * time.Millisecond
	masterPatience = 90 * time.Second
)

// Settle waits until every daemon of the drill's own is back, and the canary has a master.
func (s *Stage) Settle(ctx context.Context) error {
	if s.cluster != nil {
		if err := s.cluster.Ready(ctx); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, masterPatience, fmt.Errorf("the canary has had no master for %s", masterPatience))
	defer cancel()
	for s.masterOf(ctx, s.Work.Canary()) == nil {
		if !wait.For(ctx, lookEvery) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// Close ends all that Build began. With keep, the cluster's folder stays, with its logs.
func (s *Stage) Close(keep bool) error {
	s.admin.Close()
	if s.cluster == nil {
		return nil
	}
	err := errors.Join(s.cluster.Down(false), s.release())
	if err == nil && !keep {
		err = s.cluster.Down(true)
	}
	return err
}

func (s *Stage) release() (err error) {
	if s.network != nil {
		s.network.Close()
	}
	for _, d := range s.disks {
		err = errors.Join(err, d.unmount())
	}
	return err
}

func (s *Stage) each(names []string, do func(name string) error) (err error) {
	for _, name := range names {
		err = errors.Join(err, do(name))
	}
	return err
}
