package check

import (
	"slices"

	"github.com/plyard/plyard/chaos/history"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// These three tell what the replay of the journal has found. Package journal argues why that is sound.

// unaudited is the evidence where there is no journal, as on a live cluster.
const unaudited = "no journal"

func queues(h *history.History, v *Verdict) {
	if v.Evidence = unaudited; h.Audit == nil {
		return
	}
	preempted := 0
	for _, job := range h.Jobs {
		for _, c := range job.Containers {
			if c.GetEnding().GetCause() == pb.Cause_CAUSE_PREEMPTED {
				preempted++
			}
		}
	}
	v.Evidence = Count(h.Audit.Granted.Containers, "grant") + ", " + Count(h.Audit.QueueFiles, "queue file") + ", " + Count(preempted, "container") + " preempted"
	v.Violations = append(v.Violations, h.Audit.PastLimits...)
	if h.Audit.Granted.Containers == 0 {
		v.violated("no grant was audited")
	}
	if !slices.ContainsFunc(h.Check.GetReplicas(), func(r *pb.ReplicaHash) bool { return r.GetHash() == h.Audit.Hash }) {
		v.violated("the journal does not lead to any replica's state, so its audit says nothing")
	}
}

func idling(h *history.History, v *Verdict) {
	if v.Evidence = unaudited; h.Audit == nil {
		return
	}
	v.Evidence = Count(h.Audit.Passes, "idle moment")
	v.Violations = append(v.Violations, h.Audit.Idling...)
	if h.Audit.Passes == 0 {
		v.violated("no pass of the scheduler was audited")
	}
}

func placement(h *history.History, v *Verdict) {
	if v.Evidence = unaudited; h.Audit == nil {
		return
	}
	v.Evidence = Count(h.Audit.Granted.Bound, "bound grant") + ", " + Count(h.Audit.Granted.InGangs, "grant") + " in gangs"
	v.Violations = append(v.Violations, h.Audit.Misplaced...)
}
