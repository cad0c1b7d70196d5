// Package rm is a ResourceManager replica. It owns one data folder and four ports, applies the Raft
// log and, while it leads, schedules and serves. It is not API.
//
// This package puts the parts together. The decisions are made in fsm, scheduler and liveness.
package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/gossip"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/internal/dialer"
	"github.com/plyard/plyard/rm/internal/files"
	"github.com/plyard/plyard/rm/internal/gate"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/internal/metrics"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Run serves as a replica until ctx ends. A leader hands over before it returns.
func Run(ctx context.Context, config Config) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	f, err := makeFolder(config.DataDir)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := cmp.Or(f.checkFinished(), f.finishRecovery()); err != nil {
		return err
	}
	return run(ctx, config)
}

// run needs complete settings, and their data folder held.
func run(ctx context.Context, config Config) (err error) {
	// The parts outlive ctx by the time that handing over takes.
	life, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(nil)
	m := &manager{config: config, life: life, fail: fail, scheduler: scheduler.Configured{}}
	if err = m.loadCredentials(ctx); err != nil {
		return err
	}
	if err = m.open(); err == nil {
		err = m.serve(ctx)
	}
	return errors.Join(err, m.close())
}

// A manager is one running replica.
type manager struct {
	config    Config
	life      context.Context
	fail      context.CancelCauseFunc
	scheduler scheduler.Scheduler

	credentials  *auth.Credentials
	authority    *auth.Authority
	machine      *machine.Machine
	log          *replica.Replica[error]
	self         *pb.Replica
	rpc, metrics net.Listener
	gossip       *gossip.Member
	dialer       *dialer.Dialer
	files        *files.Store
	guard        *auth.Guard
	gate         *gate.Gate
	intake       gate.Intake
	totals       *metrics.Cluster
	timers       *metrics.Timers

	hadoop, hadoopREST net.Listener // Each is nil unless it is enabled.

	closers []func() error
}

// open takes all that could be refused.
func (m *manager) open() error {
	for _, step := range []func() error{m.listen, m.openLog, m.listenForHadoop, m.openFiles} {
		if err := step(); err != nil {
			return err
		}
	}
	m.guard = auth.NewGuard(auth.Methods(), m.credentials)
	m.guard.Revoked = m.revoked
	throttle := gate.NewThrottle(m.config.UserRate)
	m.gate = gate.New(func() bool { return m.log.Status().State == replica.Leader }, m.directions, func(ctx context.Context, method string) error {
		if err := m.guard.CheckRevoked(ctx); err != nil {
			return err
		}
		return throttle.Admit(ctx, method)
	})
	return nil
}

func (m *manager) close() (err error) {
	for _, closer := range slices.Backward(m.closers) {
		if failure := closer(); !errors.Is(failure, net.ErrClosed) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (m *manager) listen() (err error) {
	c := m.config
	if m.rpc, err = m.listenOn("gRPC", c.Port); err != nil {
		return err
	}
	if m.metrics, err = m.listenOn("metrics", c.MetricsPort); err != nil {
		return err
	}
	m.gossip, err = gossip.Start(gossip.Config{
		Name:       string(c.Name),
		Role:       auth.RoleRM,
		Bind:       c.bound(c.GossipPort),
		Advertise:  c.advertised(c.GossipPort),
		Key:        m.credentials.GossipKey(),
		RPCAddress: c.advertised(c.Port),
		Logger:     c.Logger,
	})
	if err == nil {
		m.closers = append(m.closers, m.gossip.Close)
	}
	return err
}

func (m *manager) listenOn(purpose string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", m.config.bound(port))
	if err != nil {
		return nil, fmt.Errorf("cannot serve %s: %w; free that address, or choose another", purpose, err)
	}
	m.closers = append(m.closers, listener.Close)
	return listener, nil
}

func (m *manager) openLog() error {
	c := m.config
	listener, err := m.listenOn("Raft", c.RaftPort)
	if err != nil {
		return err
	}
	m.machine, m.totals, m.timers = machine.New(m.fail), metrics.NewCluster(), metrics.NewTimers()
	if m.machine.Observer = m.totals; c.Journal != nil {
		m.machine.Applying, m.scheduler = c.Journal.Applying, c.Journal
	}
	m.log, err = replica.Open(replica.Config{
		Dir:             filepath.Join(c.DataDir, raftFolder),
		Listener:        listener,
		Advertise:       c.advertised(c.RaftPort),
		TLS:             m.raftTLS(),
		ElectionTimeout: c.ElectionTimeout,
		SnapshotEvery:   c.SnapshotEvery,
		TrailingEntries: c.TrailingEntries,
		Logger:          c.Logger,
		Observer:        m.timers,
	}, m.machine)
	if err != nil {
		return err
	}
	m.closers = append(m.closers, m.log.Close)
	if len(m.log.Members()) == 0 && len(c.Join) == 0 {
		return fmt.Errorf("the replica in %s belongs to no cluster yet: pass --join with the address of one that does", c.DataDir)
	}
	m.self = &pb.Replica{
		Name: string(c.Name), Id: string(m.log.ID()), MaxVersion: fsm.Version,
		Address: c.advertised(c.Port), RaftAddress: c.advertised(c.RaftPort), GossipAddress: m.gossip.Address(),
		MetricsAddress: c.advertised(c.MetricsPort), FileStore: c.Store.place(),
	}
	return nil
}

func (m *manager) openFiles() error {
	disk, err := blobs.Open(filepath.Join(m.config.DataDir, filesFolder))
	if err != nil {
		return err
	}
	shared, err := m.openSharedStore()
	if err != nil {
		return err
	}
	m.dialer = dialer.New(m.credentials)
	m.files = files.New(m.life, files.Config{
		Name: m.config.Name, Disk: disk, Shared: shared, Machine: m.machine, Log: m.log, Dialer: m.dialer, Logger: m.config.Logger,
		QuotaBytes: m.config.FileQuotaBytes, MinFreeBytes: m.config.MinFreeDiskBytes,
		UserQuotaBytes: m.config.UserStagingBytes, UploadTimeout: m.config.UploadTimeout,
	})
	return nil
}
