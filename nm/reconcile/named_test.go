package reconcile

import (
	"fmt"
	"testing"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A gpuNode has three devices, and carries out every action at once.
type gpuNode struct {
	*Node
	t       *testing.T
	grants  map[ids.Container]*pb.Grant
	records map[ids.Container]Record
	index   uint64
}

func (g *gpuNode) boot(devices ...string) {
	g.Node = New(ids.Leadership{})
	g.Devices = Devices{"gpu": devices}
	for id, record := range g.records {
		g.Restore(id, Found{Record: &record, Launched: true, Started: true})
	}
	g.Connected()
	g.list()
}

func (g *gpuNode) list() {
	var grants []*pb.Grant
	for _, id := range sorted(g.grants) {
		grants = append(grants, g.grants[id])
	}
	g.index++
	g.Hear(message(7, 2, g.index, grants...))
}

// starts returns the container's id.
func (g *gpuNode) starts(gpus int64, want string) ids.Container {
	g.t.Helper()
	id := app.Attempt(1).Container(g.index + 10)
	g.grants[id] = grantOf(id, g.index+1)
	g.grants[id].Resources.Named = map[string]int64{"gpu": gpus}
	g.list()
	if err := g.Start(master, id, command); err != nil {
		g.t.Fatal(err)
	}
	for actions := g.Actions(); len(actions) > 0; actions = g.Actions() {
		for _, action := range actions {
			switch do := action.(type) {
			case Save:
				g.records[do.ID] = do.Record
				g.Saved(do.ID, nil)
			case Prepare:
				g.Prepared(do.ID, nil)
			case Launch:
				if fmt.Sprint(do.Devices) != fmt.Sprint(g.records[do.ID].Devices) {
					g.t.Fatalf("it is launched with %v before they are saved", do.Devices)
				}
				g.Started(do.ID)
			}
		}
	}
	got := fmt.Sprint(g.records[id].Devices["gpu"])
	if verdict := g.records[id].Verdict; verdict != nil {
		got = verdict.Describe()
	}
	if got != want {
		g.t.Fatalf("a container of %d gpus got %s, want %s", gpus, got, want)
	}
	return id
}

func TestADeviceHasOneContainerUntilItsProcessesAreGone(t *testing.T) {
	g := &gpuNode{t: t, grants: map[ids.Container]*pb.Grant{}, records: map[ids.Container]Record{}}
	g.boot("a", "b", "c")
	first := g.starts(1, "[a]")
	g.starts(0, "[]")
	g.starts(1, "[b]")

	g.boot("b", "a", "c")
	g.starts(1, "[c]")

	delete(g.grants, first) // Written off, and still running.
	g.Connected()
	g.starts(1, "could not be run by its node: it needs 1 of gpu, and 0 are free")
	g.Exited(first, killedBy(9))
	g.starts(1, "[a]")
}

func TestAContainerThatOverflowsItsDiskIsStoppedWithThatCauseThroughARestart(t *testing.T) {
	s := newScene(t)
	s.grant.Resources.Named = map[string]int64{"disk": 2048}
	s.run()
	if amounts := s.DiskAmounts(); amounts[id] != 2048 {
		t.Fatalf("the amounts are %v", amounts)
	}
	s.Overflowed(id)
	s.expect("Save Stop")

	s.restart(Found{Launched: true, Started: true})
	s.list()
	s.expect("Watch Stop")
	s.Stopped(id, true)
	s.end(exitWith(0), "[wrote past its disk amount: its limit is 2GiB]")
}
