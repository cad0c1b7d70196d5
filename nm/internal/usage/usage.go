// Package usage measures the machine that a NodeManager runs on. It only reads, and knows nothing of
// containers. It is not API.
package usage

import (
	"context"
	"time"
)

// Node is the whole machine's use, by Plyard or anything else. What cannot be measured is nil.
// Rates are averages since the sample before.
type Node struct {
	BusyCores *float64 // 1.5 means one and a half cores' worth of work.

	MemoryUsedBytes  *uint64 // What the kernel could not free for new work.
	MemoryTotalBytes *uint64

	DiskUsedBytes *uint64 // Of the file system that holds the Sampler's folder.
	DiskFreeBytes *uint64 // What an ordinary user may still write to it.

	DiskReadBytesPerSecond    *float64
	DiskWrittenBytesPerSecond *float64

	NetworkReceivedBytesPerSecond *float64 // Loopback aside.
	NetworkSentBytesPerSecond     *float64
}

// A Sampler turns the kernel's counters into rates. It is for one goroutine.
type Sampler struct {
	dir  string
	last reading
}

// NewSampler returns a Sampler that reports the disk space of dir.
func NewSampler(dir string) *Sampler { return &Sampler{dir: dir} }

// Sample measures the machine at the time now. The first sample has no rates.
func (s *Sampler) Sample(ctx context.Context, now time.Time) Node {
	current := read(ctx, now)
	node := current.since(s.last)
	s.last = current
	node.MemoryUsedBytes, node.MemoryTotalBytes = readMemory(ctx)
	node.DiskUsedBytes, node.DiskFreeBytes = readSpace(ctx, s.dir)
	return node
}

// counters are totals that only grow, by device.
type counters map[string]float64

type reading struct {
	at                           time.Time
	busySeconds                  counters
	diskRead, diskWritten        counters
	networkReceived, networkSent counters
}

func (r reading) since(last reading) Node {
	elapsed := r.at.Sub(last.at)
	return Node{
		BusyCores:                     rate(last.busySeconds, r.busySeconds, elapsed),
		DiskReadBytesPerSecond:        rate(last.diskRead, r.diskRead, elapsed),
		DiskWrittenBytesPerSecond:     rate(last.diskWritten, r.diskWritten, elapsed),
		NetworkReceivedBytesPerSecond: rate(last.networkReceived, r.networkReceived, elapsed),
		NetworkSentBytesPerSecond:     rate(last.networkSent, r.networkSent, elapsed),
	}
}

// rate leaves out a device that came, went or was reset in between, which would show as a spike.
func rate(before, after counters, elapsed time.Duration) *float64 {
	growth, measured := 0.0, false
	for device, total := range after {
		if earlier, ok := before[device]; ok && total >= earlier {
			growth, measured = growth+total-earlier, true
		}
	}
	if !measured || elapsed <= 0 {
		return nil
	}
	return new(growth / elapsed.Seconds())
}
