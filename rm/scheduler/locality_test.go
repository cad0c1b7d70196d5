package scheduler_test

import (
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// preferring returns an application that prefers the full node a0. Only the given nodes have room.
func preferring(t *testing.T, d dialect, locality *pb.Locality, nodes int, count uint64, withRoom ...ids.Node) (*cluster, ids.App) {
	d.Locality = locality
	c := newCluster(t).configure(d, tree{"default": {noUserLimit}})
	for i := range nodes - len(withRoom) {
		c.AddNode(ids.Node(fmt.Sprint("a", i)), mib(1))
	}
	for _, name := range withRoom {
		c.AddNode(name, size(100<<10, 100))
	}
	app := c.demand("default", "u", gb(1), 0)
	c.Commit(app, &pb.Ask{Id: "work", Resources: gb(1).Proto(), Count: count, PreferredNodes: []string{"a0"}})
	return c, app
}

func TestHowLongAPreferenceIsWaitedFor(t *testing.T) {
	const sameRack, otherRack ids.Node = "aroom", "broom"
	delays := func(node uint32, rack *uint32) *pb.Locality { return &pb.Locality{NodeDelay: &node, RackDelay: rack} }
	thresholds := &pb.Locality{NodeThreshold: new(0.5), RackThreshold: new(0.5)}
	times := &pb.Locality{NodeWait: durationpb.New(2 * time.Second), RackWait: durationpb.New(3 * time.Second)}
	// With one node that has room, each second is one opportunity.
	for name, test := range map[string]struct {
		dialect
		*pb.Locality
		nodes    int
		withRoom []ids.Node
		seconds  time.Duration
	}{
		"the rack":                 {hadoopCapacity(), delays(40, nil), 100, []ids.Node{sameRack}, 41},
		"the rack, among few":      {hadoopCapacity(), delays(40, nil), 10, []ids.Node{sameRack}, 11},
		"the rack, with more room": {hadoopCapacity(), delays(40, nil), 10, []ids.Node{sameRack, "b1", "b2", "b3"}, 3},
		"anywhere":                 {hadoopCapacity(), delays(40, new(uint32(20))), 100, []ids.Node{otherRack}, 61},
		"no delay":                 {hadoopCapacity(), &pb.Locality{}, 10, []ids.Node{sameRack, otherRack}, 0},
		"fair, the rack":           {hadoopFair(), thresholds, 10, []ids.Node{sameRack}, 6},
		"fair, anywhere":           {hadoopFair(), thresholds, 10, []ids.Node{otherRack}, 12},
		"fair, one threshold":      {hadoopFair(), &pb.Locality{NodeThreshold: new(0.5)}, 10, []ids.Node{otherRack}, 6},
		"fair, by time":            {hadoopFair(), times, 10, []ids.Node{otherRack}, 5},
	} {
		t.Run(name, func(t *testing.T) {
			c, app := preferring(t, test.dialect, test.Locality, test.nodes, 1, test.withRoom...)
			if wait := test.seconds * time.Second; wait > 0 {
				c.Wait(wait - time.Millisecond)
				c.wantWait(app, 1, scheduler.Locality, "it holds out a while longer for a0")
				if wake := c.plan("").Wake; wake != wait {
					t.Errorf("the plan asks to be woken at %s, want %s", wake, wait)
				}
				c.Wait(time.Millisecond)
			}
			c.wantPlaced("1/work on " + string(test.withRoom[0]))
		})
	}
}

func TestAGrantOnTheRackBeginsTheWaitAnewIfSoSet(t *testing.T) {
	for resets, want := range map[bool]int{true: 1, false: 3} {
		c, _ := preferring(t, hadoopCapacity(), &pb.Locality{NodeDelay: new(uint32(1)), RackResets: resets}, 2, 3, "aroom")
		c.Wait(2 * time.Second)
		c.wantPlaced(times(want, "1/work on aroom")...)
		c.wantPlaced()
	}
}

func TestOthersUseTheRoomThatAWaitingAskPassesUp(t *testing.T) {
	c, _ := preferring(t, hadoopCapacity(), &pb.Locality{NodeDelay: new(uint32(40))}, 2, 1, "aroom")
	c.demand("default", "u", gb(1), 1)
	c.wantPlaced("2/work on aroom")
	c.AddNode("a0", gb(1))
	c.wantPlaced("1/work on a0")
}
