package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// BenchmarkConstraint times the pass that makes one grant on 5,000 nodes with room, of which ten have an
// attribute and a tag. "x" is the ratio of the median to that of an ask without a constraint.
func BenchmarkConstraint(b *testing.B) {
	for _, test := range []struct{ name, constraint, others string }{
		{"attribute", "gpu=a100", ""},
		{"affinity", "IN,NODE,all/db", ""},
		{"unmet-attributes", "", "gpu=model%d"},
		{"unmet-affinities", "", "IN,NODE,all/tag%d"},
		{"unmet-negations", "", "AND(os!=linux:x!=%d)"},
	} {
		b.Run(test.name, func(b *testing.B) { compare(b, askAgain(b, "", ""), askAgain(b, test.constraint, test.others)) })
	}
}

// askAgain asks for one container at a time, beside 1,000 applications whose constraints have the form of others.
func askAgain(b *testing.B, constraint, others string) func() time.Duration {
	c := nodesOf(b, 5000, size(16<<10, 16))
	for i := range 5000 {
		node := ids.Node(fmt.Sprint("n", i+1))
		if c.Attribute(node, "os", "linux"); i%500 == 499 {
			c.Attribute(node, "gpu", "a100")
		}
	}
	c.placing("default", "db(10),gpu=a100")
	for i := 0; others != "" && i < 1000; i++ {
		c.placing("default", fmt.Sprintf(others, i))
	}
	c.settle()
	return askOneByOne(b, c, constraint)
}

func askOneByOne(b *testing.B, c *cluster, constraint string) func() time.Duration {
	app, count := c.asking("default"), uint64(0)
	return func() time.Duration {
		count++
		c.Commit(app, &pb.Ask{Id: "work", Count: count, Resources: gb(1).Proto(), Constraint: constraint})
		task, took := timeOneGrant(b, c)
		c.Exit(task, 0)
		return took
	}
}

// BenchmarkWaiting times a plain grant on 5,000 nodes beside 1,000 applications that wait for ten of them,
// which are full. "x" is its ratio to that with none waiting.
func BenchmarkWaiting(b *testing.B) {
	for name, gang := range map[string]bool{"asks": false, "gangs": true} {
		b.Run(name, func(b *testing.B) { compare(b, askBesideWaiting(b, 0, gang), askBesideWaiting(b, 1000, gang)) })
	}
}

func askBesideWaiting(b *testing.B, waiting int, gang bool) func() time.Duration {
	c := nodesOf(b, 5000, size(16<<10, 16))
	for i := range 10 {
		c.Attribute(ids.Node(fmt.Sprint("n", 500*(i+1))), "gpu", "a100")
	}
	onGPUs := func(count uint64, gang bool) {
		c.asking("default", &pb.Ask{Id: "work", Count: count, Resources: gb(8).Proto(), Constraint: "gpu=a100", Gang: gang})
	}
	onGPUs(20, false)
	for range waiting {
		onGPUs(4, gang)
	}
	c.settle()
	return askOneByOne(b, c, "")
}
