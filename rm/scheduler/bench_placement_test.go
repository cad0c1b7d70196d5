package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// BenchmarkConstraint times the pass that makes one grant on 5,000 nodes with room, of which ten have an
// attribute and a tag. "x" is the ratio of the median to that of an ask without a constraint.
func BenchmarkConstraint(b *testing.B) {
	var plain time.Duration
	for _, test := range []struct{ name, constraint, others string }{
		{"none", "", ""},
		{"attribute", "gpu=a100", ""},
		{"affinity", "IN,NODE,all/db", ""},
		{"unmet-attributes", "", "gpu=model%d"},
		{"unmet-affinities", "", "IN,NODE,all/tag%d"},
		{"unmet-negations", "", "AND(os!=linux:x!=%d)"},
	} {
		b.Run(test.name, func(b *testing.B) {
			c := nodesOf(b, 5000, size(16<<10, 16))
			for i := range 5000 {
				node := ids.Node(fmt.Sprint("n", i+1))
				if c.Attribute(node, "os", "linux"); i%500 == 499 {
					c.Attribute(node, "gpu", "a100")
				}
			}
			c.placing("default", "db(10),gpu=a100")
			for i := 0; test.others != "" && i < 1000; i++ {
				c.placing("default", fmt.Sprintf(test.others, i))
			}
			c.settle()
			median := timeAsks(b, c, c.asking("default"), test.constraint)
			if plain == 0 {
				plain = median
			}
			b.ReportMetric(float64(median), "ns/grant")
			b.ReportMetric(float64(median)/float64(plain), "x")
		})
	}
}

func timeAsks(b *testing.B, c *cluster, app ids.App, constraint string) (median time.Duration) {
	var passes []time.Duration
	for count := uint64(1); b.Loop(); count++ {
		c.Commit(app, &pb.Ask{Id: "work", Count: count, Resources: gb(1).Proto(), Constraint: constraint})
		began := b.Elapsed()
		plan := c.plan("")
		if passes = append(passes, b.Elapsed()-began); len(plan.Placements) != 1 {
			b.Fatalf("got %v, want one placement", plan)
		}
		c.Do(plan.Command())
		c.endTasks(app)
		c.Log = nil
		c.TakeChanges()
	}
	slices.Sort(passes)
	return passes[len(passes)/2]
}
