package cgroup

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// Weights count only among siblings, so the scale is ours; this one stays in range up to 1,024 vcores.
const sharesPerVCore, maxShares = 256, 262_144

var (
	memoryV1  = cgroup1.NewMemory(mountPoint, cgroup1.IgnoreModules("memsw", "kmem", "kmem.tcp"))
	cpuV1     = cgroup1.NewCpu(mountPoint)
	cpuacctV1 = cgroup1.NewCpuacct(mountPoint)
	pidsV1    = cgroup1.NewPids(mountPoint)
	blkioV1   = cgroup1.NewBlkio(mountPoint)
)

// locateV1 finds the delegated cgroup in each hierarchy, or else this process's own.
func locateV1(delegated string) cgroup1.Path {
	if delegated == "" {
		return cgroup1.NestedPath("")
	}
	return cgroup1.StaticPath(path.Join("/", strings.TrimPrefix(delegated, mountPoint+"/memory")))
}

func parentV1(delegated string) (Path, error) {
	locate, p := locateV1(delegated), Path{}
	for _, name := range []cgroup1.Name{cgroup1.Memory, cgroup1.Cpu, cgroup1.Cpuacct, cgroup1.Pids, cgroup1.Blkio} {
		hierarchy := string(name)
		place, err := locate(name)
		p[hierarchy] = place
		if err == nil && delegated == "" && !exists(p.dir(hierarchy), ".") {
			p[hierarchy] = "/" // Inside a container, the mount shows the process's own cgroup as its root.
		}
		switch {
		case err == nil && exists(p.dir(hierarchy), "cgroup.procs"):
		case name == cgroup1.Blkio: // It only measures.
			delete(p, hierarchy)
		case err != nil:
			return nil, fmt.Errorf("find this process's %s cgroup: %w", name, err)
		default:
			return nil, fmt.Errorf("there is no cgroup %s", p.dir(hierarchy))
		}
	}
	return p, nil
}

type v1 struct{ path Path }

func openV1(p Path) Group { return v1{p} }

func (g v1) load() (cgroup1.Cgroup, error) {
	return cgroup1.Load(g.place, cgroup1.WithHierarchy(controllersV1))
}

func controllersV1() ([]cgroup1.Subsystem, error) {
	return []cgroup1.Subsystem{pidsV1, memoryV1, cpuV1, cpuacctV1, blkioV1}, nil
}

func (g v1) place(name cgroup1.Name) (string, error) {
	if place, ok := g.path[string(name)]; ok {
		return place, nil
	}
	return "", cgroup1.ErrControllerNotActive
}

func createV1(p Path, limits Limits) (Group, error) {
	g := v1{p}
	_, err := cgroup1.New(g.place, &specs.LinuxResources{
		// Swappiness stands in for the limit on swap where the kernel does not account for swap.
		Memory: &specs.LinuxMemory{Swappiness: new(uint64(0))},
		Pids:   &specs.LinuxPids{Limit: &limits.MaxProcesses},
	}, cgroup1.WithHierarchy(controllersV1))
	if err != nil {
		return nil, err
	}
	// A parent may have turned the OOM killer off, and a task at its limit would then hang.
	if err := write(p.dir("memory"), "memory.oom_control", "0"); err != nil {
		return nil, err
	}
	return g, g.Resize(limits)
}

func (g v1) Members() ([]proc.ID, error) {
	return identify(func() ([]int, error) {
		if !exists(g.path.dir("pids"), ".") {
			return nil, nil
		}
		c, err := g.load()
		if err != nil {
			return nil, err
		}
		found, err := c.Processes(cgroup1.Pids, true)
		pids := make([]int, len(found))
		for i, p := range found {
			pids[i] = p.Pid
		}
		return pids, err
	})
}

func (g v1) Resize(limits Limits) error {
	if err := g.limitMemory(uint64(limits.MemoryMiB) << 20); err != nil {
		return err
	}
	cpu := specs.LinuxCPU{Shares: new(uint64(min(max(limits.VCores, 1)*sharesPerVCore, maxShares)))}
	if limits.HardCPUCap {
		cpu.Period, cpu.Quota = new(uint64(cpuPeriodMicros)), new(max(limits.VCores, 1)*cpuPeriodMicros)
	} else if readNumber(g.path.dir("cpu"), "cpu.cfs_quota_us", 0) > 0 {
		cpu.Quota = new(int64(-1))
	}
	return cpuV1.Update(g.path["cpu"], &specs.LinuxResources{CPU: &cpu})
}

// limitMemory keeps the limit with swap at or above the one without at each step, as the kernel insists.
func (g v1) limitMemory(bytes uint64) error {
	const plain, withSwap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes"
	dir := g.path.dir("memory")
	old := readNumber(dir, plain, 0)
	files := []string{plain, withSwap}
	if !exists(dir, withSwap) {
		files = []string{plain}
	} else if bytes > old {
		files = []string{withSwap, plain}
	}
	for _, name := range files {
		err := write(dir, name, strconv.FormatUint(bytes, 10))
		if errors.Is(err, syscall.EBUSY) {
			return errors.Join(ErrMemoryInUse, write(dir, plain, strconv.FormatUint(old, 10)))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Usage reads the few files that it needs of memory and CPU, where the library would read a dozen.
func (g v1) Usage() Usage {
	var u Usage
	if dir := g.path.dir("cpuacct"); exists(dir, ".") {
		u.CPU = new(time.Duration(readNumber(dir, "cpuacct.usage", 0)))
	}
	dir := g.path.dir("memory")
	if idle, ok := readCounter(dir, "memory.stat", "total_inactive_file"); ok {
		used := readNumber(dir, "memory.usage_in_bytes", 0)
		u.MemoryBytes, u.PeakMemoryBytes = new(used-min(idle, used)), new(readNumber(dir, "memory.max_usage_in_bytes", 0))
	}
	var m stats.Metrics
	// v1 charges buffered writes to nobody, so there is no true figure for writes. It also shows
	// zeros for a disk that it does not account for at all.
	if place, ok := g.path["blkio"]; ok && blkioV1.Stat(place, &m) == nil {
		var read uint64
		for _, e := range m.Blkio.IoServiceBytesRecursive {
			if e.Op == "Read" {
				read += e.Value
			}
		}
		if read > 0 {
			u.DiskReadBytes = &read
		}
	}
	return u
}

func (g v1) OutOfMemory() bool {
	kills, _ := readCounter(g.path.dir("memory"), "memory.oom_control", "oom_kill")
	return kills > 0
}

// Kill forbids forking instead of freezing: a killer that died between freezing and thawing would
// leave processes that not even SIGKILL ends.
func (g v1) Kill(ctx context.Context) error {
	return killMembers(ctx, g, func() {
		_ = write(g.path.dir("pids"), "pids.max", "0") // Failing that, the rounds race the forks.
	})
}

func (g v1) Remove() error { return g.path.remove() }
