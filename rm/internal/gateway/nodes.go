package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var nodeStates = map[pb.NodeState]hd.NodeState{
	pb.NodeState_NODE_STATE_RUNNING:         hd.NodeState_NODE_STATE_RUNNING,
	pb.NodeState_NODE_STATE_UNHEALTHY:       hd.NodeState_NODE_STATE_UNHEALTHY,
	pb.NodeState_NODE_STATE_DECOMMISSIONING: hd.NodeState_NODE_STATE_DECOMMISSIONING,
	pb.NodeState_NODE_STATE_DECOMMISSIONED:  hd.NodeState_NODE_STATE_DECOMMISSIONED,
	pb.NodeState_NODE_STATE_LOST:            hd.NodeState_NODE_STATE_LOST,
}

const stringAttribute = 1

// What has become of a node, as a master is told.
const (
	nodeUsable uint32 = iota
	nodeUnusable
	nodeDecommissioning
)

func (p *person) nodes(ctx context.Context, request *hd.NodesRequest) (*hd.NodesResponse, error) {
	nodes, err := p.cluster.Nodes(ctx)
	reply := &hd.NodesResponse{}
	for _, n := range nodes {
		if len(request.GetStates()) == 0 || slices.Contains(request.GetStates(), nodeStates[n.GetState()]) {
			reply.Reports = append(reply.Reports, nodeReport(n))
		}
	}
	return reply, err
}

func (p *person) metrics(ctx context.Context, _ *hd.Empty) (*hd.MetricsResponse, error) {
	nodes, err := p.cluster.Nodes(ctx)
	return &hd.MetricsResponse{Nodes: countNodes(nodes)}, err
}

func countNodes(nodes []*pb.Node) *hd.NodeCounts {
	in := map[pb.NodeState]int32{}
	for _, n := range nodes {
		in[n.GetState()]++
	}
	counts := &hd.NodeCounts{
		Active: in[pb.NodeState_NODE_STATE_RUNNING], Unhealthy: in[pb.NodeState_NODE_STATE_UNHEALTHY], Lost: in[pb.NodeState_NODE_STATE_LOST],
		Decommissioning: in[pb.NodeState_NODE_STATE_DECOMMISSIONING], Decommissioned: in[pb.NodeState_NODE_STATE_DECOMMISSIONED],
	}
	counts.All = counts.Active + counts.Unhealthy + counts.Decommissioning
	return counts
}

// nodeInfo makes do with the name of a node that has been removed.
func nodeInfo(state *fsm.State, name string) *pb.NodeInfo {
	if n := state.Node(ids.Node(name)); n != nil {
		return n.Info
	}
	return &pb.NodeInfo{Name: name, Address: name + ":0", MetricsAddress: name + ":0"}
}

func nodeID(n *pb.NodeInfo) *hd.NodeId { return hadoop.NodeID(hadoop.NodeAddress(n)) }

func nodeReport(n *pb.Node) *hd.NodeReport {
	info := n.GetInfo()
	report := &hd.NodeReport{
		Id: nodeID(info), HttpAddress: info.GetMetricsAddress(), Rack: info.GetRack(), State: nodeStates[n.GetState()],
		Capacity: hadoop.Resource(info.GetCapacity()), Used: hadoop.Resource(n.GetAllocated()), Containers: int32(n.GetLiveContainers()),
		HealthReport: n.GetHealth().GetReport(), LastHealthReportTime: millis(n.GetLastHeard()),
		NodeUtilization: utilization(n.GetUsage()), ContainersUtilization: utilization(n.GetContainerUsage()),
	}
	if n.GetLabel() != "" {
		report.Labels = []string{n.GetLabel()}
	}
	for _, key := range slices.Sorted(maps.Keys(n.GetAttributes())) {
		prefix, name, _ := strings.Cut(key, "/")
		attribute := &hd.NodeAttribute{Key: &hd.NodeAttributeKey{Prefix: prefix, Name: name}, Type: stringAttribute, Value: n.GetAttributes()[key]}
		report.Attributes = append(report.Attributes, attribute)
	}
	if n.GetState() == pb.NodeState_NODE_STATE_DECOMMISSIONING {
		report.DecommissioningSeconds = new(uint32(max(time.Until(n.GetDrainDeadline().AsTime()), 0).Seconds()))
	}
	return report
}

// utilization gives physical memory for virtual memory too, which is not measured.
func utilization(u *pb.Usage) *hd.Utilization {
	memory := int32(u.GetMemoryBytes() >> 20)
	return &hd.Utilization{MemoryMib: memory, VirtualMemoryMib: memory, Cores: float32(u.GetCpuCores())}
}

// mostTroubled bounds the nodes in a dialogue.
const mostTroubled = 1_000

// newlyTroubled returns the nodes to add to a dialogue before its master hears of them.
func newlyTroubled(state *fsm.State, d *hd.Dialogue) (names []string) {
	for n := range state.Nodes() {
		if !n.Open() && !inSorted(d.GetTroubled(), string(n.Name)) && len(d.GetTroubled())+len(names) < mostTroubled {
			names = append(names, string(n.Name))
		}
	}
	return names
}

// toldNodes holds the states that a master has been told over one connection.
type toldNodes map[ids.Node]pb.NodeState

// update returns the nodes whose state is news, and how many can run containers. A new connection
// tells of every node that has been troubled, since an earlier one may not have told of its recovery.
func (told toldNodes) update(state *fsm.State, d *hd.Dialogue) (news []*hd.NodeReport, usable int32) {
	for n := range state.Nodes() {
		now, kind := state.NodeState(n), nodeUnusable
		switch now {
		case pb.NodeState_NODE_STATE_RUNNING:
			kind = nodeUsable
			usable++
		case pb.NodeState_NODE_STATE_DECOMMISSIONING:
			kind = nodeDecommissioning
		default:
		}
		before := told[n.Name]
		if !inSorted(d.GetTroubled(), string(n.Name)) {
			if len(d.GetTroubled()) < mostTroubled {
				continue // If it is troubled, the next call notes that.
			}
			before = cmp.Or(before, pb.NodeState_NODE_STATE_RUNNING)
		}
		if now != before {
			report := nodeReport(state.NodeView(n))
			told[n.Name], report.UpdateKind, news = now, &kind, append(news, report)
		}
	}
	return news, usable
}
