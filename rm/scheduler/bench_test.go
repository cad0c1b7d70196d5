package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

func BenchmarkPass(b *testing.B) {
	const batch = 800
	for _, nodes := range []int{100, 5000} {
		build := func() *cluster {
			c := newCluster(b)
			c.limit = batch
			for i := range nodes {
				c.AddNode(ids.Node(fmt.Sprint("n", i)), resources.Resources{MemoryMiB: 16 << 10, VCores: 16})
			}
			return c
		}
		run := func(name string, c *cluster, placements int) {
			b.Run(fmt.Sprintf("nodes=%d/%s", nodes, name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if got := len(c.plan("").Placements); got != placements {
						b.Fatalf("got %d placements, want %d", got, placements)
					}
				}
			})
		}

		c := build()
		run("idle", c, 0)
		c.ask(c.Run(job(1024, 1024), "n0"), 1024, 100_000)
		run("tasks", c, batch)

		c = build()
		for range 10 * batch {
			c.Submit(job(1024, 1024))
		}
		run("masters", c, batch)

		c = build()
		for i := range 100 {
			c.ask(c.Run(job(1024, 8192), ids.Node(fmt.Sprint("n", i))), 8192, 1000)
		}
		for len(c.schedule()) > 0 {
			continue
		}
		run("full", c, 0)
	}
}
