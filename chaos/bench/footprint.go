package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/auth"
)

const weighEvery = 250 * time.Millisecond

// A Footprint is the most that any process of one kind took.
type Footprint struct {
	Name, What    string
	Processes     int
	ResidentBytes uint64
	// OwnBytes leaves out the pages of files, such as the program's, which are shared. Only Linux tells.
	OwnBytes  uint64
	DiskBytes uint64     // in its data folder, if that is measured
	Beside    *Footprint // The peer's process that has the same job, if there is one.
}

// weigh takes in the memory that some processes have now.
func (f *Footprint) weigh(ctx context.Context, pids ...int) (failures error) {
	f.Processes = max(f.Processes, len(pids))
	for _, pid := range pids {
		memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfoWithContext(ctx)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("read the memory of process %d: %w", pid, err))
			continue
		}
		f.ResidentBytes = max(f.ResidentBytes, memory.RSS)
		if p, err := procfs.NewProc(pid); err == nil {
			status, _ := p.NewStatus() // One that has just ended takes nothing.
			f.OwnBytes = max(f.OwnBytes, status.RssAnon+status.RssShmem)
		}
	}
	return failures
}

func (f *Footprint) weighFolder(dir string) {
	var total uint64
	// A file may go at any moment, and then takes no room.
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += uint64(info.Size())
			}
		}
		return nil
	})
	f.DiskBytes = max(f.DiskBytes, total)
}

// daemons returns those of a role that run, and their process ids.
func (b *testbed) daemons(role auth.Role) (running []local.Process, pids []int, err error) {
	all, err := b.cluster.Processes()
	for _, p := range all {
		if p.Role == role && p.Running {
			running, pids = append(running, p), append(pids, p.PID)
		}
	}
	return running, pids, err
}

// watchReplicas adds the replicas' peaks to a footprint for as long as work takes.
func (b *testbed) watchReplicas(ctx context.Context, peak *Footprint, work func() error) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	watched, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		for err := error(nil); err == nil; err = pause(watched, weighEvery) {
			// A benchmark may be killing one of them.
			replicas, pids, _ := b.daemons(auth.RoleRM)
			_ = peak.weigh(ctx, pids...)
			for _, r := range replicas {
				peak.weighFolder(b.cluster.DataDir(r.Name))
			}
		}
	})
	return work()
}

// busiest runs work, and returns how long it took and the most processor time that a replica used meanwhile.
func (b *testbed) busiest(ctx context.Context, work func() error) (took, cpu time.Duration, err error) {
	_, pids, err := b.daemons(auth.RoleRM)
	if err != nil {
		return 0, 0, err
	}
	before, err := processorTimes(ctx, pids)
	if err != nil {
		return 0, 0, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return 0, 0, err
	}
	took = time.Since(began)
	after, err := processorTimes(ctx, pids)
	for i := range after {
		cpu = max(cpu, after[i]-before[i])
	}
	return took, cpu, err
}

func processorTimes(ctx context.Context, pids []int) (used []time.Duration, err error) {
	for _, pid := range pids {
		times, err := (&process.Process{Pid: int32(pid)}).TimesWithContext(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the processor time of process %d: %w", pid, err)
		}
		used = append(used, time.Duration((times.User+times.System)*float64(time.Second)))
	}
	return used, nil
}
