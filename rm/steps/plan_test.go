package steps

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestEveryBatchFitsALogEntryWhateverTheNames(t *testing.T) {
	const tasks = 9000
	for length, batches := range map[int]int{5: 2, 60: 4, limits.NameBytes: 11} {
		c, node := fsmtest.New(t), ids.Node(strings.Repeat("n", length))
		c.AddNode(node, fsmtest.MiB(10*tasks))
		app, size := c.Run(&pb.Submission{}, node), fsmtest.MiB(1).Proto()
		c.Commit(app, &pb.Ask{Id: strings.Repeat("a", length), Resources: size, Count: tasks - limits.Gang},
			&pb.Ask{Id: strings.Repeat("g", length), Resources: size, Count: limits.Gang, Gang: true})
		planner, sizes := newPlanner(scheduler.Configured{}), []int(nil)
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

func TestABatchHoldsFewerGangsThanTasks(t *testing.T) {
	c := fsmtest.New(t)
	c.AddNode("node", fsmtest.MiB(10_000))
	var gangs []*pb.Ask
	for i := range 1000 {
		gangs = append(gangs, &pb.Ask{Id: fmt.Sprint(i), Resources: fsmtest.MiB(1).Proto(), Count: 2, Gang: true})
	}
	c.Commit(c.Run(&pb.Submission{}, "node"), gangs...)
	if got := len(newPlanner(scheduler.Configured{}).Plan(c.State, 0).Placements); got == 0 || got > 1000 || got%2 != 0 {
		t.Errorf("a batch has %d placements for gangs of two", got)
	}
}

// A hoarder reserves on every node of a cluster with long names.
type hoarder struct{}

func (hoarder) Schedule(scheduler.Input) scheduler.Plan {
	name := strings.Repeat("n", limits.NameBytes)
	return scheduler.Plan{Reservations: slices.Repeat([]*statev1.Reserve{{Ask: name, Node: name}}, limits.Reservations)}
}

func TestReservationsThatAnEntryHasNoRoomForAreLeftOut(t *testing.T) {
	cmd := newPlanner(hoarder{}).Plan(fsmtest.New(t).State, 0).Command()
	if size := proto.Size(cmd); cmd == nil || size > replica.MaxEntryBytes {
		t.Errorf("the command has %d bytes", size)
	}
}

func newPlanner(s scheduler.Scheduler) *Planner {
	return &Planner{Scheduler: s, Ready: func(ids.Node) bool { return true }, Limit: Batch}
}
