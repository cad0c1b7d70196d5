package check

import (
	"github.com/plyard/plyard/chaos/history"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// queues goes by the highest maximum that each has had: a queue keeps what it holds when nodes are lost.
func queues(h *history.History, v *Verdict) {
	for path, queue := range h.Queues {
		if queue.Peak.MemoryMiB > queue.Capacity.MemoryMiB || queue.Peak.VCores > queue.Capacity.VCores {
			v.violated("queue %s held %s, and its maximum is %s", path, queue.Peak, queue.Capacity)
		}
	}
	preempted := 0
	for _, job := range h.Jobs {
		for _, c := range job.Containers {
			if c.GetEnding().GetCause() == pb.Cause_CAUSE_PREEMPTED {
				preempted++
			}
		}
	}
	v.Evidence = Count(len(h.Queues), "queue") + ", " + Count(preempted, "container") + " preempted"
}
