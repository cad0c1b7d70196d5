package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A flow counts and times what happens under this replica's leadership.
//
// Its series exist on every replica from the start, at zero. One that first appeared with its first
// event would hide that event from Prometheus's increase(), after each failover.
type flow struct {
	submitted, ended, granted, released *prometheus.CounterVec // by queue
	endings, restarts                   *prometheus.CounterVec // by cause
	toGrant, toStart                    *prometheus.HistogramVec
	toRegister                          prometheus.Histogram
}

// The causes of a master's restart that are no container's ending.
const (
	causeSilent     = "silent"
	causeNodeSilent = "node_silent"
)

func newFlow() *flow {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	wait := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{Name: name, Help: help, Buckets: []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 15, 60, 300, 900, 3600}}
	}
	f := &flow{
		submitted:  counter("plyard_queue_apps_submitted_total", "Applications accepted.", "queue"),
		ended:      counter("plyard_queue_apps_ended_total", "Applications ended, by state.", "queue", "state"),
		granted:    counter("plyard_queue_containers_granted_total", "Containers granted.", "queue"),
		released:   counter("plyard_queue_containers_released_total", "Containers whose room was freed.", "queue"),
		endings:    counter("plyard_cluster_containers_ended_total", "Containers ended, by cause.", "cause"),
		restarts:   counter("plyard_cluster_master_restarts_total", "Attempts that failed and were given a successor, by cause.", "cause"),
		toGrant:    prometheus.NewHistogramVec(wait("plyard_cluster_grant_wait_seconds", "Time from asking for a container to its grant."), []string{"kind"}),
		toStart:    prometheus.NewHistogramVec(wait("plyard_cluster_start_wait_seconds", "Time from a container's grant to its start."), []string{"kind"}),
		toRegister: prometheus.NewHistogram(wait("plyard_cluster_register_wait_seconds", "Time from a master's grant to its registration.")),
	}
	for cause := range pb.Cause(len(pb.Cause_name)) {
		if cause != pb.Cause_CAUSE_UNSPECIFIED {
			f.endings.WithLabelValues(label(cause))
			f.restarts.WithLabelValues(label(cause))
		}
	}
	f.restarts.WithLabelValues(causeSilent)
	f.restarts.WithLabelValues(causeNodeSilent)
	for _, master := range []bool{false, true} {
		f.toGrant.WithLabelValues(kind(master))
		f.toStart.WithLabelValues(kind(master))
	}
	return f
}

func (f *flow) collect(state *fsm.State, out chan<- prometheus.Metric) {
	for queue := range state.Queues() {
		if !queue.Leaf() {
			continue
		}
		path := string(queue.Path)
		f.submitted.WithLabelValues(path)
		f.granted.WithLabelValues(path)
		f.released.WithLabelValues(path)
		for appState := range pb.ApplicationState(len(pb.ApplicationState_name)) {
			if appState.Ended() {
				f.ended.WithLabelValues(path, label(appState))
			}
		}
	}
	for _, family := range []prometheus.Collector{f.submitted, f.ended, f.granted, f.released, f.endings, f.restarts, f.toGrant, f.toStart, f.toRegister} {
		family.Collect(out)
	}
}

// forget drops the series of a leaf that is gone, or those of queues made on demand would pile up.
func (f *flow) forget(leaf ids.Queue) {
	for _, family := range []*prometheus.CounterVec{f.submitted, f.granted, f.released} {
		family.DeleteLabelValues(string(leaf))
	}
	for appState := range pb.ApplicationState(len(pb.ApplicationState_name)) {
		f.ended.DeleteLabelValues(string(leaf), label(appState))
	}
}

func (f *flow) count(s step, w *waits) {
	for _, app := range s.apps {
		if app.is != nil {
			f.countApp(s, app.was, app.is)
		}
	}
	granted := map[ids.Queue]float64{}
	for _, c := range s.containers {
		if app := s.apps[c.App].newest(); app != nil {
			if f.countContainer(app, c.Was, c.Container); c.Was == nil {
				granted[app.Queue()]++
			}
		}
	}
	for queue, count := range granted {
		f.granted.WithLabelValues(string(queue)).Add(count)
	}
	toGrant := f.toGrant.WithLabelValues(kind(false))
	for _, change := range s.asks {
		w.follow(change, s.after.Now().Clock, func(d time.Duration) { toGrant.Observe(d.Seconds()) })
	}
}

// countApp and countContainer take nil for a record that is new.
func (f *flow) countApp(s step, old, app *fsm.App) {
	var was fsm.Attempt
	if old == nil {
		f.submitted.WithLabelValues(string(app.Queue())).Inc()
	} else if was = old.Attempt(); old.State.Ended() {
		return
	}
	if app.State.Ended() {
		f.ended.WithLabelValues(string(app.Queue()), label(app.State)).Inc()
	}
	for _, attempt := range app.Attempts[:len(app.Attempts)-1] {
		if old == nil || attempt.ID.Number() >= was.ID.Number() {
			f.restarts.WithLabelValues(restartCause(attempt, s.after.Container(attempt.Container))).Inc()
		}
	}
	const running = pb.AttemptState_ATTEMPT_STATE_RUNNING
	if is := app.Attempt(); is.State == running && (was.ID != is.ID || was.State != running) {
		if c := s.after.Container(is.Container); c != nil { // An unmanaged master has none.
			f.toRegister.Observe(between(c.Granted, s.after.Now()))
		}
	}
}

func (f *flow) countContainer(app *fsm.App, old, c *fsm.Container) {
	if old == nil && c.Master {
		for _, attempt := range app.Attempts {
			if attempt.Container == c.ID {
				f.toGrant.WithLabelValues(kind(true)).Observe(between(attempt.Started, c.Granted))
			}
		}
	}
	if !c.Started.IsZero() && (old == nil || old.Started.IsZero()) {
		f.toStart.WithLabelValues(kind(c.Master)).Observe(between(c.Granted, c.Started))
	}
	if !c.Live() && (old == nil || old.Live()) {
		f.released.WithLabelValues(string(app.Queue())).Inc()
		f.endings.WithLabelValues(label(c.Ending.GetCause())).Inc()
	}
}

// restartCause says why an attempt failed, given its master's container just afterwards.
func restartCause(failed fsm.Attempt, c *fsm.Container) string {
	switch {
	case c != nil && c.Stop.PlatformFault():
		return label(c.Stop)
	case c != nil && !c.Live() && c.Ending.GetCause() != pb.Cause_CAUSE_ATTEMPT_ENDED:
		return label(c.Ending.GetCause())
	case failed.Counted:
		return causeSilent
	default:
		return causeNodeSilent
	}
}

func between(from, to fsm.Moment) float64 { return (to.Clock - from.Clock).Seconds() }

func kind(master bool) string {
	if master {
		return "master"
	}
	return "task"
}
