package overview

import (
	"slices"
	"strconv"
	"time"

	"github.com/plyard/plyard/cmd/internal/wording"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

const (
	longestWindow = time.Hour
	// sampleLife is how long a sample stands for the time after it. It bridges a failover, and no outage.
	sampleLife = 15 * time.Second
)

// A Reading is one resource of a node or of the cluster, at one moment.
type Reading struct {
	Resource          string
	Capacity, Granted int64
	// Used is in the same unit, or nil if it was not measured.
	Used *float64
}

// Read picks one resource. Only memory and vcores are measured.
func Read(resource string, capacity, granted *pb.Resources, usage *pb.Usage) Reading {
	r := Reading{Resource: resource, Capacity: resources.FromProto(capacity).Of(resource), Granted: resources.FromProto(granted).Of(resource)}
	switch {
	case usage == nil:
	case resource == resources.Memory && usage.MemoryBytes != nil:
		r.Used = new(float64(usage.GetMemoryBytes()) / (1 << 20))
	case resource == resources.VCores:
		r.Used = usage.CpuCores
	}
	return r
}

// Amount writes so much of a resource.
func Amount(resource string, n int64) string {
	switch {
	case n == 0 || resource == resources.VCores:
		return strconv.FormatInt(n, 10)
	case resource == resources.Memory:
		return wording.MiB(float64(n))
	default:
		return resources.FormatNamed(resource, n)
	}
}

// UsedText writes the measured use, if there is one.
func (r Reading) UsedText() string {
	if r.Used != nil && r.Resource == resources.Memory {
		return wording.MiB(*r.Used)
	}
	return wording.Cores(r.Used)
}

// Top is the greatest of its figures, and the full scale of a drawing. It is never zero.
func (r Reading) Top() float64 {
	top := float64(max(r.Capacity, r.Granted, 1))
	if r.Used != nil {
		return max(top, *r.Used)
	}
	return top
}

// A Gauge is one resource of the cluster, now and lately.
type Gauge struct {
	Reading
	// Pending has been asked for and not granted.
	Pending int64
	// Window is the stretch of the past that is worth drawing.
	Window time.Duration

	samples []*pb.UseSample // the last is the present
}

// Kinds names memory, vcores and the other resources in r.
func Kinds(r *pb.Resources) []string {
	return append([]string{resources.Memory, resources.VCores}, resources.FromProto(r).Names()...)
}

// Gauges has a gauge for each resource that the nodes offer.
func (s *Snapshot) Gauges() (gauges []Gauge) {
	now := s.Use.GetNow()
	samples, window := append(slices.Clip(s.Use.GetHistory()), now), longestWindow
	for _, shorter := range []time.Duration{30 * time.Minute, 15 * time.Minute, 5 * time.Minute, 2 * time.Minute} {
		if newest(samples).Sub(samples[0].GetTime().AsTime()) <= shorter {
			window = shorter
		}
	}
	for _, resource := range Kinds(now.GetCapacity()) {
		gauges = append(gauges, Gauge{readSample(resource, now), resources.FromProto(s.Use.GetPending()).Of(resource), window, samples})
	}
	return gauges
}

func readSample(resource string, s *pb.UseSample) Reading {
	return Read(resource, s.GetCapacity(), s.GetAllocated(), s.GetUsage())
}

// Columns divides the window into n parts, oldest first. Each has the sample of its time that granted
// the most, so that no peak is lost, or nil if nothing is known of that time.
func (g Gauge) Columns(n int) []*Reading {
	columns, rest, now := make([]*Reading, n), g.samples, newest(g.samples)
	var latest *pb.UseSample
	for i := range columns {
		end := now.Add(-g.Window * time.Duration(n-1-i) / time.Duration(n))
		for ; len(rest) > 0 && !rest[0].GetTime().AsTime().After(end); rest = rest[1:] {
			latest = rest[0]
			if r := readSample(g.Resource, latest); columns[i] == nil || r.Granted >= columns[i].Granted {
				columns[i] = &r
			}
		}
		if columns[i] == nil && latest != nil && end.Sub(latest.GetTime().AsTime()) <= sampleLife {
			columns[i] = new(readSample(g.Resource, latest))
		}
	}
	return columns
}
