package bench

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// A Footprint is what a replica takes of its machine.
type Footprint struct {
	MemoryBytes, DiskBytes int64         // resident, and in its data folder
	CPU                    time.Duration // since its start
}

// footprint returns os.ErrProcessDone for a replica that does not run.
func (s *site) footprint(ctx context.Context, replica string) (f Footprint, err error) {
	p, err := s.cluster.Process(replica)
	if err != nil {
		return f, err
	}
	running := process.Process{Pid: int32(p.PID)}
	memory, memoryErr := running.MemoryInfoWithContext(ctx)
	times, timesErr := running.TimesWithContext(ctx)
	if !p.Running || memoryErr != nil || timesErr != nil {
		return f, fmt.Errorf("%s: %w", replica, os.ErrProcessDone)
	}
	f.MemoryBytes, f.CPU = int64(memory.RSS), time.Duration((times.User+times.System)*float64(time.Second))
	// A file may go at any moment, and then takes no room.
	err = filepath.WalkDir(s.cluster.DataDir(replica), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				f.DiskBytes += info.Size()
			}
		}
		return nil
	})
	return f, err
}

// watchFootprints looks at the replicas until stop is called, which returns the peaks of each.
func (s *site) watchFootprints(ctx context.Context) (stop func() map[string]Footprint) {
	peaks := map[string]Footprint{}
	watched, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for err := error(nil); err == nil; err = pause(watched, 250*time.Millisecond) {
			for _, name := range s.replicas {
				f, _ := s.footprint(ctx, name) // One that was killed takes nothing.
				peaks[name] = Footprint{MemoryBytes: max(peaks[name].MemoryBytes, f.MemoryBytes), DiskBytes: max(peaks[name].DiskBytes, f.DiskBytes)}
			}
		}
	})
	return func() map[string]Footprint {
		cancel()
		watching.Wait()
		return peaks
	}
}

// cpu returns the processor time that each replica has used.
func (s *site) cpu(ctx context.Context) (map[string]time.Duration, error) {
	used := map[string]time.Duration{}
	for _, name := range s.replicas {
		f, err := s.footprint(ctx, name)
		if err != nil {
			return nil, err
		}
		used[name] = f.CPU
	}
	return used, nil
}

// busiest runs work, and returns how long it took and the most processor time that a replica used meanwhile.
func (s *site) busiest(ctx context.Context, work func() error) (took, cpu time.Duration, err error) {
	before, err := s.cpu(ctx)
	if err != nil {
		return 0, 0, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return 0, 0, err
	}
	took = time.Since(began)
	after, err := s.cpu(ctx)
	for name := range after {
		cpu = max(cpu, after[name]-before[name])
	}
	return took, cpu, err
}
