package rm

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func (m *manager) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, read func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "plyard", Subsystem: "rm", Name: name, Help: help}, read))
	}
	gauge("is_leader", "Whether this replica leads and serves.", func() float64 {
		if m.gate.Term() != nil {
			return 1
		}
		return 0
	})
	gauge("term", "The newest Raft term that this replica has seen.", func() float64 { return float64(m.log.Status().Term) })
	gauge("applied_index", "The last log entry that this replica has applied.", func() float64 { return float64(m.machine.State().Index()) })
	gauge("file_store_bytes", "The size of the staged files, logs and outputs that are kept.", func() float64 { return float64(m.machine.State().FileBytes()) })

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}
