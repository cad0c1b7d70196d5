// Package metrics is what a replica tells Prometheus. It watches the state, and never changes it.
//
// Every replica has the same state, so a sum over all of them would count everything several times.
// Hence the series named plyard_cluster_ and plyard_queue_ are the leader's: only it exports their
// gauges, and only on it do their counters move.
package metrics

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/monitor"
)

// A Cluster follows the replicated state, batch by batch, so that a scrape need not look at any
// application, ask or container. It is a machine.Observer and a prometheus.Collector.
type Cluster struct {
	flow *flow

	mu      sync.Mutex
	state   *fsm.State
	census  census
	leading *leadership // nil before the first
}

// A leadership is what is measured only while this replica leads.
type leadership struct {
	ctx   context.Context
	waits *waits

	scraping sync.Mutex
	memo     scheduler.Memo
}

func (l *leadership) shares(state *fsm.State) map[ids.Queue]scheduler.Share {
	if state.Epoch() == 0 {
		return nil // There is no root yet.
	}
	l.scraping.Lock()
	defer l.scraping.Unlock()
	return l.memo.Shares(state)
}

func (l *leadership) lasts() bool { return l != nil && l.ctx.Err() == nil }

// NewCluster returns the metrics of an empty state.
func NewCluster() *Cluster { return &Cluster{flow: newFlow(), state: fsm.New(), census: census{}} }

// Lead makes this replica the one that speaks for the cluster, until ctx ends. now is the cluster's clock.
func (c *Cluster) Lead(ctx context.Context, now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leading = &leadership{ctx: ctx, waits: newWaits(now)}
}

// Applied takes in a batch of entries, at a cost that depends only on what they changed.
func (c *Cluster) Applied(state *fsm.State, changes fsm.Changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := newStep(c.state, state, changes)
	c.state = state
	c.census.follow(s)
	if c.leading.lasts() {
		c.flow.count(s, c.leading.waits)
	}
	if changes.Queues {
		for queue := range s.before.Queues() {
			if now := state.Queue(queue.Path); queue.Leaf() && (now == nil || !now.Leaf()) {
				c.flow.forget(queue.Path)
			}
		}
	}
}

// Restored starts over from a snapshot.
func (c *Cluster) Restored(state *fsm.State) {
	counted := takeCensus(state)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state, c.census = state, counted
}

// Describe names nothing, since the series depend on the role.
func (*Cluster) Describe(chan<- *prometheus.Desc) {}

// Collect holds up Raft only for as long as it takes to copy the queues' totals.
func (c *Cluster) Collect(out chan<- prometheus.Metric) {
	var demands map[ids.Queue]demand
	c.mu.Lock()
	state, leading, leads := c.state, c.leading, c.leading.lasts()
	if leads {
		demands = c.census.demands()
	}
	c.mu.Unlock()

	c.flow.collect(state, out)
	if leads {
		monitor.Gauges(func(s *monitor.Scrape) { exportCluster(s, state, demands, leading.shares(state)) }).Collect(out)
	}
}
