package nm

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/plyard/plyard/nm/internal/logfile"
	"github.com/plyard/plyard/nm/internal/runner"
	"github.com/plyard/plyard/nm/internal/usage"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const measureEvery = time.Second

// A sample is the latest use of the node and of its containers. It never changes once it is made.
type sample struct {
	node       *plyardv1.Usage
	containers map[string]*plyardv1.Usage
}

// A reading is a container's counters at one time.
type reading struct {
	runner.Usage
	at time.Time
}

// measure samples use and trims logs for the whole run. It is apart from the heartbeat, so that a
// disk that hangs does not silence the node.
func (a *agent) measure() {
	var complain sync.Once
	sampler := usage.NewSampler(a.dir.Root())
	readings := map[ids.Container]reading{}
	for {
		next := sample{node: nodeUsage(sampler.Sample(a.ctx, time.Now())), containers: map[string]*plyardv1.Usage{}}
		earlier := readings
		readings = map[ids.Container]reading{}
		for _, c := range a.runner.List() {
			if counters, err := a.runner.Usage(c.ID); err == nil {
				before, ok := earlier[c.ID]
				if !ok {
					before = reading{runner.Usage{CPU: new(time.Duration), DiskReadBytes: new(uint64), DiskWrittenBytes: new(uint64)}, c.Started}
				}
				readings[c.ID] = reading{counters, time.Now()}
				next.containers[string(c.ID)] = containerUsage(before, readings[c.ID])
			}
			if err := a.trimLogs(c.ID); err != nil {
				complain.Do(func() { a.warn(err, "cannot cap the size of containers' logs on this disk") })
			}
		}
		a.look(func() { a.sample = next })
		if !wait.For(a.ctx, measureEvery) {
			return
		}
	}
}

func (a *agent) trimLogs(id ids.Container) error {
	folder := a.dir.Folder(id)
	for _, path := range []string{folder.Stdout(), folder.Stderr()} {
		if err := logfile.Trim(path, a.config.LogBytes); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

func nodeUsage(n usage.Node) *plyardv1.Usage {
	return &plyardv1.Usage{
		CpuCores:                     n.BusyCores,
		MemoryBytes:                  signed(n.MemoryUsedBytes),
		DiskReadBytesPerSecond:       n.DiskReadBytesPerSecond,
		DiskWriteBytesPerSecond:      n.DiskWrittenBytesPerSecond,
		NetworkReceiveBytesPerSecond: n.NetworkReceivedBytesPerSecond,
		NetworkSendBytesPerSecond:    n.NetworkSentBytesPerSecond,
		DiskUsedBytes:                signed(n.DiskUsedBytes),
		DiskFreeBytes:                signed(n.DiskFreeBytes),
	}
}

func containerUsage(before, now reading) *plyardv1.Usage {
	elapsed := now.at.Sub(before.at)
	return &plyardv1.Usage{
		CpuCores:                rate(before.CPU, now.CPU, float64(elapsed)),
		MemoryBytes:             signed(now.MemoryBytes),
		DiskReadBytesPerSecond:  rate(before.DiskReadBytes, now.DiskReadBytes, elapsed.Seconds()),
		DiskWriteBytesPerSecond: rate(before.DiskWrittenBytes, now.DiskWrittenBytes, elapsed.Seconds()),
	}
}

// rate returns nil if a counter is missing or has gone back, as one that is summed over processes can.
func rate[N uint64 | time.Duration](before, now *N, elapsed float64) *float64 {
	if before == nil || now == nil || *now < *before || elapsed <= 0 {
		return nil
	}
	return new(float64(*now-*before) / elapsed)
}

func signed(n *uint64) *int64 {
	if n == nil {
		return nil
	}
	return new(int64(*n))
}
