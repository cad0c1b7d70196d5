package nm

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plyard/plyard/nm/internal/reconcile"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func (a *agent) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, labels prometheus.Labels, read func() int64) {
		options := prometheus.GaugeOpts{Namespace: "plyard", Subsystem: "nm", Name: name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(read()) }))
	}
	locked := func(read func() int) func() int64 {
		return func() (value int64) {
			a.look(func() { value = int64(read()) })
			return value
		}
	}
	flag := func(holds func() bool) func() int64 {
		return locked(func() int {
			if holds() {
				return 1
			}
			return 0
		})
	}

	for name, status := range map[string]reconcile.Status{
		"granted": reconcile.Granted, "starting": reconcile.Starting, "running": reconcile.Running, "ended": reconcile.Ended,
	} {
		gauge("containers", "Containers that the node holds a grant for.", prometheus.Labels{"state": name},
			locked(func() int { return a.node.Census()[status] }))
	}
	gauge("stray_containers", "Containers that still run though the leader has written them off.", nil, locked(a.node.Strays))
	gauge("connected", "Whether the node holds a stream to the leader.", nil, flag(func() bool { return !a.contact.since.IsZero() }))
	gauge("healthy", "Whether the node is fit for new containers.", nil,
		flag(func() bool { return a.currentHealth().GetState() == plyardv1.HealthState_HEALTH_STATE_UNSPECIFIED }))
	gauge("capacity_memory_bytes", "Memory that containers may hold.", nil, func() int64 { return a.config.Capacity.MemoryMiB << 20 })
	gauge("capacity_vcores", "Vcores that containers may hold.", nil, func() int64 { return a.config.Capacity.VCores })
	gauge("file_cache_bytes", "The size of the file cache.", nil, a.cache.Bytes)

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}
