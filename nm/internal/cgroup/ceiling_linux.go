package cgroup

import (
	"cmp"
	"path/filepath"

	"github.com/containerd/cgroups/v3"
	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
)

// unlimitedV1 is below the huge number by which v1 says that memory has no limit.
const unlimitedV1 = 1 << 62

// CeilingOf returns the tightest limits among the delegated cgroup, or else this process's own, and
// its ancestors. It needs no right to make cgroups there.
func CeilingOf(delegated string) Ceiling {
	if cgroups.Mode() == cgroups.Unified {
		own, _ := cgroup2.NestedGroupPath("") // Failing that, the root still bounds the process.
		return Path{unified: placeV2(cmp.Or(delegated, own))}.ceiling()
	}
	memory, _ := locateV1(delegated)(cgroup1.Memory)
	cpu, _ := locateV1(delegated)(cgroup1.Cpu)
	return Path{"memory": memory, "cpu": cpu}.ceiling()
}

func (p Path) ceiling() Ceiling {
	var c Ceiling
	for hierarchy := range p {
		for dir := p.dir(hierarchy); len(dir) >= len(mountPoint); dir = filepath.Dir(dir) {
			// Each folder has the files of one version at most, and the rest read as zero.
			c.MemoryBytes = tighter(c.MemoryBytes, readNumber(dir, "memory.max", 0))
			c.Cores = tighter(c.Cores, cores(readNumber(dir, "cpu.max", 0), readNumber(dir, "cpu.max", 1)))
			if limit := readNumber(dir, "memory.limit_in_bytes", 0); limit < unlimitedV1 {
				c.MemoryBytes = tighter(c.MemoryBytes, limit)
			}
			c.Cores = tighter(c.Cores, cores(readNumber(dir, "cpu.cfs_quota_us", 0), readNumber(dir, "cpu.cfs_period_us", 0)))
		}
	}
	return c
}

func cores(quota, period uint64) float64 { return float64(quota) / float64(max(period, 1)) }

// tighter returns the lower of two bounds, where zero is no bound.
func tighter[N uint64 | float64](a, b N) N {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
