package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// stagePatience turns a stage that hangs into an error.
	stagePatience = 10 * time.Minute
	// spareFiles is how many open files a process needs beside one for each node.
	spareFiles = 1000
)

// slot is the size of every container that a fleet asks for.
var slot = slots(1)

func slots(n int) *pb.Resources { return &pb.Resources{MemoryMib: int64(n) << 10, Vcores: int64(n)} }

// A site is three replicas, with a fleet for their nodes and masters.
type site struct {
	*fleet.Fleet
	cluster  *local.Cluster
	admin    *client.Client
	replicas []string // their names
}

// A plot describes a site.
type plot struct {
	binary   string
	nodes    int // the most that it will have
	conduct  fleet.Conduct
	settings map[string]string // of the replicas
}

// run calls measure with a new site, and removes the site.
func (p plot) run(ctx context.Context, measure func(context.Context, *site) error) (err error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	} else if need := uint64(p.nodes + spareFiles); files.Cur < need {
		return fmt.Errorf("%d nodes need %d open files, and the limit is %d: raise it with ulimit -n", p.nodes, need, files.Cur)
	}
	dir, err := os.MkdirTemp("", "plyard-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s := &site{}
	s.cluster, err = local.Up(ctx, local.Options{Dir: dir, Binary: p.binary, NoNodes: true, Extra: map[string]local.Extra{local.Replicas: {Settings: p.settings}}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.cluster.Down(true)) }()
	if s.admin, err = s.cluster.Client(); err != nil {
		return err
	}
	defer s.admin.Close()

	config := fleet.Config{Issue: s.cluster.Issue, Conduct: p.conduct}
	if config.Admin, err = auth.Load(s.cluster.AdminDir()); err != nil {
		return err
	}
	replicas, err := s.cluster.Processes()
	if err != nil {
		return err
	}
	for _, r := range replicas {
		s.replicas, config.Replicas = append(s.replicas, r.Name), append(config.Replicas, r.GRPCAddress)
	}
	if s.Fleet, ctx, err = fleet.New(ctx, config); err != nil {
		return err
	}
	defer s.Close()
	if err = measure(ctx, s); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// stage gives one step of a benchmark a time limit, and its errors a name.
func stage(ctx context.Context, what string, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stagePatience, fmt.Errorf("it took longer than %s", stagePatience))
	defer cancel()
	if err := do(ctx); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	return nil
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

// leader waits for a quorum.
func (s *site) leader(ctx context.Context) (status *client.ClusterStatus, err error) {
	err = poll(ctx, 10*time.Millisecond, func() (_ bool, err error) {
		status, err = s.admin.Status(ctx)
		return err == nil && status.HasQuorum, err
	})
	return status, err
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
	before, masters := s.Census().Containers, make([]*fleet.Master, w.apps)
	err = fleet.Each(ctx, w.apps, func(ctx context.Context, i int) (err error) {
		masters[i], err = s.AddMaster(ctx, leaf(i, w.queues))
		return err
	})
	if err != nil {
		return 0, 0, err
	}
	took, cpu, err = s.busiest(ctx, func() error {
		err := fleet.Each(ctx, w.apps, func(ctx context.Context, i int) error { return masters[i].Ask(ctx, w.asks, w.count, slot) })
		for i := 0; err == nil && i < w.apps; i++ {
			err = masters[i].Await(ctx, fleet.Tally{Granted: w.asks * w.count})
		}
		return err
	})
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
