package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

type scale struct{ queues, apps, nodes int }

// BenchmarkGrant ends one task of a busy cluster, and times the pass that grants its room again. The
// figure is the median of those passes, and "x" is its ratio to that with 100 queues, 1,000 applications
// and 500 nodes.
func BenchmarkGrant(b *testing.B) {
	for _, test := range []struct {
		name    string
		dialect dialect
		leaf    []option
	}{
		{"capacity", own(pb.Policy_POLICY_CAPACITY), nil},
		{"fair", own(pb.Policy_POLICY_FAIR), nil},
		{"fifo", own(pb.Policy_POLICY_FIFO), nil},
		// Half of the cluster stays free, and limits hold back all who wait.
		{"limited", own(pb.Policy_POLICY_CAPACITY), []option{factor(0.4)}},
	} {
		for _, s := range []scale{{1000, 1000, 500}, {100, 10_000, 500}, {100, 1000, 5000}} {
			b.Run(fmt.Sprintf("%s/queues=%d/apps=%d/nodes=%d", test.name, s.queues, s.apps, s.nodes), func(b *testing.B) {
				compare(b, regrant(b, busyCluster(b, scale{100, 1000, 500}, test.dialect, test.leaf)), regrant(b, busyCluster(b, s, test.dialect, test.leaf)))
			})
		}
	}
}

// compare reports the median of one kind of pass, and its ratio to that of another. They take turns in
// short spells, since a machine's speed drifts by more than they differ.
func compare(b *testing.B, base, other func() time.Duration) {
	const spell = 50
	var passes [2][]time.Duration
	for b.Loop() {
		for i, pass := range []func() time.Duration{base, other} {
			for range spell {
				passes[i] = append(passes[i], pass())
			}
		}
	}
	median := func(times []time.Duration) float64 { return float64(slices.Sorted(slices.Values(times))[len(times)/2]) }
	b.ReportMetric(median(passes[1]), "ns/grant")
	b.ReportMetric(median(passes[1])/median(passes[0]), "x")
}

// timeOneGrant commits a pass that must place one container, and returns that and how long the pass took.
func timeOneGrant(b *testing.B, c *cluster) (ids.Container, time.Duration) {
	began := b.Elapsed()
	plan := c.plan("")
	took := b.Elapsed() - began
	if c.TakeChanges(); len(plan.Placements) != 1 {
		b.Fatalf("got %v, want one placement", plan)
	}
	c.Do(plan.Command())
	c.Log = nil
	return c.TakeChanges().Containers[0].ID, took
}

// busyCluster has all its leaves under root, which is the hardest shape. Each application wants more
// than the cluster has, and as many again wait for a master that no node can hold.
func busyCluster(b *testing.B, s scale, d dialect, leaf []option) *cluster {
	queues := tree{}
	for i := range s.queues {
		queues[fmt.Sprint("q", i)] = leaf
	}
	c := nodesOf(b, s.nodes, size(16<<10, 16)).configure(d, queues)
	for i := range s.apps {
		c.demand(fmt.Sprint("q", i%s.queues), "u", gb(1), 1_000_000)
	}
	fill := func() {
		for len(c.schedule()) > 0 {
			for app := range c.Clone().LiveApps() {
				if app.EventRoom() < 5000 {
					c.Commit(app.ID)
				}
			}
		}
	}
	fill()
	for i := range s.apps {
		c.master(fmt.Sprint("q", i%s.queues), "u", gb(17))
	}
	fill()
	return c
}

func regrant(b *testing.B, c *cluster) func() time.Duration {
	var running []ids.Container
	for app := range c.LiveApps() {
		running = append(running, c.tasks(app.ID)...)
	}
	next := 0
	return func() (took time.Duration) {
		next = (next + 7919) % len(running)
		c.Exit(running[next], 0)
		c.Commit(running[next].App())
		running[next], took = timeOneGrant(b, c)
		return took
	}
}

// BenchmarkPass makes a whole batch of grants, with the memo of the last pass and as a new leader does.
func BenchmarkPass(b *testing.B) {
	const batch = 800
	for _, nodes := range []int{100, 5000} {
		tasks, masters := nodesOf(b, nodes, size(16<<10, 16)), nodesOf(b, nodes, size(16<<10, 16))
		tasks.ask(tasks.Run(job(1024, 1024), "n1"), 1024, 100_000)
		for range 10 * batch {
			masters.Submit(job(1024, 1024))
		}
		for _, test := range []struct {
			name  string
			c     *cluster
			first bool
		}{{"tasks", tasks, false}, {"masters", masters, false}, {"masters/first", masters, true}} {
			b.Run(fmt.Sprintf("nodes=%d/%s", nodes, test.name), func(b *testing.B) {
				b.ReportAllocs()
				for test.c.limit = batch; b.Loop(); {
					if test.first {
						test.c.failOver()
					}
					if got := len(test.c.plan("").Placements); got != batch {
						b.Fatalf("got %d placements, want %d", got, batch)
					}
				}
			})
		}
	}
}
