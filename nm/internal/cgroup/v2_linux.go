package cgroup

import (
	"context"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// Weights count only among siblings, so the scale is ours; this one stays in range up to 1,000 vcores.
const weightPerVCore, maxWeight = 10, 10_000

type v2 struct {
	dir     string
	manager *cgroup2.Manager
}

func openV2(p Path) (Group, error) { return loadV2(p) }

func loadV2(p Path) (v2, error) {
	manager, err := cgroup2.Load(p[unified])
	return v2{dir: p.dir(unified), manager: manager}, err
}

// createV2 avoids cgroup2.NewManager, which turns controllers on in every ancestor.
func createV2(p Path, limits Limits) (Group, error) {
	g, err := loadV2(p)
	if err != nil {
		return nil, err
	}
	if err := mkdir(g.dir); err != nil {
		return nil, err
	}
	fixed := cgroup2.Resources{Memory: &cgroup2.Memory{OOMGroup: new(true)}}
	if exists(g.dir, "memory.swap.max") {
		fixed.Memory.Swap = new(int64(0))
	}
	if limits.MaxProcesses > 0 {
		fixed.Pids = &cgroup2.Pids{Max: limits.MaxProcesses}
	}
	if err := g.manager.Update(&fixed); err != nil {
		return nil, err
	}
	return g, g.Resize(limits)
}

func (g v2) Members() ([]proc.ID, error) {
	return identify(func() ([]int, error) {
		found, err := g.manager.Procs(true)
		pids := make([]int, len(found))
		for i, pid := range found {
			pids[i] = int(pid)
		}
		return pids, err
	})
}

// Resize looks before it shrinks, because v2 meets a limit that is too low by killing. A task that
// grows between the look and the write is treated as if it had grown just after.
func (g v2) Resize(limits Limits) error {
	bytes := limits.MemoryMiB << 20
	m, err := g.manager.StatFiltered(cgroup2.StatMemory)
	if err != nil {
		return err
	}
	if reclaimable := m.Memory.ActiveFile + m.Memory.InactiveFile; m.Memory.Usage > uint64(bytes)+reclaimable {
		return ErrMemoryInUse
	}
	vcores := max(limits.VCores, 1)
	cpu := cgroup2.CPU{Weight: new(uint64(min(vcores*weightPerVCore, maxWeight)))}
	if limits.HardCPUCap {
		cpu.Max = cgroup2.NewCPUMax(new(vcores*cpuPeriodMicros), new(uint64(cpuPeriodMicros)))
	} else if readNumber(g.dir, "cpu.max", 0) > 0 {
		cpu.Max = cgroup2.NewCPUMax(nil, nil)
	}
	return g.manager.Update(&cgroup2.Resources{CPU: &cpu, Memory: &cgroup2.Memory{Max: &bytes}})
}

func (g v2) Usage() Usage {
	m, err := g.manager.StatFiltered(cgroup2.StatCPU | cgroup2.StatMemory | cgroup2.StatIO)
	if err != nil || !exists(g.dir, "memory.current") { // The library reads a missing file as zero.
		return Usage{}
	}
	u := Usage{
		CPU:         new(time.Duration(m.CPU.UsageUsec) * time.Microsecond),
		MemoryBytes: new(m.Memory.Usage - min(m.Memory.InactiveFile, m.Memory.Usage)),
	}
	if m.Memory.MaxUsage > 0 {
		u.PeakMemoryBytes = &m.Memory.MaxUsage
	}
	if exists(g.dir, "io.stat") {
		var read, written uint64
		for _, device := range m.Io.Usage {
			read += device.Rbytes
			written += device.Wbytes
		}
		u.DiskReadBytes, u.DiskWrittenBytes = &read, &written
	}
	return u
}

func (g v2) OutOfMemory() bool {
	m, err := g.manager.StatFiltered(cgroup2.StatMemoryEvents)
	return err == nil && m.MemoryEvents.GetOomKill() > 0
}

// Kill avoids the library's, which before Linux 5.14 freezes the group and reaps its members.
func (g v2) Kill(ctx context.Context) error {
	return killMembers(ctx, g, func() {
		if write(g.dir, "cgroup.kill", "1") != nil {
			_ = write(g.dir, "pids.max", "0") // Failing that too, the rounds race the forks.
		}
	})
}

func (g v2) Remove() error { return removeDirs(g.dir) }
