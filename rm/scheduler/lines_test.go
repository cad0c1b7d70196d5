package scheduler_test

import (
	"testing"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// There are more lines than a set has bits, and each application has a plain ask behind the one that waits.
func TestThoseWhoWaitForAFullNodeHoldUpNobodyAndKeepTheirOrder(t *testing.T) {
	onGPU := func(sizeMiB int64, count uint64, gang bool) *pb.Ask {
		return &pb.Ask{Id: "gpu", Count: count, Resources: mib(sizeMiB).Proto(), Constraint: "gpu=a100", Gang: gang}
	}
	for _, gang := range []bool{false, true} {
		c := newCluster(t, 400, 1000).configure(own(pb.Policy_POLICY_FIFO), tree{"default": nil})
		c.Attribute("n1", "gpu", "a100")
		running := c.asking("default", onGPU(400, 1, false))
		c.settle()
		var waiting []ids.App
		for i := range int64(210) {
			waiting = append(waiting, c.asking("default", onGPU(200-i/3, 2, gang), &pb.Ask{Id: "plain", Count: 1, Resources: mib(1).Proto()}))
		}
		c.settle()
		for _, app := range waiting {
			c.wantSpread(app, spread{"n2": 1})
		}
		for _, next := range waiting[:5] {
			c.endTasks(running)
			c.settle()
			c.wantSpread(next, spread{"n1": 2, "n2": 1})
			running = next
		}
	}
}
