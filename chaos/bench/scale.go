package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	scaleQueues = 100
	// largestBurst is the most grants over which the cost of one is taken.
	largestBurst = 2000
)

// ScaleOptions describe a run of [Scale].
type ScaleOptions struct {
	Binary                  string // The plyard program.
	Nodes, Containers, Apps int    // At least ten of each, and a container for each application.
	Trials                  int
	Hold                    time.Duration // How long the whole cluster is left to itself.
	SnapshotEvery           uint64        // The replicas' setting.
	OnStage                 func(what string)
}

// ScaleResults are the results of [Scale].
type ScaleResults struct {
	// As the leader has them at the end.
	Nodes, Containers, Apps int
	// Nobody died but the leaders that were killed, so all of these are false.
	LostNodes, Elections int

	Peaks     map[string]Footprint // by replica
	IdleCores float64              // that the leader keeps busy with heartbeats alone

	GrantAtTenth, Grant Sample // a burst's time, for each of its grants
	CalmCommit          Sample
	SnapshotCommit      Sample // the worst in each trial
	Failover            Sample // from SIGKILL until a master has the next grant
	Regroup             Sample // and until every node follows the next leader
}

type scale struct {
	ScaleOptions
	*site
	results ScaleResults
	masters []*fleet.Master
	holding int // containers
}

// Scale grows a cluster to a tenth of a size and then to the whole, and measures it there.
func Scale(ctx context.Context, o ScaleOptions) (*ScaleResults, error) {
	s := &scale{ScaleOptions: o}
	p := plot{binary: o.Binary, nodes: o.Nodes, conduct: fleet.Run, settings: map[string]string{"snapshot-every": strconv.FormatUint(o.SnapshotEvery, 10)}}
	return &s.results, p.run(ctx, func(ctx context.Context, site *site) error {
		s.site = site
		peaks := s.watchFootprints(ctx)
		defer func() { s.results.Peaks = peaks() }()
		for _, step := range []struct {
			what string
			do   func(context.Context) error
		}{
			{"setting up the queues", func(ctx context.Context) error { return s.share(ctx, pb.Policy_POLICY_CAPACITY, scaleQueues) }},
			{"growing to a tenth of the size", func(ctx context.Context) error { return s.grow(ctx, 10) }},
			{"timing grants there", func(ctx context.Context) error { return s.timeGrants(ctx, &s.results.GrantAtTenth) }},
			{"growing to the whole size", func(ctx context.Context) error { return s.grow(ctx, 1) }},
			{"leaving the cluster to itself", s.hold},
			{"timing grants", func(ctx context.Context) error { return s.timeGrants(ctx, &s.results.Grant) }},
			{"timing commits during snapshots", s.timeSnapshots},
			{"killing leaders", s.timeFailovers},
			{"counting", s.count},
		} {
			o.OnStage(step.what)
			if err := stage(ctx, step.what, step.do); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *scale) burst() int { return min(s.Containers/10, largestBurst) }

// grow adds what is lacking to a fraction of the size. A tenth of the nodes have room for a burst.
func (s *scale) grow(ctx context.Context, divisor int) error {
	room := (s.Containers/10+s.burst())/(s.Nodes/10) + 2
	if err := s.AddNodes(ctx, s.Nodes/divisor-s.Census().Nodes, slots(room)); err != nil {
		return err
	}
	added, containers := make([]*fleet.Master, s.Apps/divisor-len(s.masters)), s.Containers/divisor-s.holding
	err := fleet.Each(ctx, len(added), func(ctx context.Context, i int) (err error) {
		if added[i], err = s.AddMaster(ctx, leaf(i, scaleQueues)); err != nil {
			return err
		}
		count := (containers + i) / len(added)
		if err := added[i].Ask(ctx, 1, count, slot); err != nil {
			return err
		}
		return added[i].Await(ctx, fleet.Tally{Granted: count})
	})
	if err != nil {
		return err
	}
	s.masters, s.holding = append(s.masters, added...), s.holding+containers
	return s.settle(ctx, s.holding)
}

func (s *scale) hold(ctx context.Context) error {
	took, cpu, err := s.busiest(ctx, func() error { return pause(ctx, s.Hold) })
	if err == nil {
		s.results.IdleCores = cpu.Seconds() / took.Seconds()
	}
	return err
}

func (s *scale) timeGrants(ctx context.Context, sample *Sample) error {
	for range s.Trials {
		took, _, err := s.grant(ctx, workload{apps: 1, queues: scaleQueues, asks: 1, count: s.burst()})
		if err != nil {
			return err
		}
		*sample = append(*sample, took/time.Duration(s.burst()))
	}
	return nil
}

// timeFailovers has a real master ask, on a connection of its own, among the crowd that lost its leader too.
func (s *scale) timeFailovers(ctx context.Context) error {
	asker, err := startAsker(ctx, s.admin)
	if err != nil {
		return err
	}
	defer asker.stop()
	for range s.Trials {
		if err := s.settle(ctx, s.holding); err != nil {
			return err
		}
		status, err := s.leader(ctx)
		if err != nil {
			return err
		}
		victim, began := string(status.Leader), time.Now()
		if err := s.cluster.Signal(victim, syscall.SIGKILL); err != nil {
			return err
		}
		if err := asker.getGrant(ctx); err != nil {
			return err
		}
		s.results.Failover = append(s.results.Failover, time.Since(began))
		if err := s.settle(ctx, s.holding); err != nil {
			return err
		}
		s.results.Regroup = append(s.results.Regroup, time.Since(began))
		if err := errors.Join(s.cluster.Kill(victim), s.cluster.Spawn(victim), s.cluster.Ready(ctx)); err != nil {
			return fmt.Errorf("start %s again: %w", victim, err)
		}
	}
	return nil
}

func (s *scale) count(ctx context.Context) error {
	nodes, err := s.admin.Nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if node.GetState() == pb.NodeState_NODE_STATE_RUNNING {
			s.results.Nodes++
		}
	}
	_, queues, err := s.admin.Queues(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		if !q.GetParent() && q.GetPath() != string(fsm.DefaultQueue) {
			s.results.Apps += int(q.GetApps())
			s.results.Containers += int(q.GetContainers())
		}
	}
	events, err := s.admin.Events(ctx, time.Time{})
	for _, event := range events {
		if event.GetKind() == "NODE_LOST" {
			s.results.LostNodes++
		}
	}
	s.results.Elections = s.Census().Leaders - 1 - s.Trials
	return err
}
