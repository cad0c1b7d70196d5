package workload

import (
	"time"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const lookEvery = 400 * time.Millisecond

func (w *Workload) watchReplicas() {
	w.watch(func() (map[string]string, error) {
		status, err := w.clients[0].Status(w.ctx)
		if err != nil {
			return nil, err
		}
		troubles := map[string]string{}
		for _, r := range status.Replicas {
			if r.Report == nil && r.Name != "" {
				troubles[string(r.Name)] = "not answering"
			} else if !r.Healthy && r.Name != "" {
				troubles[string(r.Name)] = "unhealthy"
			}
		}
		return troubles, nil
	})
}

func (w *Workload) watchNodes() {
	w.watch(func() (map[string]string, error) {
		nodes, err := w.clients[0].Nodes(w.ctx)
		troubles := map[string]string{}
		w.Recorder.Use(func(h *history.History) {
			for _, node := range nodes {
				name := ids.Node(node.GetInfo().GetName())
				h.Nodes[name] = h.Nodes[name].With(node.GetInfo().GetCapacity(), node.GetAllocated())
				if state := node.GetState(); state != pb.NodeState_NODE_STATE_RUNNING {
					troubles[string(name)] = pb.EnumName(state)
				} else if !node.GetConnected() {
					troubles[string(name)] = "not connected"
				}
			}
		})
		return troubles, err
	})
}

// watch records the troubles that look finds, by subject. One counts if two looks in a row find it,
// as a failover leaves everyone out of touch for a moment, and unless it was there from the start.
func (w *Workload) watch(look func() (map[string]string, error)) {
	type trouble struct{ subject, label string }
	const old, unconfirmed = -2, -1
	type sighting struct {
		since time.Duration
		span  int // Its place in the history, or one of the constants.
	}
	open := map[trouble]sighting{}
	first, _ := look() // If it fails, nothing is taken for old.
	for subject, label := range first {
		open[trouble{subject, label}] = sighting{span: old}
	}
	w.every(w.ctx, lookEvery, func() {
		found, err := look()
		if err != nil {
			return
		}
		now, still := w.Recorder.Now(), map[trouble]sighting{}
		for subject, label := range found {
			s, known := open[trouble{subject, label}]
			switch {
			case !known:
				s = sighting{now, unconfirmed}
			case s.span == unconfirmed:
				w.Tell(subject + " is " + label)
				w.Recorder.Use(func(h *history.History) {
					s.span, h.Troubles = len(h.Troubles), append(h.Troubles, history.Span{From: s.since, To: now, Subject: subject, Label: label})
				})
			case s.span != old:
				w.Recorder.Use(func(h *history.History) { h.Troubles[s.span].To = now })
			}
			still[trouble{subject, label}] = s
		}
		open = still
	})
}
