package gateway

import (
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// restInfo has one replica say ACTIVE, though all answer, so that a tool which polls them all counts once.
func (p *person) restInfo(r *http.Request) (object, error) {
	_, _, err := p.cluster.Queues(r.Context()) // It is for the leader to say whether the caller is revoked.
	role, began := "STANDBY", p.Machine.State().Epoch()
	if p.Leads() {
		role = "ACTIVE"
	}
	return object{"clusterInfo": object{
		"id": began, "startedOn": began * 1000, "state": "STARTED", "haState": role, "resourceManagerVersion": "Plyard " + p.Version,
	}}, err
}

// restMetrics counts the applications that the cluster still keeps.
func (p *person) restMetrics(r *http.Request) (object, error) {
	apps, err := p.cluster.Apps(r.Context(), true)
	if err != nil {
		return nil, err
	}
	nodes, err := p.cluster.Nodes(r.Context())
	if err != nil {
		return nil, err
	}
	_, queues, err := p.cluster.Queues(r.Context())
	if err != nil {
		return nil, err
	}
	in, waiting, holding := map[string]int{}, uint64(0), uint64(0)
	for _, app := range apps {
		in[bare(app.GetState())]++
		waiting, holding = waiting+app.GetPendingContainers(), holding+app.GetLiveContainers()
	}
	var total, used resources.Resources
	for _, n := range nodes {
		used = used.Add(resources.FromProto(n.GetAllocated()))
		if n.GetState() == pb.NodeState_NODE_STATE_RUNNING {
			total = total.Add(resources.FromProto(n.GetInfo().GetCapacity()))
		} else { // It offers no more than what still runs there.
			total = total.Add(resources.FromProto(n.GetAllocated()))
		}
	}
	counts, pending := countNodes(nodes), queues[0].GetPending()
	return object{"clusterMetrics": object{
		"appsSubmitted": len(apps), "appsPending": in["ACCEPTED"], "appsRunning": in["RUNNING"],
		"appsCompleted": in["FINISHED"], "appsFailed": in["FAILED"], "appsKilled": in["KILLED"],
		"totalMB": total.MemoryMiB, "allocatedMB": used.MemoryMiB, "availableMB": max(total.MemoryMiB-used.MemoryMiB, 0), "pendingMB": pending.GetMemoryMib(),
		"totalVirtualCores": total.VCores, "allocatedVirtualCores": used.VCores, "availableVirtualCores": max(total.VCores-used.VCores, 0),
		"pendingVirtualCores": pending.GetVcores(), "containersAllocated": holding, "containersPending": waiting,
		"totalNodes": len(nodes), "activeNodes": counts.GetActive(), "lostNodes": counts.GetLost(), "unhealthyNodes": counts.GetUnhealthy(),
		"decommissioningNodes": counts.GetDecommissioning(), "decommissionedNodes": counts.GetDecommissioned(), "rebootedNodes": 0, "shutdownNodes": 0,
	}}, nil
}

func (p *person) restNodes(r *http.Request) (object, error) {
	all, err := p.nodes(r.Context(), &hd.NodesRequest{})
	states := listed(r, "states")
	var nodes []object
	for _, n := range all.GetReports() {
		if len(states) == 0 || slices.ContainsFunc(states, func(s string) bool { return strings.EqualFold(s, bare(n.GetState())) }) {
			nodes = append(nodes, nodeObject(n))
		}
	}
	return list("nodes", "node", nodes), err
}

func (p *person) restNode(r *http.Request) (object, error) {
	all, err := p.nodes(r.Context(), &hd.NodesRequest{})
	if err != nil {
		return nil, err
	}
	for _, n := range all.GetReports() {
		if hostPort(n.GetId()) == r.PathValue("node") {
			return object{"node": nodeObject(n)}, nil
		}
	}
	return nil, status.Errorf(codes.NotFound, "there is no node %.80q", r.PathValue("node"))
}

func hostPort(id *hd.NodeId) string {
	return net.JoinHostPort(id.GetHost(), strconv.Itoa(int(id.GetPort())))
}

func nodeObject(n *hd.NodeReport) object {
	used, capacity := n.GetUsed(), n.GetCapacity()
	return object{
		"id": hostPort(n.GetId()), "nodeHostName": n.GetId().GetHost(), "nodeHTTPAddress": n.GetHttpAddress(), "rack": n.GetRack(), "state": bare(n.GetState()),
		"healthReport": n.GetHealthReport(), "lastHealthUpdate": n.GetLastHealthReportTime(), "numContainers": n.GetContainers(),
		"usedMemoryMB": used.GetMemoryMib(), "availMemoryMB": max(capacity.GetMemoryMib()-used.GetMemoryMib(), 0),
		"usedVirtualCores": used.GetVcores(), "availableVirtualCores": max(capacity.GetVcores()-used.GetVcores(), 0),
		"nodeLabels": append([]string{}, n.GetLabels()...),
	}
}

// restScheduler has the shape of the Fair Scheduler under that policy, and of the Capacity Scheduler under any other.
func (p *person) restScheduler(r *http.Request) (object, error) {
	queues, err := hadoop.Queues(r.Context(), p.cluster)
	if err != nil {
		return nil, err
	}
	root := queues[0]
	info := object{"type": "fairScheduler", "rootQueue": fairObject(root, root)}
	if root.Scheduling.GetPolicy() != pb.Policy_POLICY_FAIR {
		info = capacityObject(root, root)
		info["type"] = "capacityScheduler"
	}
	return object{"scheduler": object{"schedulerInfo": info}}, nil
}

func capacityObject(q, root *hadoop.Queue) object {
	info, all := q.Info(), root.GetMaximum()
	o := object{
		"queueName": info.GetName(), "queuePath": q.GetPath(), "state": bare(q.GetState()), "numApplications": q.GetApps(), "numContainers": q.GetContainers(),
		"capacity": 100 * info.GetCapacity(), "usedCapacity": 100 * info.GetCurrentCapacity(), "maxCapacity": 100 * info.GetMaximumCapacity(),
		"absoluteCapacity": 100 * hadoop.Share(q.GetGuarantee(), all), "absoluteUsedCapacity": 100 * hadoop.Share(q.GetUsed(), all),
		"absoluteMaxCapacity": 100 * hadoop.Share(q.GetMaximum(), all), "resourcesUsed": sizeObject(q.GetUsed()),
	}
	var children []object
	for _, child := range q.Children {
		children = append(children, capacityObject(child, root))
	}
	if q.GetParent() {
		o["queues"] = object{"queue": children}
	} else {
		o["type"] = "capacitySchedulerLeafQueueInfo"
	}
	return o
}

func fairObject(q, root *hadoop.Queue) object {
	demand := resources.FromProto(q.GetUsed()).Add(resources.FromProto(q.GetPending()))
	o := object{
		"queueName": q.GetPath(), "maxResources": sizeObject(q.GetMaximum()), "usedResources": sizeObject(q.GetUsed()),
		"demandResources": sizeObject(demand.Proto()), "fairResources": sizeObject(q.GetFairShare()),
		"steadyFairResources": sizeObject(q.GetGuarantee()), "clusterResources": sizeObject(root.GetMaximum()), "allocatedContainers": q.GetContainers(),
	}
	var children []object
	for _, child := range q.Children {
		children = append(children, fairObject(child, root))
	}
	if q.GetParent() {
		o["childQueues"] = object{"queue": children}
	} else {
		o["type"] = "fairSchedulerLeafQueueInfo"
	}
	return o
}

func sizeObject(r *pb.Resources) object {
	return object{"memory": r.GetMemoryMib(), "vCores": r.GetVcores()}
}
