package monitor

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// Gauges is a collector that reads its values at each scrape. So they agree with one another, and
// one that is not known is absent instead of stale or zero.
type Gauges func(*Scrape)

// Describe names nothing, since the series vary from scrape to scrape.
func (Gauges) Describe(chan<- *prometheus.Desc) {}

// Collect is the registry's to call.
func (g Gauges) Collect(out chan<- prometheus.Metric) {
	g(&Scrape{out: out, families: map[string]*prometheus.Desc{}})
}

// A Scrape takes the values of one reading.
type Scrape struct {
	out      chan<- prometheus.Metric
	families map[string]*prometheus.Desc
}

// Gauge adds a value. Its labels are given as name, value, name, value.
func (s *Scrape) Gauge(name, help string, value float64, labels ...string) {
	var names, values []string
	for label := range slices.Chunk(labels, 2) {
		names, values = append(names, label[0]), append(values, label[1])
	}
	if s.families[name] == nil {
		s.families[name] = prometheus.NewDesc(name, help, names, nil)
	}
	s.out <- prometheus.MustNewConstMetric(s.families[name], prometheus.GaugeValue, value, values...)
}

// Flag returns a condition as a gauge's value.
func Flag(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Bytes returns a size in MiB as a gauge's value.
func Bytes(mib int64) float64 { return float64(mib) * (1 << 20) }
