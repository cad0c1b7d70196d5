package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Timers time the Raft log. They are a replica.Observer and a prometheus.Collector.
type Timers struct{ commit, fsync, failover prometheus.Histogram }

// NewTimers returns timers that have seen nothing.
func NewTimers() *Timers {
	timer := func(name, help string, shortest float64, doublings int) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(shortest, 2, doublings)})
	}
	return &Timers{
		commit:   timer("plyard_rm_commit_duration_seconds", "Time from proposing an entry until it is committed and applied.", .00025, 16),
		fsync:    timer("plyard_rm_fsync_duration_seconds", "Time to append entries to the log and sync them.", .00025, 16),
		failover: timer("plyard_rm_failover_duration_seconds", "Time from the last sign of a leader until this replica could serve in its place.", .01, 14),
	}
}

// Committed times a proposal.
func (t *Timers) Committed(d time.Duration) { t.commit.Observe(d.Seconds()) }

// Synced times an append.
func (t *Timers) Synced(d time.Duration) { t.fsync.Observe(d.Seconds()) }

// TookOver times a failover.
func (t *Timers) TookOver(d time.Duration) { t.failover.Observe(d.Seconds()) }

// Describe is the registry's to call.
func (t *Timers) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(t, out) }

// Collect is the registry's to call.
func (t *Timers) Collect(out chan<- prometheus.Metric) {
	t.commit.Collect(out)
	t.fsync.Collect(out)
	t.failover.Collect(out)
}
