// Package monitor is how a daemon is watched: metrics, health and readiness on its one port without
// TLS, and profiles over gRPC. Anyone who reaches that port may read it, so it changes nothing, and
// shows no user's name or text.
package monitor

import (
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plyard/plyard/rpc/auth"
)

// The bounds on what callers can make a daemon spend.
const (
	scrapesAtOnce = 8
	patience      = 10 * time.Second
	idleLimit     = 5 * time.Minute
	headerBytes   = 16 << 10
)

// A Daemon is what the port tells about.
type Daemon struct {
	Version     string
	Credentials *auth.Credentials
	Collectors  []prometheus.Collector
	// Ready returns why the daemon cannot do its part, or nil.
	Ready func() error
	// Discovery, if it is set, serves /discovery.
	Discovery http.Handler
}

// NewServer returns the server of a daemon's metrics port.
func NewServer(d Daemon) *http.Server {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), Gauges(d.describe))
	registry.MustRegister(d.Collectors...)

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: scrapesAtOnce}))
	routes.Handle("GET /healthz", probe(func() error { return nil }))
	routes.Handle("GET /readyz", probe(d.Ready))
	if d.Discovery != nil {
		routes.Handle("GET /discovery", d.Discovery)
	}
	return &http.Server{Handler: routes, ReadTimeout: patience, WriteTimeout: 3 * patience, IdleTimeout: idleLimit, MaxHeaderBytes: headerBytes}
}

func (d Daemon) describe(s *Scrape) {
	s.Gauge("plyard_build_info", "Always 1, with the release of the binary.", 1, "version", d.Version)
	s.Gauge("plyard_ready", "Whether /readyz succeeds.", Flag(d.Ready() == nil))
	s.Gauge("plyard_certificate_expiry_timestamp_seconds", "When the daemon's certificate expires.", float64(d.Credentials.Expiry().Unix()))
	s.Gauge("plyard_certificate_lifetime_seconds", "How long the daemon's certificate was issued for.", d.Credentials.Lifetime().Seconds())
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
