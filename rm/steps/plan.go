package steps

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
)

const (
	// Batch is a leader's Limit, and takes some tens of milliseconds to apply. In a rush much of the cost is for each
	// batch, however large: a message to each of its nodes and masters, and a commit from each master.
	Batch = 8000
	// batchBytes leaves a log entry room for reservations, and commandBytes for its stamp.
	batchBytes, commandBytes = 448 << 10, 508 << 10
)

// A Planner gives room and takes it back, for one term. One goroutine does both, so that neither
// decides behind the other's back. Times are the cluster's clock.
type Planner struct {
	Scheduler scheduler.Scheduler
	Ready     func(ids.Node) bool
	ReadyLog  scheduler.ReadyLog
	// Limit is the most placements in one command.
	Limit int

	memo      scheduler.Memo
	preemptor scheduler.Preemptor
}

func (p *Planner) input(state *fsm.State, now time.Duration) scheduler.Input {
	return scheduler.Input{State: state, Ready: p.Ready, ReadyLog: p.ReadyLog, Now: now, Limit: p.Limit, LimitBytes: batchBytes, Memo: &p.memo}
}

// Plan returns the next batch of grants.
func (p *Planner) Plan(state *fsm.State, now time.Duration) scheduler.Plan {
	return fitted(p.Scheduler.Schedule(p.input(state, now)))
}

// fitted leaves the reservations that a log entry has no room for to a later plan.
func fitted(plan scheduler.Plan) scheduler.Plan {
	for len(plan.Reservations) > 0 && proto.Size(plan.Command()) > commandBytes {
		plan.Reservations = plan.Reservations[:len(plan.Reservations)/2]
	}
	return plan
}

// Preempt returns a round's claims, if a round is due. It follows a plan with nothing to grant, and
// its Wake is the earlier of the two.
func (p *Planner) Preempt(state *fsm.State, idle scheduler.Plan, now time.Duration) scheduler.Plan {
	plan := fitted(p.preemptor.Step(p.input(state, now)))
	if idle.Wake != 0 && (plan.Wake == 0 || idle.Wake < plan.Wake) {
		plan.Wake = idle.Wake
	}
	return plan
}
