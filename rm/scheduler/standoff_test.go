package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// ownMaster runs a master of which the scheduler knows nothing until it asks.
func (c *cluster) ownMaster(on ids.Node, attempts uint32, ask *pb.Ask) ids.App {
	app := c.Run(&pb.Submission{Queue: string(fsm.DefaultQueue), MasterResources: gb(1).Proto(), MaxAttempts: attempts}, on)
	c.Commit(app, ask)
	return app
}

func TestTheYoungerMasterMakesWayAndLosesNoAttempt(t *testing.T) {
	c := gbNodes(t, 2, 4)
	apps := []ids.App{c.ownMaster("n1", 2, gang(7)), c.ownMaster("n2", 2, gang(7))}
	c.lead(time.Second)
	c.wantWait(apps[0], 7, scheduler.Preempting, "being preempted")
	c.failOver()
	c.lead(time.Minute)
	c.wantHeld(apps, 8, 0)
	if attempts := c.App(apps[1]).Attempts; len(attempts) != 2 || attempts[0].Counted {
		t.Fatalf("got the attempts %+v, want one that was not counted and its successor", attempts)
	}
}

func TestWhoMakesWayInAStandoff(t *testing.T) {
	whole := &pb.Ask{Id: "whole", Count: 1, Resources: gb(4).Proto()}
	nowhere := gang(1)
	nowhere.Constraint = "jdk=1"
	for name, test := range map[string]struct {
		attempts [2]uint32
		asks     [2]*pb.Ask
		service  uint64
		taken    []int
	}{
		"not one that has no second attempt": {[2]uint32{2, 1}, [2]*pb.Ask{gang(7), gang(7)}, 0, []int{1, 0}},
		"nobody yet, if neither has":         {[2]uint32{1, 1}, [2]*pb.Ask{gang(7), gang(7)}, 0, []int{0, 0}},
		"nobody, if one gang can run":        {[2]uint32{2, 2}, [2]*pb.Ask{gang(7), gang(6)}, 0, []int{0, 0}},
		"nobody, if that would not help":     {[2]uint32{2, 2}, [2]*pb.Ask{gang(8), gang(8)}, 0, []int{0, 0}},
		"one whose ask no node meets":        {[2]uint32{2, 2}, [2]*pb.Ask{nowhere, gang(7)}, 0, []int{1, 0}},
		"between plain asks":                 {[2]uint32{2, 2}, [2]*pb.Ask{whole, whole}, 0, []int{0, 1}},
		"beside a service":                   {[2]uint32{2, 2}, [2]*pb.Ask{gang(5), gang(5)}, 2, []int{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			c := gbNodes(t, 2, 4)
			if test.service > 0 {
				c.holding("default", "u", gb(1), test.service, 0)
			}
			apps := []ids.App{c.ownMaster("n1", test.attempts[0], test.asks[0]), c.ownMaster("n2", test.attempts[1], test.asks[1])}
			c.lead(3 * time.Minute)
			if got := []int{len(c.App(apps[0]).Attempts) - 1, len(c.App(apps[1]).Attempts) - 1}; !slices.Equal(got, test.taken) {
				t.Errorf("the applications lost %v masters, want %v", got, test.taken)
			}
		})
	}
}

func TestAMasterInTheWayOfItsOwnGangMoves(t *testing.T) {
	c := gbNodes(t, 1, 4)
	c.AddNode("n2", gb(1))
	pair := gang(2)
	pair.Resources = gb(2).Proto()
	app := c.ownMaster("n1", 2, pair)
	c.lead(time.Minute)
	c.Register(app)
	c.settle()
	c.wantSpread(app, spread{"n1": 2})
}

func TestAMasterMovesTogetherWithAnotherThatIsInTheSameWay(t *testing.T) {
	c := gbNodes(t, 1, 4)
	c.AddNode("n2", gb(1))
	c.AddNode("n3", gb(1))
	pair := gang(2)
	pair.Resources = gb(2).Proto()
	first := c.ownMaster("n1", 2, pair)
	c.ownMaster("n1", 2, pair)
	c.lead(2 * time.Minute)
	c.Register(first)
	c.settle()
	c.wantSpread(first, spread{"n1": 2})
}

// Each gang is the largest that fits alone, or nearly: on the nodes with its label, under its queue's
// maximum and under its user's cap. The scheduler learns of it only once its master runs.
func TestGangsOfUnknownMastersThatEachFitAloneAllFinish(t *testing.T) {
	forEachWorkload(t, func(w *workload) {
		w.limit = 100
		w.AddNode("a", size(4+w.random.Int64N(8), 8))
		w.AddNode("labelled", size(4+w.random.Int64N(8), 8))
		w.Partition(labels[3], "labelled")
		d := own(pick(w, policies...))
		d.Preemption.Enabled = w.random.IntN(3) == 0
		queues := tree{"default": {capacity(40)}, "gangs": {capacity(60), masterShare(1), pick(w, capacity(60), maximum(percent(70)), factor(1))}}
		w.configure(d, queues)

		w.asks = map[ids.App]*pb.Ask{}
		var jobs []func()
		for range 2 + w.random.IntN(4) {
			s := &pb.Submission{
				Queue: string(path(pick(w, "default", "gangs", "gangs"))), MasterResources: w.size(2).Proto(),
				NodeLabel: new(pick(w, "", "", "", "gpu")), MasterNodeLabel: new(pick(w, "", "", "", "gpu")),
			}
			if ask := w.largestGang(d, queues, s, w.size(4)); ask != nil {
				jobs = append(jobs, func() { w.asks[w.Submit(s)] = ask })
			}
		}
		for _, submit := range jobs {
			submit()
		}
		busy := w.random.IntN(2) == 0
		for step := 0; slices.ContainsFunc(slices.Collect(w.LiveApps()), func(a *fsm.App) bool { return w.asks[a.ID] != nil }); step++ {
			if step == 1000 {
				w.T.Fatalf("no end is in sight of %v:%s", w.asks, w.story())
			}
			if busy && w.QueueApps(fsm.DefaultQueue) < 6 {
				w.submit(w.size(1), w.size(2), 0)
			}
			if w.random.IntN(20) == 0 {
				w.failOver()
			}
			w.leadUnderAudit()
			w.Wait(2 * time.Second)
			w.getOn(2)
		}
		for id := range w.asks {
			if app := w.App(id); app.State != pb.ApplicationState_APPLICATION_STATE_FINISHED || len(app.Attempts) > 2*len(jobs)+2 {
				w.T.Fatalf("%s is %s after %d attempts", id, app.State, len(app.Attempts))
			}
		}
	})
}

// largestGang finds by trial what a copy of the empty cluster grants a shell job, whose master is placed
// with its gang in mind. It returns nil if that is nothing.
func (w *workload) largestGang(d dialect, queues tree, s *pb.Submission, task resources.Resources) (largest *pb.Ask) {
	alone := newCluster(w.T)
	for n := range w.Nodes() {
		alone.AddNode(n.Name, n.Capacity)
	}
	alone.Partition(labels[3], "labelled")
	alone.configure(d, queues)
	for count, most := uint32(1), pick[uint32](w, 2, 100, 100, 100); count <= most; count++ {
		ask := &pb.Ask{Id: fmt.Sprint("gang", count), Count: uint64(count), Resources: task.Proto(), Gang: true}
		app := alone.Submit(&pb.Submission{
			Queue: s.GetQueue(), MasterResources: s.GetMasterResources(), NodeLabel: s.NodeLabel, MasterNodeLabel: s.MasterNodeLabel,
			Master: &pb.Submission_Shell{Shell: &pb.ShellJob{Resources: task.Proto(), Tasks: count, Gang: true}},
		})
		if alone.settle(); alone.Attempt(app).Container == "" {
			break
		}
		alone.Register(app)
		alone.Commit(app, ask)
		if alone.settle(); len(alone.tasks(app)) == 0 {
			break
		}
		largest = ask
		alone.endTasks(app)
		alone.Finish(app)
		alone.lead(0)
	}
	return largest
}
