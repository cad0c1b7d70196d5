package plyardv1

import "google.golang.org/protobuf/proto"

// WithContainers sets what the node's containers use, by their ids, and returns h.
func (h *NodeHeartbeat) WithContainers(usages map[string]*Usage) *NodeHeartbeat {
	h.Containers, _ = proto.Marshal(&ContainerUsages{Usages: usages}) // Ids are valid text, so they encode.
	h.ContainersTotal = sum(usages)
	return h
}

// ContainerUsages decodes what [NodeHeartbeat.WithContainers] has set. If that is damaged, there are none.
func (h *NodeHeartbeat) ContainerUsages() map[string]*Usage {
	var decoded ContainerUsages
	if proto.Unmarshal(h.GetContainers(), &decoded) != nil {
		return nil
	}
	return decoded.GetUsages()
}

// sum leaves out a figure that no container has.
func sum(containers map[string]*Usage) *Usage {
	total := &Usage{}
	for _, u := range containers {
		add(&total.CpuCores, u.CpuCores)
		add(&total.MemoryBytes, u.MemoryBytes)
		add(&total.DiskReadBytesPerSecond, u.DiskReadBytesPerSecond)
		add(&total.DiskWriteBytesPerSecond, u.DiskWriteBytesPerSecond)
		add(&total.NetworkReceiveBytesPerSecond, u.NetworkReceiveBytesPerSecond)
		add(&total.NetworkSendBytesPerSecond, u.NetworkSendBytesPerSecond)
	}
	return total
}

func add[N int64 | float64](total **N, part *N) {
	if part == nil {
		return
	}
	if *total == nil {
		*total = new(N)
	}
	**total += *part
}
