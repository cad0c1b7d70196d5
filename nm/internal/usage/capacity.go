package usage

import (
	"fmt"
	"runtime"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/plyard/plyard/nm/internal/cgroup"
)

// Capacity is what the node has, with nothing set aside for the system.
type Capacity struct {
	MemoryMiB int64
	Cores     int64
}

// Detect returns the machine's memory and cores, or less where the containers' parent cgroup or this
// process's CPU affinity allow less. A share of a core is rounded down, but never to none.
func Detect(cgroupParent string) (Capacity, error) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return Capacity{}, fmt.Errorf("find out how much memory the machine has: %w", err)
	}
	return within(cgroup.CeilingOf(cgroupParent), memory.Total, runtime.NumCPU()), nil
}

func within(ceiling cgroup.Ceiling, memoryBytes uint64, cores int) Capacity {
	if ceiling.MemoryBytes > 0 {
		memoryBytes = min(memoryBytes, ceiling.MemoryBytes)
	}
	if ceiling.Cores > 0 {
		cores = min(cores, max(int(ceiling.Cores), 1))
	}
	return Capacity{MemoryMiB: int64(memoryBytes >> 20), Cores: int64(cores)}
}
