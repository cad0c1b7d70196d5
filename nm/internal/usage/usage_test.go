package usage

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shirou/gopsutil/v4/net"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
)

func TestRate(t *testing.T) {
	for name, tc := range map[string]struct {
		before, after counters
		elapsed       time.Duration
		want          *float64
	}{
		"devices add up":         {counters{"a": 10, "b": 0}, counters{"a": 16, "b": 2}, 2 * time.Second, new(4.0)},
		"idle is zero":           {counters{"a": 10}, counters{"a": 10}, time.Second, new(0.0)},
		"a new device waits":     {counters{"a": 10}, counters{"a": 11, "b": 1e9}, time.Second, new(1.0)},
		"a reset is no rate":     {counters{"a": 10}, counters{"a": 3}, time.Second, nil},
		"no device is no rate":   {counters{}, counters{}, time.Second, nil},
		"no interval is no rate": {counters{"a": 1}, counters{"a": 2}, 0, nil},
	} {
		if diff := cmp.Diff(tc.want, rate(tc.before, tc.after, tc.elapsed)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestTrafficCountsOnce(t *testing.T) {
	links := []net.IOCountersStat{{Name: "lo"}, {Name: "eth0"}, {Name: "br0"}}
	if diff := cmp.Diff(links[1:2], outward(links, func(name string) bool { return name == "eth0" })); diff != "" {
		t.Errorf("with a card: %s", diff)
	}
	if diff := cmp.Diff(links[1:], outward(links, func(string) bool { return false })); diff != "" {
		t.Errorf("in a container: %s", diff)
	}
}

func TestSamplingThisMachine(t *testing.T) {
	s := NewSampler(t.TempDir())
	first := s.Sample(t.Context(), time.Now())
	if first.BusyCores != nil || first.NetworkSentBytesPerSecond != nil || first.DiskReadBytesPerSecond != nil {
		t.Errorf("the first sample has rates: %+v", first)
	}
	if *first.MemoryUsedBytes == 0 || *first.MemoryUsedBytes > *first.MemoryTotalBytes || *first.DiskFreeBytes == 0 {
		t.Errorf("%d of %d bytes of memory used, %d of disk free", *first.MemoryUsedBytes, *first.MemoryTotalBytes, *first.DiskFreeBytes)
	}
	testtask.Eventually(t, "some use of the CPU", func() bool {
		busy := s.Sample(t.Context(), time.Now()).BusyCores
		return busy != nil && *busy > 0
	})
}

func TestAMissingFolderHasNoSpace(t *testing.T) {
	got := NewSampler(filepath.Join(t.TempDir(), "missing")).Sample(t.Context(), time.Now())
	if got.DiskFreeBytes != nil || got.DiskUsedBytes != nil {
		t.Errorf("got %+v, want the figures absent", got)
	}
}

func TestCapacityStaysWithinTheCgroup(t *testing.T) {
	for ceiling, want := range map[cgroup.Ceiling]Capacity{
		{}:                                 {8192, 4},
		{MemoryBytes: 1 << 30, Cores: 2.5}: {1024, 2},
		{MemoryBytes: 1 << 40, Cores: 64}:  {8192, 4},
		{Cores: 0.2}:                       {8192, 1},
	} {
		if got := within(ceiling, 8<<30, 4); got != want {
			t.Errorf("within %+v: %+v, want %+v", ceiling, got, want)
		}
	}
	if got, err := Detect(""); err != nil || got.MemoryMiB < 1 || got.Cores < 1 {
		t.Errorf("Detect = %+v, %v", got, err)
	}
}
