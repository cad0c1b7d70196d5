package bench

import (
	"context"
	"fmt"

	"github.com/plyard/plyard/chaos/bench/fleet"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// ScheduleQueues is how many queues share the cluster in [Schedule], and so how many large applications.
const ScheduleQueues = 2

// ScheduleOptions describe a run of [Schedule].
type ScheduleOptions struct {
	Binary     string // The plyard program.
	Nodes      int
	Containers int // in one trial; a multiple of Apps and of ScheduleQueues
	Apps       int // small ones
	Trials     int
	OnRound    func(done int)
}

// A Rate holds the times in which one workload was granted under one policy.
type Rate struct {
	Policy pb.Policy
	// Large is YuniKorn's workload: one application in each queue, with an ask for each container.
	// The other has many applications, with one ask each.
	Large        bool
	Apps, Grants int
	Took         Sample
	LeaderCPU    Sample
}

// Schedule times how long the replicas take to commit grants and to tell their masters. Each round has
// one trial of each kind.
func Schedule(ctx context.Context, o ScheduleOptions) (rates []Rate, err error) {
	workloads := []workload{
		{apps: ScheduleQueues, queues: ScheduleQueues, asks: o.Containers / ScheduleQueues, count: 1},
		{apps: o.Apps, queues: ScheduleQueues, asks: 1, count: o.Containers / o.Apps},
	}
	for _, policy := range []pb.Policy{pb.Policy_POLICY_CAPACITY, pb.Policy_POLICY_FAIR} {
		for i, w := range workloads {
			rates = append(rates, Rate{Policy: policy, Large: i == 0, Apps: w.apps, Grants: w.containers()})
		}
	}
	return rates, plot{binary: o.Binary, nodes: o.Nodes, conduct: fleet.Wait}.run(ctx, func(ctx context.Context, s *site) error {
		err := stage(ctx, "add the nodes", func(ctx context.Context) error { return s.AddNodes(ctx, o.Nodes, slots(o.Containers/o.Nodes+1)) })
		if err != nil {
			return err
		}
		for round := range o.Trials {
			for i := range rates {
				trial := func(ctx context.Context) error { return rates[i].measure(ctx, s, workloads[i%len(workloads)]) }
				if err := stage(ctx, fmt.Sprintf("round %d", round+1), trial); err != nil {
					return err
				}
			}
			o.OnRound(round + 1)
		}
		return nil
	})
}

func (r *Rate) measure(ctx context.Context, s *site, w workload) error {
	if err := s.share(ctx, r.Policy, w.queues); err != nil {
		return err
	}
	took, cpu, err := s.grant(ctx, w)
	r.Took, r.LeaderCPU = append(r.Took, took), append(r.LeaderCPU, cpu)
	return err
}
