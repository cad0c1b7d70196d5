package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/plyard/plyard/chaos/bench/fleet"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// ScheduleQueues is how many queues share the cluster in [Schedule], and so how many large applications.
const ScheduleQueues = 2

// scheduleRest lets the replicas collect the garbage of the last trial, as they do in any lull.
const scheduleRest = 1500 * time.Millisecond

// ScheduleOptions describe a run of [Schedule].
type ScheduleOptions struct {
	Nodes      int
	Containers int // in one trial; a multiple of Apps and of ScheduleQueues
	Apps       int // small ones
}

// Schedule times how long the replicas take to commit grants and to tell their masters.
func Schedule(ctx context.Context, setup Setup, o ScheduleOptions) (*Report, error) {
	// The large workload is YuniKorn's: one application in each queue, with an ask for each container.
	large := workload{apps: ScheduleQueues, queues: ScheduleQueues, asks: o.Containers / ScheduleQueues, count: 1}
	small := workload{apps: o.Apps, queues: ScheduleQueues, asks: 1, count: o.Containers / o.Apps}
	return plot{nodes: o.Nodes, conduct: fleet.Wait}.run(ctx, setup, func(ctx context.Context, s *site, r *Report) error {
		if err := s.addNodes(ctx, o.Nodes, o.Containers/o.Nodes+1); err != nil {
			return err
		}
		cpu := map[*Timing]Sample{}
		kind := func(size string, w workload, name string, policy pb.Policy) *Timing {
			t := &Timing{Name: size + name, What: fmt.Sprintf("%d grants to %d applications, under %s", o.Containers, w.apps, name), Count: o.Containers}
			t.measure = func(ctx context.Context) (time.Duration, error) {
				if err := s.share(ctx, policy, w.queues); err != nil {
					return 0, err
				}
				if err := pause(ctx, scheduleRest); err != nil {
					return 0, err
				}
				took, used, err := s.grant(ctx, w)
				cpu[t] = append(cpu[t], used)
				return took, err
			}
			return t
		}
		err := s.inTurns(ctx, r, leastRest, stagePatience,
			kind("large", large, "Capacity", pb.Policy_POLICY_CAPACITY), kind("small", small, "Capacity", pb.Policy_POLICY_CAPACITY),
			kind("large", large, "Fair", pb.Policy_POLICY_FAIR), kind("small", small, "Fair", pb.Policy_POLICY_FAIR))
		for _, t := range r.Timings {
			r.add(t.Name+"CpuMicrosPerGrant", "Microseconds of the leader's CPU for one grant of "+t.Name, float64(cpu[t].Median().Microseconds())/float64(t.Count))
		}
		return err
	})
}
