package steps

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestEveryBatchFitsALogEntryWhateverTheNames(t *testing.T) {
	const tasks = 7000
	for length, batches := range map[int]int{5: 2, 60: 3, limits.NameBytes - 2: 9} {
		c, node := fsmtest.New(t), ids.Node(strings.Repeat("n", length))
		c.AddNode(node, fsmtest.MiB(10*tasks))
		app, size := c.Run(&pb.Submission{}, node), fsmtest.MiB(1).Proto()
		c.Commit(app, &pb.Ask{Id: strings.Repeat("a", length), Resources: size, Count: tasks - limits.Gang},
			&pb.Ask{Id: strings.Repeat("g", length), Resources: size, Count: limits.Gang, Gang: true})
		planner, sizes := Planner{Scheduler: scheduler.Configured{}, Ready: func(ids.Node) bool { return true }, Limit: Batch}, []int(nil)
		for cmd := planner.Plan(c.State, 0).Command(); cmd != nil; cmd = planner.Plan(c.State, 0).Command() {
			c.Do(cmd)
			if sizes = append(sizes, proto.Size(cmd)); proto.Size(cmd) > replica.MaxEntryBytes {
				t.Fatalf("with names of %d bytes, a batch has %d", length, proto.Size(cmd))
			}
		}
		if got, want := fmt.Sprint(c.AppLoad(app).Containers-1, len(sizes)), fmt.Sprint(tasks, batches); got != want {
			t.Errorf("with names of %d bytes, the tasks and their batches are %s, want %s: %v", length, got, want, sizes)
		}
	}
}
