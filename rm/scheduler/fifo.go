package scheduler

import (
	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// FIFO serves applications by priority and then by age, whatever their queue. A later one may use
// room that an earlier one cannot, unless it is reserved.
type FIFO struct{ lenient }

// Schedule implements Scheduler.
func (f FIFO) Schedule(in Input) Plan { return schedule(f, in) }

// queues makes one leaf of the whole cluster.
func (FIFO) queues(state *fsm.State) []*fsm.Queue {
	spec := &pb.Queue{Ordering: pb.Ordering_ORDERING_FIFO}
	if q := state.Queue(fsm.DefaultQueue); q != nil {
		spec.MasterShare = q.Spec.MasterShare
	}
	return []*fsm.Queue{{Path: fsm.RootQueue, Spec: spec}}
}

func (FIFO) divide(m *Memo, _ []*queue) {
	if m.root.guarantee = m.total; m.root.Spec.MasterShare != nil {
		m.root.masterLimit = m.fraction(m.root.Spec.GetMasterShare(), m.total)
	}
}
