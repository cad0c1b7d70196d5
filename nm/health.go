package nm

import (
	"cmp"

	"github.com/plyard/plyard/nm/internal/health"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// unchecked keeps new containers away from a node that may be unfit, and harms none that it has.
var unchecked = &plyardv1.Health{State: plyardv1.HealthState_HEALTH_STATE_FULL, Report: "its health checks have not answered yet"}

// currentHealth needs the lock. It returns the same pointer until the verdict changes.
func (a *agent) currentHealth() *plyardv1.Health { return cmp.Or(a.health, unchecked) }

func (a *agent) newHealthMonitor() (*health.Monitor, error) {
	config := health.Config{Dir: a.dir.Root(), MinFreeBytes: cmp.Or(a.config.MinFreeDiskBytes, -1)}
	for _, path := range a.config.HealthScripts {
		config.Scripts = append(config.Scripts, health.Script{
			Path: path, Env: machineEnvironment(), Interval: a.config.HealthInterval, Timeout: a.config.HealthTimeout,
		})
	}
	wasFit := true
	return health.New(config, func(report health.Report) {
		verdict := &plyardv1.Health{Report: limits.Diagnostics(report.Reason)}
		switch report.State {
		case health.Healthy:
		case health.Full:
			verdict.State = plyardv1.HealthState_HEALTH_STATE_FULL
		case health.Unhealthy:
			verdict.State = plyardv1.HealthState_HEALTH_STATE_FAILED
		}
		a.step(func() { a.health = verdict })
		if report.State != health.Healthy {
			a.log.Warn("the node takes no new containers", "state", report.State.String(), "reason", report.Reason)
		} else if !wasFit {
			a.log.Info("the node is healthy again")
		}
		wasFit = report.State == health.Healthy
		if report.State == health.Full {
			a.cache.Purge()
		}
	})
}
