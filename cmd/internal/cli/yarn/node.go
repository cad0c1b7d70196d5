package yarn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/nm/hadoop"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

func nodeCommand() command {
	return command{
		names: []string{"node"}, summary: "List and report nodes", native: "plyard node",
		options: []option{
			{name: "list", help: "list the running nodes", run: (*call).listNodes},
			{name: "all", with: []string{"list"}, help: "those in any state"},
			{name: "states", arity: list, value: "STATES", with: []string{"list"}, help: "those in these states"},
			{name: "showDetails", with: []string{"list"}, help: "also their resources, use and label"},
			{name: "status", arity: one, value: "NODE", help: "report a node, by its HOST:PORT, host or name", run: (*call).reportNode},
		},
	}
}

// nodeStates are Hadoop's, in its order. A node is never NEW, REBOOTED or SHUTDOWN.
var nodeStates = []string{"NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONED", "LOST", "REBOOTED", "DECOMMISSIONING", "SHUTDOWN"}

func nodeState(n *pb.Node) string { return pb.EnumName(n.GetState()) }

func (c *call) listNodes() error {
	states := upper(c.given["states"])
	for i, state := range states {
		if !slices.Contains(nodeStates, state) {
			c.linef("The node state %s is invalid.", c.given["states"][i])
			c.linef("The valid node state can be one of the following: %s.", strings.Join(nodeStates, ","))
			return ErrSaid
		}
	}
	if c.has("all") {
		states = nodeStates
	} else if len(states) == 0 {
		states = []string{"RUNNING"}
	}
	nodes, err := c.cluster.Nodes(c.ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n *pb.Node) bool { return !slices.Contains(states, nodeState(n)) })
	c.linef("Total Nodes:%d", len(nodes))
	row := c.table(16, 15, 17, 28)
	row("Node-Id", "Node-State", "Node-Http-Address", "Number-of-Running-Containers")
	for _, n := range nodes {
		row(hadoop.NodeAddress(n.GetInfo()), nodeState(n), n.GetInfo().GetMetricsAddress(), digits(n.GetLiveContainers()))
		if c.has("showDetails") {
			c.linef("Detailed Node Information :")
			c.field("Configured Resources", resourceText(n.GetInfo().GetCapacity()))
			c.field("Allocated Resources", resourceText(n.GetAllocated()))
			c.utilization(n)
			c.field("Node-Labels", n.GetLabel())
		}
	}
	return nil
}

func resourceText(message *pb.Resources) string {
	r := resources.FromProto(message)
	text := fmt.Sprintf("<memory:%d, vCores:%d", r.MemoryMiB, r.VCores)
	for _, name := range r.Names() {
		text += fmt.Sprintf(", %s: %d", name, r.Named(name))
	}
	return text + ">"
}

// utilization gives physical memory for virtual memory too, which is not measured.
func (p page) utilization(n *pb.Node) {
	text := func(u *pb.Usage) string {
		return fmt.Sprintf("PMem:%d MB, VMem:%[1]d MB, VCores:%s", u.GetMemoryBytes()>>20, javaFloat(u.GetCpuCores()))
	}
	p.field("Resource Utilization by Node", text(n.GetUsage()))
	p.field("Resource Utilization by Containers", text(n.GetContainerUsage()))
}

// goesBy reports whether a node has this name, host or HOST:PORT.
func goesBy(n *pb.Node, name string) bool {
	info := n.GetInfo()
	names := slices.Concat(info.GetAliases(), []string{info.GetName(), info.GetHost(), info.GetAddress(), info.GetHadoopAddress()})
	return name != "" && slices.ContainsFunc(names, func(own string) bool { return strings.EqualFold(own, name) })
}

func (c *call) reportNode() error {
	nodes, err := c.cluster.Nodes(c.ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(n *pb.Node) bool { return !goesBy(n, c.value("status")) })
	if len(nodes) == 0 {
		c.linef("Could not find the node report for node id : %s", c.value("status"))
		return ErrSaid
	}
	for _, n := range nodes {
		c.nodeReport(n)
	}
	c.linef("")
	return nil
}

func (p page) nodeReport(n *pb.Node) {
	info, heard := n.GetInfo(), n.GetLastHeard().AsTime().Local()
	p.linef("Node Report : ")
	p.field("Node-Id", hadoop.NodeAddress(info))
	p.field("Rack", info.GetRack())
	p.field("Node-State", nodeState(n))
	p.field("Node-Http-Address", info.GetMetricsAddress())
	p.field("Last-Health-Update", fmt.Sprintf("%s:%02d%s", heard.Format("Mon 02/Jan/06 03:04:05"), heard.Nanosecond()/1e6, heard.Format("MST")))
	p.field("Health-Report", n.GetHealth().GetReport())
	p.field("Containers", digits(n.GetLiveContainers()))
	p.field("Memory-Used", digits(n.GetAllocated().GetMemoryMib())+"MB")
	p.field("Memory-Capacity", digits(info.GetCapacity().GetMemoryMib())+"MB")
	p.field("CPU-Used", digits(n.GetAllocated().GetVcores())+" vcores")
	p.field("CPU-Capacity", digits(info.GetCapacity().GetVcores())+" vcores")
	p.field("Node-Labels", n.GetLabel())
	const heading = "Node Attributes : "
	var attributes []string
	for _, name := range attributeNames(n) {
		attributes = append(attributes, render.Escape(name+"(STRING)="+n.GetAttributes()[name]))
	}
	fmt.Fprintf(p.out, "\t%s%s\n", heading, strings.Join(attributes, "\n\t"+strings.Repeat(" ", len(heading))))
	p.utilization(n)
}
