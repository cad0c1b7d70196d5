package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/wait"
)

// changeEvery is long enough for limits to bind and for preemption to act between two queue files.
const changeEvery = 3 * time.Second

// An operator changes the queues and the nodes' traits under the load, one call after another.
type operator struct {
	*Workload
	dice  *rand.Rand
	nodes []ids.Node
	round uint64
}

// startOperator returns once the first round of changes is made, which the jobs rely on.
func (w *Workload) startOperator(ctx context.Context) error {
	if !w.Queues && !w.Placement {
		return nil
	}
	o := &operator{Workload: w, dice: rand.New(rand.NewPCG(w.Seed, 1<<32))}
	nodes, err := w.clients[0].Nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		o.nodes = append(o.nodes, ids.Node(node.GetInfo().GetName()))
	}
	if err := o.changeAll(ctx); err != nil {
		return err
	}
	w.jobs.Go(func() {
		for more := true; more; {
			more = wait.For(w.submitting, changeEvery)
			o.round++
			_ = o.changeAll(w.ctx) // It is on record.
		}
	})
	return nil
}

func (o *operator) changeAll(ctx context.Context) (err error) {
	if o.Placement {
		err = o.furnish(ctx)
	}
	if o.Queues && err == nil {
		err = o.shareOut(ctx)
	}
	return err
}

// change records a call, which the client repeats until it is answered or ctx ends.
func (o *operator) change(ctx context.Context, to history.Setting, call func() error) error {
	change := history.Change{Setting: to}
	change.From = o.Recorder.Now()
	err := call()
	if change.To, change.Answered = o.Recorder.Now(), err == nil; err != nil && ctx.Err() == nil {
		change.Failure = err.Error()
	}
	o.Recorder.Use(func(h *history.History) { h.Changes = append(h.Changes, change) })
	if err != nil {
		return fmt.Errorf("cannot change the drill's %s: %w", to.Subject, err)
	}
	return nil
}
