package cli

import (
	"maps"
	"slices"
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

type nodeView struct {
	Name            ids.Node          `json:"name"`
	State           string            `json:"state"`
	Rack            string            `json:"rack"`
	Label           string            `json:"label"`
	Attributes      map[string]string `json:"attributes"`
	ProviderProblem string            `json:"providerProblem"`
	LabelProblem    string            `json:"labelProblem"`
	Host            string            `json:"host"`
	Address         string            `json:"address"`
	Health          string            `json:"health"`
	HealthReport    string            `json:"healthReport"`
	Enforcement     string            `json:"enforcement"`
	Version         string            `json:"version"`
	Connected       bool              `json:"connected"`
	FoundLeaderBy   string            `json:"foundLeaderBy"`
	LastHeard       time.Time         `json:"lastHeardTime,omitzero"`
	DrainDeadline   time.Time         `json:"drainDeadline,omitzero"`
	Capacity        sizeView          `json:"capacity"`
	Allocated       sizeView          `json:"allocated"`
	LiveContainers  uint64            `json:"liveContainers"`
	Usage           usageView         `json:"usage"`
	ContainerUsage  usageView         `json:"containerUsage"`
}

func viewNode(n *plyardv1.Node) nodeView {
	info, attributes := n.GetInfo(), map[string]string{}
	maps.Copy(attributes, n.GetAttributes())
	return nodeView{
		Name:            ids.Node(info.GetName()),
		State:           wording.Name(n.GetState()),
		Rack:            info.GetRack(),
		Label:           n.GetLabel(),
		Attributes:      attributes,
		ProviderProblem: n.GetReported().GetProblem(),
		LabelProblem:    n.GetLabelProblem(),
		Host:            info.GetHost(),
		Address:         info.GetAddress(),
		Health:          wording.Health(n.GetHealth()),
		HealthReport:    n.GetHealth().GetReport(),
		Enforcement:     info.GetEnforcement(),
		Version:         info.GetVersion(),
		Connected:       n.GetConnected(),
		FoundLeaderBy:   n.GetFoundLeaderBy(),
		LastHeard:       wording.TimeOf(n.GetLastHeard()),
		DrainDeadline:   wording.TimeOf(n.GetDrainDeadline()),
		Capacity:        viewSize(info.GetCapacity()),
		Allocated:       viewSize(n.GetAllocated()),
		LiveContainers:  n.GetLiveContainers(),
		Usage:           viewUsage(n.GetUsage()),
		ContainerUsage:  viewUsage(n.GetContainerUsage()),
	}
}

func (n nodeView) text(page *render.Page) {
	nodeListView{[]nodeView{n}}.text(page)
}

type nodeListView struct {
	Nodes []nodeView `json:"nodes"`
}

func (l nodeListView) text(page *render.Page) {
	page.Row("NAME", "STATE", "CONNECTED", "RACK", "LABEL", "CONTAINERS", "MEMORY GRANTED", "VCORES GRANTED", "MEMORY USED", "CPU USED")
	for _, n := range l.Nodes {
		page.Row(string(n.Name), n.State, yesNo(n.Connected), n.Rack, n.Label, countText(n.LiveContainers),
			resources.FormatMiB(n.Allocated.MemoryMiB)+"/"+resources.FormatMiB(n.Capacity.MemoryMiB),
			countText(n.Allocated.VCores)+"/"+countText(n.Capacity.VCores),
			mibText(n.ContainerUsage.MemoryMiB), wording.Cores(n.ContainerUsage.CPUCores))
	}
}

type nodeStatusView struct {
	nodeView
	Containers []containerView `json:"containers"`
}

func (n nodeStatusView) text(page *render.Page) {
	page.Field("Name", string(n.Name))
	page.Field("State", n.State)
	page.Field("Drain deadline", wording.Time(n.DrainDeadline))
	page.Field("Health", n.Health)
	page.Field("Health report", n.HealthReport)
	page.Field("Host", n.Host)
	page.Field("Address", n.Address)
	page.Field("Rack", n.Rack)
	page.Field("Label", n.Label)
	page.Field("Label problem", n.LabelProblem)
	page.Field("Provider problem", n.ProviderProblem)
	page.Field("Enforcement", n.Enforcement)
	page.Field("Version", n.Version)
	page.Field("Connected", yesNo(n.Connected))
	page.Field("Last heard", wording.Time(n.LastHeard))
	page.Field("Found leader by", n.FoundLeaderBy)
	if n.Usage.DiskUsedMiB != nil && n.Usage.DiskFreeMiB != nil {
		page.Field("Disk", mibText(n.Usage.DiskUsedMiB)+" used, "+mibText(n.Usage.DiskFreeMiB)+" free")
	}

	machine, containers := n.Usage, n.ContainerUsage
	page.Line("")
	page.Row("RESOURCE", "CAPACITY", "GRANTED", "USED BY CONTAINERS", "USED ON THE MACHINE")
	page.Row("memory", resources.FormatMiB(n.Capacity.MemoryMiB), resources.FormatMiB(n.Allocated.MemoryMiB),
		mibText(containers.MemoryMiB), mibText(machine.MemoryMiB))
	page.Row("vcores", countText(n.Capacity.VCores), countText(n.Allocated.VCores),
		wording.Cores(containers.CPUCores), wording.Cores(machine.CPUCores))
	for _, name := range slices.Sorted(maps.Keys(n.Capacity.Named)) {
		page.Row(name, countText(n.Capacity.Named[name]), countText(n.Allocated.Named[name]), "", "")
	}
	page.Row("disk read", "", "", wording.Rate(containers.DiskRead), wording.Rate(machine.DiskRead))
	page.Row("disk write", "", "", wording.Rate(containers.DiskWrite), wording.Rate(machine.DiskWrite))
	page.Row("network in", "", "", wording.Rate(containers.NetworkReceive), wording.Rate(machine.NetworkReceive))
	page.Row("network out", "", "", wording.Rate(containers.NetworkSend), wording.Rate(machine.NetworkSend))

	if len(n.Attributes) > 0 {
		page.Line("")
		page.Row("ATTRIBUTE", "VALUE")
		for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
			page.Row(name, n.Attributes[name])
		}
	}
	if len(n.Containers) > 0 {
		page.Line("")
		containerListView{n.Containers}.text(page)
	}
}
