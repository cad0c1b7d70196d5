package bench

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// spareFiles is how many open files a process needs beside one for each node's own connection.
const spareFiles = 1000

// fleetGCPercent spends memory to leave more of the machine's time to the replicas.
const fleetGCPercent = 200

// slot is the size of every container that a fleet asks for.
var slot = slots(1)

func slots(n int) *pb.Resources { return &pb.Resources{MemoryMib: int64(n) << 10, Vcores: int64(n)} }

// A site is a testbed with a fleet for its nodes and masters.
type site struct {
	*testbed
	*fleet.Fleet
}

// A plot describes a site.
type plot struct {
	nodes    int // the most that it will have on connections of their own
	conduct  fleet.Conduct
	settings map[string]string // of the replicas
}

// run gives a benchmark a new site, and a context that ends if a member of its fleet fails.
func (p plot) run(ctx context.Context, setup Setup, benchmark func(context.Context, *site, *Report) error) (*Report, error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	} else if need := uint64(p.nodes + spareFiles); files.Cur < need {
		return nil, fmt.Errorf("%d nodes on their own connections need %d open files, and the limit is %d: raise it with ulimit -n", p.nodes, need, files.Cur)
	}
	defer debug.SetGCPercent(debug.SetGCPercent(fleetGCPercent))
	options := local.Options{NoNodes: true, Extra: map[string]local.Extra{local.Replicas: {Settings: p.settings}}}
	return setup.run(ctx, options, func(b *testbed, r *Report) (err error) {
		config := fleet.Config{Issue: b.cluster.Issue, Conduct: p.conduct, OwnConnections: p.nodes}
		if config.Admin, err = auth.Load(b.cluster.AdminDir()); err != nil {
			return err
		}
		replicas, _, err := b.daemons(auth.RoleRM)
		if err != nil {
			return err
		}
		for _, replica := range replicas {
			config.Replicas = append(config.Replicas, replica.GRPCAddress)
		}
		members, life, err := fleet.New(ctx, config)
		if err != nil {
			return err
		}
		defer members.Close()
		if err = benchmark(life, &site{b, members}, r); err != nil && life.Err() != nil {
			return context.Cause(life)
		}
		return err
	})
}

// addNodes adds nodes that each have room for so many containers.
func (s *site) addNodes(ctx context.Context, count, room int) error {
	return within(ctx, stagePatience, "add nodes", func(ctx context.Context) error { return s.AddNodes(ctx, count, slots(room)) })
}

// leaf returns the queue of the i-th application.
func leaf(i, queues int) string { return fmt.Sprintf("root.queue-%d", i%queues+1) }

// share sets a policy with so many equal queues, and keeps the default one.
func (s *site) share(ctx context.Context, policy pb.Policy, queues int) error {
	config := &pb.QueueConfig{
		Scheduling: fsm.DefaultScheduling(policy),
		Queues:     []*pb.Queue{fsm.DefaultSpec(policy, fsm.RootQueue, true), fsm.DefaultSpec(policy, fsm.DefaultQueue, false)},
	}
	for i := range queues {
		config.Queues = append(config.Queues, fsm.DefaultSpec(policy, ids.Queue(leaf(i, queues)), false))
	}
	_, err := s.admin.ApplyQueues(ctx, config)
	return err
}

// settle waits until every node follows the leader, and the nodes hold so many containers.
func (s *site) settle(ctx context.Context, containers int) error {
	var last fleet.Census
	err := poll(ctx, 50*time.Millisecond, func() (bool, error) {
		last = s.Census()
		if last.ExpiredMasters > 0 {
			return false, fmt.Errorf("the leader has expired %d masters that sent their heartbeats", last.ExpiredMasters)
		}
		return last.Following == last.Nodes && last.Containers == containers, nil
	})
	if err != nil {
		return fmt.Errorf("%d of %d nodes follow the leader, with %d of %d containers: %w", last.Following, last.Nodes, last.Containers, containers, err)
	}
	return nil
}

// A workload is applications that ask at one moment.
type workload struct {
	apps, queues int
	asks, count  int // Each application has so many asks, each for count containers.
}

func (w workload) containers() int { return w.apps * w.asks * w.count }

// grant times a workload from its first ask until every master has heard of all its grants, and then
// clears it away.
func (s *site) grant(ctx context.Context, w workload) (took, cpu time.Duration, err error) {
	// The fleet must not collect its garbage on the cores that the replicas need.
	runtime.GC()
	debug.SetGCPercent(-1)
	before, masters := s.Census().Containers, make([]*fleet.Master, w.apps)
	err = fleet.Each(ctx, w.apps, func(ctx context.Context, i int) (err error) {
		masters[i], err = s.AddMaster(ctx, leaf(i, w.queues))
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	took, cpu, err = s.busiest(ctx, func() error {
		all, ctx := errgroup.WithContext(ctx) // No master waits for another.
		for _, m := range masters {
			all.Go(func() error {
				if err := m.Ask(ctx, w.asks, w.count, slot); err != nil {
					return err
				}
				return m.Await(ctx, fleet.Tally{Granted: w.asks * w.count})
			})
		}
		return all.Wait()
	})
	debug.SetGCPercent(fleetGCPercent)
	if err == nil {
		err = s.settle(ctx, before+w.containers())
	}
	if err == nil {
		err = fleet.Each(ctx, w.apps, func(ctx context.Context, i int) error { return masters[i].Finish(ctx) })
	}
	if err == nil {
		err = s.settle(ctx, before)
	}
	return took, cpu, err
}
