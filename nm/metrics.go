package nm

import (
	"errors"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/monitor"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

func (a *agent) newMetricsServer() *http.Server {
	return monitor.NewServer(monitor.Daemon{
		Version: a.config.Version, Credentials: a.credentials, Ready: a.ready,
		Collectors: []prometheus.Collector{monitor.Gauges(a.exportState), monitor.Gauges(a.exportUse)},
	})
}

func (m *machine) metricsAddress() string {
	return hostPort(m.config.Advertise, m.metrics.Addr().(*net.TCPAddr).Port)
}

func (a *agent) standing() (connected, healthy bool) {
	a.look(func() {
		connected = !a.contact.since.IsZero()
		healthy = a.currentHealth().GetState() == plyardv1.HealthState_HEALTH_STATE_UNSPECIFIED
	})
	return connected, healthy
}

// ready keeps the health report to itself, since that may quote a script's output.
func (a *agent) ready() error {
	switch connected, healthy := a.standing(); {
	case !connected:
		return errors.New("the node holds no stream to a leader")
	case !healthy:
		return errors.New("the node is unhealthy: plyard node status says why")
	}
	return nil
}

func (a *agent) exportState(s *monitor.Scrape) {
	var census map[reconcile.Status]int
	var strays int
	var allocated resources.Resources
	a.look(func() { census, strays, allocated = a.node.Census(), a.node.Strays(), a.node.Allocated() })
	connected, healthy := a.standing()

	for name, status := range map[string]reconcile.Status{
		"granted": reconcile.Granted, "starting": reconcile.Starting, "running": reconcile.Running, "ended": reconcile.Ended,
	} {
		s.Gauge("plyard_nm_containers", "Containers that the node holds a grant for.", float64(census[status]), "state", name)
	}
	s.Gauge("plyard_nm_stray_containers", "Containers that still run though the leader has written them off.", float64(strays))
	s.Gauge("plyard_nm_connected", "Whether the node holds a stream to the leader.", monitor.Flag(connected))
	s.Gauge("plyard_nm_healthy", "Whether the node is fit for new containers.", monitor.Flag(healthy))
	s.Gauge("plyard_nm_capacity_memory_bytes", "Memory that containers may hold.", monitor.Bytes(a.config.Capacity.MemoryMiB))
	s.Gauge("plyard_nm_capacity_vcores", "Vcores that containers may hold.", float64(a.config.Capacity.VCores))
	s.Gauge("plyard_nm_allocated_memory_bytes", "Memory that the node's grants hold.", monitor.Bytes(allocated.MemoryMiB))
	s.Gauge("plyard_nm_allocated_vcores", "Vcores that the node's grants hold.", float64(allocated.VCores))
	s.Gauge("plyard_nm_file_cache_bytes", "The size of the file cache.", float64(a.cache.Bytes()))
}

// exportUse gives the latest sample, so a scrape reads no cgroup.
func (a *agent) exportUse(s *monitor.Scrape) {
	var latest sample
	a.look(func() { latest = a.sample })
	if latest.node == nil {
		return
	}
	var memory, cores float64
	for _, use := range latest.containers {
		memory, cores = memory+float64(use.GetMemoryBytes()), cores+use.GetCpuCores()
	}
	s.Gauge("plyard_nm_used_memory_bytes", "Memory that containers use.", memory)
	s.Gauge("plyard_nm_used_cores", "Cores that containers keep busy.", cores)
	measured(s, "plyard_nm_machine_used_memory_bytes", "Memory in use on the whole machine.", latest.node.MemoryBytes)
	measured(s, "plyard_nm_machine_used_cores", "Cores that are busy on the whole machine.", latest.node.CpuCores)
	measured(s, "plyard_nm_disk_used_bytes", "Space taken on the file system of the data folder.", latest.node.DiskUsedBytes)
	measured(s, "plyard_nm_disk_free_bytes", "Space left on the file system of the data folder.", latest.node.DiskFreeBytes)
}

func measured[N int64 | float64](s *monitor.Scrape, name, help string, value *N) {
	if value != nil {
		s.Gauge(name, help, float64(*value))
	}
}
