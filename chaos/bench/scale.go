package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	scaleQueues = 100
	// largestBurst is the most grants over which the cost of one is taken.
	largestBurst = 2000
	// restAtTenth lets the work of growing die down, which would otherwise flatter the whole size.
	restAtTenth = 5 * heartbeatEvery
	// nodesPerReading leaves most of the cluster's story to other events than the nodes' joining.
	nodesPerReading = limits.KeptClusterEvents / 4
)

// ScaleOptions describe a run of [Scale].
type ScaleOptions struct {
	Nodes, Containers, Apps int           // At least ten of each, and a container for each application.
	OwnConnections          int           // How many of the nodes have one. The rest share theirs.
	Idle                    time.Duration // How long the whole cluster is left to itself.
	SnapshotEvery           uint64        // The replicas' setting.
}

type scale struct {
	ScaleOptions
	*site
	report   *Report
	etcdKill *Timing // nil without the peer
	asker    *asker
	masters  []*fleet.Master
	holding  int // containers
}

// Scale grows a cluster to a tenth of a size and then to the whole, and measures it there.
func Scale(ctx context.Context, setup Setup, o ScaleOptions) (*Report, error) {
	p := plot{nodes: min(o.Nodes, o.OwnConnections), conduct: fleet.Run, settings: map[string]string{"snapshot-every": strconv.FormatUint(o.SnapshotEvery, 10)}}
	return p.run(ctx, setup, func(ctx context.Context, site *site, r *Report) error {
		s, peak := &scale{ScaleOptions: o, site: site, report: r}, &Footprint{Name: "replicaPeak", What: "A replica's peak"}
		r.Footprints = []*Footprint{peak}
		if err := s.timeEtcd(ctx); err != nil {
			return err
		}
		return s.watchReplicas(ctx, peak, func() error { return s.run(ctx) })
	})
}

func (s *scale) run(ctx context.Context) error {
	atTenth := &Timing{Name: "burstAtTenth", What: "A burst of grants, at a tenth of the size"}
	atWhole := &Timing{Name: "burst", What: "A burst of grants", Beside: atTenth}
	return s.inStages(ctx, []stage{
		{what: "setting up the queues", do: func(ctx context.Context) error { return s.share(ctx, pb.Policy_POLICY_CAPACITY, scaleQueues) }},
		{what: "growing to a tenth of the size", do: func(ctx context.Context) error { return s.grow(ctx, 10) }},
		{what: "letting it rest", do: func(ctx context.Context) error { return pause(ctx, min(restAtTenth, s.Idle)) }},
		{what: "timing grants there", do: func(ctx context.Context) error { return s.timeGrants(ctx, atTenth) }, hasTrials: true},
		{what: "growing to the whole size", do: func(ctx context.Context) error { return s.grow(ctx, 1) }},
		{what: "starting a real master", do: func(ctx context.Context) (err error) { s.asker, err = s.startAsker(ctx, s.admin); return err }},
		{what: "leaving the cluster to itself", do: s.idle},
		{what: "timing grants", do: func(ctx context.Context) error { return s.timeGrants(ctx, atWhole) }, hasTrials: true},
		{what: "timing commits during snapshots", do: s.timeSnapshots, hasTrials: true},
		{what: "weighing the followers", do: s.weighFollowers},
		{what: "killing leaders", do: s.timeFailovers, hasTrials: true},
		{what: "counting", do: s.count},
	})
}

// timeEtcd comes first, so that the peer has an idle machine.
func (s *scale) timeEtcd(ctx context.Context) error {
	if s.Etcd == "" {
		return nil
	}
	s.Notify("killing etcd's leaders")
	peer, err := s.startEtcd(ctx)
	if err != nil {
		return err
	}
	defer peer.stop()
	s.etcdKill, _ = etcdTimings(peer)
	return s.inTurns(ctx, s.report, heartbeatEvery, trialPatience, s.etcdKill)
}

func (s *scale) burst() int { return min(s.Containers/10, largestBurst) }

// grow adds what is lacking to a fraction of the size. A tenth of the nodes have room for a burst.
func (s *scale) grow(ctx context.Context, divisor int) error {
	room := (s.Containers/10+s.burst())/(s.Nodes/10) + 2
	for lacking := s.Nodes/divisor - s.Census().Nodes; lacking > 0; lacking -= nodesPerReading {
		if err := s.addNodes(ctx, min(lacking, nodesPerReading), room); err != nil {
			return err
		}
		if err := s.readStory(ctx); err != nil {
			return err
		}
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

func (s *scale) idle(ctx context.Context) error {
	took, cpu, err := s.busiest(ctx, func() error { return pause(ctx, s.Idle) })
	if err == nil {
		s.report.add("idleCores", "The leader's cores that heartbeats alone keep busy", cpu.Seconds()/took.Seconds())
	}
	return err
}

func (s *scale) timeGrants(ctx context.Context, t *Timing) error {
	t.Count, t.measure = s.burst(), func(ctx context.Context) (time.Duration, error) {
		took, _, err := s.grant(ctx, workload{apps: 1, queues: scaleQueues, asks: 1, count: s.burst()})
		return took, err
	}
	return s.inTurns(ctx, s.report, leastRest, stagePatience, t)
}

// weighFollowers comes before any of them has led.
func (s *scale) weighFollowers(ctx context.Context) error {
	status, err := s.leader(ctx)
	if err != nil {
		return err
	}
	replicas, _, err := s.daemons(auth.RoleRM)
	follower, pids := &Footprint{Name: "follower", What: "A follower, after the snapshots"}, []int(nil)
	for _, r := range replicas {
		if r.Name != string(status.Leader) {
			pids = append(pids, r.PID)
			follower.weighFolder(s.cluster.DataDir(r.Name))
		}
	}
	s.report.Footprints = append(s.report.Footprints, follower)
	return errors.Join(err, follower.weigh(ctx, pids...))
}

// timeFailovers has a real master ask, on a connection of its own, among the crowd that lost its leader too.
func (s *scale) timeFailovers(ctx context.Context) error {
	grant := &Timing{Name: "leaderKill", What: "Leader killed, to the next grant", Beside: s.etcdKill}
	regroup := &Timing{Name: "nodesBack", What: "Leader killed, until every node follows the next"}
	s.report.Timings = append(s.report.Timings, grant, regroup)
	return s.eachTrial(ctx, func(ctx context.Context) error {
		if err := s.settle(ctx, s.holding); err != nil {
			return err
		}
		status, err := s.leader(ctx)
		if err != nil {
			return err
		}
		runtime.GC() // Or the fleet may collect its garbage on the cores that the failover needs.
		began := time.Now()
		heal, err := s.kill(ctx, string(status.Leader))
		if err != nil {
			return err
		}
		took, err := s.asker.timeGrant(ctx, began)
		if err != nil {
			return err
		}
		grant.Sample = append(grant.Sample, took)
		if err := s.settle(ctx, s.holding); err != nil {
			return err
		}
		regroup.Sample = append(regroup.Sample, time.Since(began))
		if err := errors.Join(heal(ctx), s.cluster.Ready(ctx)); err != nil {
			return fmt.Errorf("start %s again: %w", status.Leader, err)
		}
		return nil
	})
}

// count reports the size that the leader has at the end. Nobody died but the leaders that were killed.
func (s *scale) count(ctx context.Context) error {
	nodes, err := s.admin.Nodes(ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n *pb.Node) bool { return n.GetState() != pb.NodeState_NODE_STATE_RUNNING })
	_, queues, err := s.admin.Queues(ctx)
	if err != nil {
		return err
	}
	var apps, containers float64
	for _, q := range queues {
		if !q.GetParent() && q.GetPath() != string(fsm.DefaultQueue) {
			apps, containers = apps+float64(q.GetApps()), containers+float64(q.GetContainers())
		}
	}
	s.report.add("nodes", "Nodes", float64(len(nodes)))
	s.report.add("containers", "Containers", containers)
	s.report.add("apps", "Applications", apps)
	return s.addFalseAlarms(ctx, s.report, s.Census().Leaders-1-s.Trials)
}
