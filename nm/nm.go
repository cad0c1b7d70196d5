// Package nm is the NodeManager: it follows the leader, runs the containers that it is granted, and
// reports on them. It owns one data folder and three ports, and knows the ResourceManager only
// through rpc. It is not API.
//
// Package reconcile makes the decisions. This one tells it what happens and carries out its actions.
package nm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/plyard/plyard/gossip"
	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/nm/internal/filecache"
	"github.com/plyard/plyard/nm/internal/runner"
	"github.com/plyard/plyard/nm/internal/shuffle"
	"github.com/plyard/plyard/nm/reexec"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/enroll"
)

// Run serves as a NodeManager until ctx ends. Its containers run on, for the next Run to adopt.
func Run(ctx context.Context, config Config) error {
	if config.DataDir == "" {
		return errors.New("a NodeManager needs a data folder")
	}
	credentials, err := enroll.Daemon{
		Dir: config.credentialsDir(), Role: auth.RoleNM, Name: string(config.Name), Join: config.Join, Token: config.Token, Logger: config.Logger,
	}.Credentials(ctx)
	if err != nil {
		return err
	}
	if err := config.resolve(credentials.Identity()); err != nil {
		return err
	}
	config.findRack(ctx)
	m := &machine{config: config, credentials: credentials}
	if err = m.open(); err == nil {
		err = serve(ctx, m)
	}
	return errors.Join(err, m.close())
}

// A machine is what a NodeManager holds of the computer that it runs on.
type machine struct {
	config      Config
	credentials *auth.Credentials

	dir          *datadir.Dir
	rpc, metrics net.Listener
	address      string // Where others reach rpc.
	aliases      []string
	hadoop       net.Listener // Nil unless it is enabled.
	gossip       *gossip.Member
	account      account // See accountFor.
	program      string  // Runs built-in masters.
	runner       *runner.Runner
	cache        *filecache.Cache
	shuffles     *shuffle.Store

	closers []func() error
}

// open takes all that could be refused, before anything is heard of the node.
func (m *machine) open() error {
	for _, step := range []func() error{m.openFolder, m.listen, m.openRunner, m.openCache, m.openShuffles} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) close() (err error) {
	for _, closer := range slices.Backward(m.closers) {
		if failure := closer(); !errors.Is(failure, net.ErrClosed) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (m *machine) openFolder() (err error) {
	if m.account, err = chooseAccount(m.config); err != nil {
		return err
	}
	if m.dir, err = datadir.Open(m.config.DataDir); err != nil {
		return err
	}
	m.closers = append(m.closers, m.dir.Close)
	return m.account.admit(m.dir)
}

func (m *machine) listen() (err error) {
	c := m.config
	if m.rpc, err = m.listenOn("gRPC", c.Port); err != nil {
		return err
	}
	if m.metrics, err = m.listenOn("metrics", c.MetricsPort); err != nil {
		return err
	}
	if c.HadoopPort != 0 {
		if m.hadoop, err = m.listenOn("Hadoop's protocol", c.HadoopPort); err != nil {
			return err
		}
	}
	m.address = hostPort(c.Advertise, m.rpc.Addr().(*net.TCPAddr).Port)
	m.aliases = findAliases(m.rpc.Addr().(*net.TCPAddr).IP)
	m.gossip, err = gossip.Start(gossip.Config{
		Name:       string(c.Name),
		Role:       auth.RoleNM,
		Bind:       hostPort(c.Bind, c.GossipPort),
		Advertise:  hostPort(c.Advertise, c.GossipPort),
		Key:        m.credentials.GossipKey(),
		RPCAddress: m.address,
		Logger:     c.Logger,
	})
	if err != nil {
		return err
	}
	m.closers = append(m.closers, m.gossip.Close)
	return nil
}

func (m *machine) listenOn(purpose string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", hostPort(m.config.Bind, port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve %s: %w; free that address, or choose another", purpose, err)
	}
	m.closers = append(m.closers, listener.Close)
	return listener, nil
}

func (m *machine) openRunner() (err error) {
	c := m.config
	if m.program, err = findProgram(m.dir, c.Executable); err != nil {
		return err
	}
	mode := runner.CgroupsRequired
	if c.AllowNoCgroups {
		mode = runner.CgroupsPreferred
	}
	m.runner, err = runner.Open(runner.Config{
		Dir:          m.dir.Runner(),
		Name:         c.Name,
		ShimCommand:  []string{m.program, reexec.ShimCommand},
		Cgroups:      mode,
		CgroupParent: c.CgroupParent,
		HardCPUCap:   c.HardCPUCap,
		MaxProcesses: c.MaxProcesses,
		Logger:       c.Logger,
	})
	if errors.Is(err, runner.ErrNoCgroups) {
		return fmt.Errorf("%w; run as root or in a delegated cgroup, or pass --allow-no-cgroups to run containers without limits", err)
	} else if err != nil {
		return err
	}
	m.closers = append(m.closers, m.runner.Close)
	if enforced, reason := m.runner.Enforced(); !enforced {
		c.Logger.Warn("containers' limits are not enforced", "reason", reason)
	}
	return nil
}

func (m *machine) openCache() (err error) {
	m.cache, err = filecache.Open(filecache.Config{
		Dir:      m.dir.Cache(),
		MaxBytes: max(m.config.CacheBytes, 1), // To the cache, 0 means its default.
	})
	return err
}

func (m *machine) openShuffles() (err error) {
	m.shuffles, err = shuffle.Open(m.dir.Shuffle())
	return err
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
