package rm

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plyard/plyard/rm/internal/metrics"
	"github.com/plyard/plyard/rpc/monitor"
)

func (m *manager) newMetricsServer() *http.Server {
	self := metrics.Replica{Log: m.log, Gate: m.gate, Files: m.files}
	return monitor.NewServer(monitor.Daemon{
		Version: m.config.Version, Credentials: m.credentials, Ready: self.Ready, Discovery: metrics.Discovery(m.machine.State),
		Collectors: []prometheus.Collector{monitor.Gauges(self.Export), metrics.Overload(&m.intake), m.timers, m.totals},
	})
}
