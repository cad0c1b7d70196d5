package usage

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/disk"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/net"
)

// read drops errors: a source that fails has no devices, and so no rate.
func read(ctx context.Context, now time.Time) reading {
	r := reading{now, counters{}, counters{}, counters{}, counters{}, counters{}}
	times, _ := cpu.TimesWithContext(ctx, false)
	for _, t := range times {
		r.busySeconds[t.CPU] = t.User + t.Nice + t.System + t.Irq + t.Softirq
	}
	disks, _ := disk.IOCountersWithContext(ctx)
	for name, d := range disks {
		if isHardware("block", name) {
			r.diskRead[name], r.diskWritten[name] = float64(d.ReadBytes), float64(d.WriteBytes)
		}
	}
	links, _ := net.IOCountersWithContext(ctx, true)
	for _, l := range outward(links, func(name string) bool { return isHardware("class/net", name) }) {
		r.networkReceived[l.Name], r.networkSent[l.Name] = float64(l.BytesRecv), float64(l.BytesSent)
	}
	return r
}

// isHardware tells a device from the partitions, volumes, bridges and bonds on top of it, which
// count the same bytes again.
func isHardware(class, name string) bool {
	if runtime.GOOS != "linux" {
		return true
	}
	_, err := os.Stat(filepath.Join("/sys", class, name, "device"))
	return err == nil
}

// outward picks the network cards or, in a container that has none, the virtual links.
func outward(links []net.IOCountersStat, isCard func(name string) bool) []net.IOCountersStat {
	var cards, virtual []net.IOCountersStat
	for _, l := range links {
		switch {
		case l.Name == "lo" || l.Name == "lo0":
		case isCard(l.Name):
			cards = append(cards, l)
		default:
			virtual = append(virtual, l)
		}
	}
	if len(cards) > 0 {
		return cards
	}
	return virtual
}

func readMemory(ctx context.Context) (used, total *uint64) {
	m, err := mem.VirtualMemoryWithContext(ctx)
	if err != nil || m.Total == 0 {
		return nil, nil
	}
	return new(m.Total - min(m.Available, m.Total)), &m.Total
}

func readSpace(ctx context.Context, dir string) (used, free *uint64) {
	d, err := disk.UsageWithContext(ctx, dir)
	if err != nil || d.Total == 0 {
		return nil, nil
	}
	return &d.Used, &d.Free
}
