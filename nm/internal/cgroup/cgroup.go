// Package cgroup holds a container's processes together: it limits, measures and kills them, with
// cgroups v1 or v2, or as far as it can without either. It changes only cgroups that it made, apart
// from the least that v2 demands of a delegated parent. It is not API.
package cgroup

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// ErrMemoryInUse says that a group holds more memory than the limit it was to shrink to.
var ErrMemoryInUse = errors.New("more memory is in use than the new limit allows")

// Limits bound a group.
type Limits struct {
	MemoryMiB    int64 // Swap included.
	VCores       int64 // Its weight when groups compete for CPU.
	HardCPUCap   bool  // Hold it to VCores even on an idle machine.
	MaxProcesses int64 // Threads count too. Zero means no limit. Resize leaves it alone.
}

// Usage is what a group consumes. What cannot be measured is nil.
type Usage struct {
	CPU              *time.Duration `json:"cpuNanos,omitempty"`        // Since the start.
	MemoryBytes      *uint64        `json:"memoryBytes,omitempty"`     // Now, less idle file cache.
	PeakMemoryBytes  *uint64        `json:"peakMemoryBytes,omitempty"` // File cache included.
	DiskReadBytes    *uint64        `json:"diskReadBytes,omitempty"`
	DiskWrittenBytes *uint64        `json:"diskWrittenBytes,omitempty"`
}

// A Group is the processes of one container.
type Group interface {
	// Members lists the processes that have not ended.
	Members() ([]proc.ID, error)
	// Resize changes the memory and CPU limits. After ErrMemoryInUse nothing has changed.
	Resize(Limits) error
	// Usage measures the group.
	Usage() Usage
	// OutOfMemory reports whether the kernel has ever killed a member for want of memory.
	OutOfMemory() bool
	// Kill returns when no member is left. The group is of no use for new processes afterwards.
	Kill(context.Context) error
	// Remove deletes an empty group. One that is gone already is no error.
	Remove() error
}

// killMembers kills until it finds nobody. Each round begins with prepare.
func killMembers(ctx context.Context, g Group, prepare func()) error {
	var failure error
	err := proc.Until(ctx, func() bool {
		prepare()
		var members []proc.ID
		members, failure = g.Members()
		for _, m := range members {
			if err := m.Signal(syscall.SIGKILL); err != nil && !errors.Is(err, proc.ErrGone) {
				failure = err
			}
		}
		return len(members) == 0 && failure == nil
	})
	if err != nil {
		return fmt.Errorf("processes remain after SIGKILL: %w", errors.Join(err, failure))
	}
	return nil
}

// A Ceiling is the most that a cgroup and its ancestors allow. Zero means that they set no bound.
type Ceiling struct {
	MemoryBytes uint64
	Cores       float64
}
