package metrics

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/monitor"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

func exportCluster(s *monitor.Scrape, state *fsm.State, demands map[ids.Queue]demand, shares map[ids.Queue]scheduler.Share) {
	var capacity, available resources.Resources
	nodes := map[pb.NodeState]int{}
	for node := range state.Nodes() {
		nodes[state.NodeState(node)]++
		if node.Open() {
			// A node that came back smaller under its containers has less than nothing left.
			capacity, available = capacity.Add(node.Capacity), available.Add(state.Free(node).Max(resources.Resources{}))
		}
	}
	for nodeState := range pb.NodeState(len(pb.NodeState_name)) {
		if nodeState != pb.NodeState_NODE_STATE_UNSPECIFIED {
			s.Gauge("plyard_cluster_nodes", "Nodes by state.", float64(nodes[nodeState]), "state", label(nodeState))
		}
	}
	exportSize(s, "plyard_cluster_capacity", "on the nodes that take work", capacity)
	exportSize(s, "plyard_cluster_available", "left on the nodes that take work", available)
	s.Gauge("plyard_cluster_epoch", "The epoch, which a restore or a recovery renews.", float64(state.Epoch()))
	s.Gauge("plyard_cluster_version", "The cluster version in force.", float64(state.Version()))

	for queue := range state.Queues() {
		if queue.Leaf() {
			exportQueue(s, queue, state.QueueLoad(queue.Path), demands[queue.Path], shares[queue.Path])
		}
	}
}

func exportQueue(s *monitor.Scrape, queue *fsm.Queue, load fsm.Load, d demand, share scheduler.Share) {
	path := string(queue.Path)
	const apps = "Applications that have not ended, by state."
	s.Gauge("plyard_queue_apps", apps, float64(d.accepted), "queue", path, "state", "accepted")
	s.Gauge("plyard_queue_apps", apps, float64(d.running), "queue", path, "state", "running")
	s.Gauge("plyard_queue_active_users", "Users with an application that has not ended.", float64(d.users), "queue", path)
	s.Gauge("plyard_queue_allocated_containers", "Live containers.", float64(load.Containers), "queue", path)
	s.Gauge("plyard_queue_pending_containers", "Containers that are asked for and not granted.", float64(d.pending.Containers), "queue", path)
	exportSize(s, "plyard_queue_allocated", "that the queue holds", load.Allocated, "queue", path)
	exportSize(s, "plyard_queue_pending", "asked for and not granted", resources.Resources{MemoryMiB: d.pending.MemoryMiB, VCores: d.pending.VCores}, "queue", path)
	exportSize(s, "plyard_queue_master", "that masters hold", load.Masters, "queue", path)
	exportSize(s, "plyard_queue_master_limit", "that masters may hold", share.MasterLimit, "queue", path)
	exportSize(s, "plyard_queue_guaranteed", "that the queue gets if all are busy", share.Guarantee, "queue", path)
	exportSize(s, "plyard_queue_maximum", "that the queue may hold", share.Maximum, "queue", path)
}

func exportSize(s *monitor.Scrape, prefix, which string, size resources.Resources, labels ...string) {
	s.Gauge(prefix+"_memory_bytes", "Memory "+which+".", monitor.Bytes(size.MemoryMiB), labels...)
	s.Gauge(prefix+"_vcores", "Vcores "+which+".", float64(size.VCores), labels...)
}

// label spells an enum's value as a label's. One that only a later release knows is "unknown".
func label(value protoreflect.Enum) string {
	if value.Descriptor().Values().ByNumber(value.Number()) == nil {
		return "unknown"
	}
	return strings.ToLower(pb.EnumName(value))
}
