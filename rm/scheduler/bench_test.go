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
// figure is the median of those passes, and "x" is its ratio to that of the smallest cluster.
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
		var smallest time.Duration
		for _, s := range []scale{{100, 1000, 500}, {1000, 1000, 500}, {100, 10_000, 500}, {100, 1000, 5000}} {
			b.Run(fmt.Sprintf("%s/queues=%d/apps=%d/nodes=%d", test.name, s.queues, s.apps, s.nodes), func(b *testing.B) {
				median := timeGrants(b, busyCluster(b, s, test.dialect, test.leaf))
				if smallest == 0 {
					smallest = median
				}
				b.ReportMetric(float64(median), "ns/grant")
				b.ReportMetric(float64(median)/float64(smallest), "x")
			})
		}
	}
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

func timeGrants(b *testing.B, c *cluster) (median time.Duration) {
	var running []ids.Container
	for app := range c.LiveApps() {
		running = append(running, c.tasks(app.ID)...)
	}
	var passes []time.Duration
	for i := 0; b.Loop(); i++ {
		oldest := &running[i*7919%len(running)]
		c.Exit(*oldest, 0)
		c.Commit(oldest.App())
		began := b.Elapsed()
		plan := c.plan("")
		passes = append(passes, b.Elapsed()-began)
		if c.TakeChanges(); len(plan.Placements) != 1 {
			b.Fatalf("got %v, want one placement", plan)
		}
		c.Do(plan.Command())
		c.Log, *oldest = nil, c.TakeChanges().Containers[0].ID
	}
	slices.Sort(passes)
	return passes[len(passes)/2]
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
