package files

import (
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestOnlyWhatItsOwnApplicationHasLeftIsHandedToAContainer(t *testing.T) {
	c := fsmtest.New(t)
	c.AddNode("node", fsmtest.MiB(8192))
	c.AddNode("lost", fsmtest.MiB(8192))
	run := func() ids.App {
		return c.Run(&pb.Submission{Master: &pb.Submission_Command{Command: &pb.Command{}}, MasterResources: &pb.Resources{MemoryMib: 512}}, "node")
	}
	task := func(app ids.App, node string) *fsm.Container {
		ask := string(app) + node
		c.Commit(app, &pb.Ask{Id: ask, Count: 1, Resources: &pb.Resources{MemoryMib: 512}})
		c.Grant(&statev1.Placement{App: string(app), Ask: ask, Node: node})
		live := slices.Collect(c.LiveContainers(app))
		return live[len(live)-1]
	}
	ours, theirs := run(), run()
	taker, done, gone, foreign := c.Container(c.Attempt(ours).Container), task(ours, "node"), task(ours, "lost"), task(theirs, "node")
	c.Exit(done.ID, 0)
	c.Exit(foreign.ID, 0)
	c.Lose("lost")
	for source, want := range map[ids.Container]string{foreign.ID: "has no container", "junk": "has no container", taker.ID: "has not ended", gone.ID: "does not have the outputs"} {
		if _, err := outputsFor(c.State, taker, string(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}
