package journal

import (
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A story has a node of 100 MiB, with a master of 10 that asks for many tasks of 10.
type story struct {
	*fsmtest.Cluster
	*Journal
	t   *testing.T
	app ids.App
}

func newStory(t *testing.T) story {
	j, err := Open(filepath.Join(t.TempDir(), "journal"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { j.Close() })
	c := fsmtest.New(t)
	c.AddNode("n1", fsmtest.MiB(100))
	app := c.Run(&pb.Submission{MasterResources: fsmtest.MiB(10).Proto()}, "n1")
	c.Commit(app, &pb.Ask{Id: "work", Resources: fsmtest.MiB(10).Proto(), Count: 100})
	return story{c, j, t, app}
}

func (s story) grantTasks(n int) {
	s.Grant(slices.Repeat([]*statev1.Placement{{App: string(s.app), Ask: "work", Node: "n1"}}, n)...)
}

func (s story) limitToHalf() {
	config := fsm.DefaultQueues()
	config.Scheduling.MinContainer, config.Scheduling.ContainerStep = nil, nil
	config.Queues[1].Maximum = &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Percent{Percent: 50}}}
	s.SetQueues(config)
}

// replay has two replicas write the log down, of which the first dies in the middle of a line.
func (s story) replay() *history.Audit {
	s.t.Helper()
	for _, log := range [][]*statev1.Command{s.Log[:2], s.Log} {
		for i, cmd := range log {
			data, _ := proto.Marshal(cmd)
			s.Applying(uint64(i+1), cmd.GetTerm(), data)
		}
		_, _ = s.file.WriteString("\n" + `{"Index":3,"Entry":{"Te`)
	}
	found, err := Replay(s.file.Name(), math.MaxUint64)
	if want, _ := s.Hash(); err != nil || found.Hash != want {
		s.t.Fatalf("the replay ends in another state: %+v, %v", found, err)
	}
	return found
}

func TestAGrantIsHeldToTheLimitsOfTheStatesThatItMayComeFrom(t *testing.T) {
	s := newStory(t)
	s.limitToHalf()
	s.grantTasks(5) // The new maximum may have overtaken it.
	if found := s.replay(); len(found.PastLimits)+len(found.Misplaced) > 0 || found.Granted.Containers != 6 {
		t.Errorf("got %+v", found)
	}
	s.grantTasks(1)
	if found := s.replay(); len(found.PastLimits) != 1 || !strings.Contains(found.PastLimits[0], "its maximum of memory is 50") {
		t.Errorf("got %+v", found)
	}
}

func TestAPassMayRestOnlyIfNoReadyNodeHasRoom(t *testing.T) {
	s := newStory(t)
	for _, ready := range []bool{false, true} { // The second plans grants, and so is no rest.
		s.Schedule(scheduler.Input{State: s.State, Ready: func(ids.Node) bool { return ready }, Limit: 100})
	}
	if found := s.replay(); found.Passes != 1 || len(found.Idling) > 0 {
		t.Errorf("got %+v", found)
	}
	s.write(record{Index: s.Index(), Rest: &rest{Ready: []ids.Node{"n1"}}})
	if found := s.replay(); len(found.Idling) != 1 || !strings.Contains(found.Idling[0], "n1 has 90MiB") {
		t.Errorf("got %+v", found)
	}
}
