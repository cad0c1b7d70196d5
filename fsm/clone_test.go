package fsm_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAStateHoldsNoRecordThatWasReplaced(t *testing.T) {
	c := fsmtest.New(t)
	c.AddNode("n1", fsmtest.MiB(1000))
	var replaced []weak.Pointer[fsm.Container]
	app := c.Run(&pb.Submission{}, "n1")
	for i := range 500 {
		c.Commit(app, &pb.Ask{Id: fmt.Sprint(i), Resources: fsmtest.MiB(1).Proto(), Count: 1})
		c.TakeChanges()
		c.Grant(&statev1.Placement{App: string(app), Ask: fmt.Sprint(i), Node: "n1"})
		granted := c.TakeChanges().Containers[0].Container
		replaced = append(replaced, weak.Make(granted))
		c.Clone() // as a replica does after each batch
		c.Start(granted.ID)
	}
	c.TakeChanges()
	runtime.GC()
	var held []ids.Container
	for _, old := range replaced {
		if record := old.Value(); record != nil {
			held = append(held, record.ID)
		}
	}
	if live := c.AppLoad(app).Containers; len(held) > 0 || live != 501 {
		t.Errorf("with %d live containers, it holds old records of %d: %.200v", live, len(held), held)
	}
}

// The race detector has the last word here.
func TestManyMayCloneOneStateAndEachChangesItsOwn(t *testing.T) {
	shared := fsmtest.New(t)
	var cloners sync.WaitGroup
	for i := range 8 {
		cloners.Go(func() {
			own := &fsmtest.Cluster{State: shared.Clone(), T: t}
			own.AddNode(ids.Node(fmt.Sprint("n", i)), fsmtest.MiB(1))
			if seen, leaked := slices.Collect(own.Nodes()), slices.Collect(shared.Nodes()); len(seen) != 1 || len(leaked) > 0 {
				t.Errorf("a clone has %d nodes, and the original %d", len(seen), len(leaked))
			}
		})
	}
	cloners.Wait()
}
