package scheduler_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

var seeds = flag.Uint64("seeds", 200, "how many random workloads to try")

func TestEveryJobThatFitsFinishesWhateverFails(t *testing.T) {
	forEachWorkload(t, func(w *workload) {
		for range 60 {
			if w.random.IntN(4) == 0 {
				w.submit(w.size(4), w.size(12), w.random.Int32N(3))
			}
			w.fail()
			w.step()
		}
		clear(w.away)
		for n := range w.Clone().Nodes() {
			w.AddNode(n.Name, n.Capacity)
		}
		w.runUntil(func() bool { return len(slices.Collect(w.LiveApps())) == 0 })
	})
}

func TestLargeJobFinishesThoughSmallOnesNeverStopComing(t *testing.T) {
	forEachWorkload(t, func(w *workload) {
		keepBusy := func() {
			if len(slices.Collect(w.LiveApps())) < 12 {
				w.submit(w.size(1), w.size(2), 0)
			}
		}
		for range 15 {
			keepBusy()
			w.step()
		}
		largest := slices.MaxFunc(slices.Collect(w.Nodes()), func(a, b *fsm.Node) int { return cmp.Compare(a.Capacity.MemoryMiB, b.Capacity.MemoryMiB) })
		master := w.size(2)
		large := w.submit(master, largest.Capacity, 0)
		if large == "" {
			large = w.submit(master, largest.Capacity.Sub(master), 0)
		}
		w.runUntil(func() bool {
			keepBusy()
			return w.App(large).State.Ended()
		})
	})
}

// A workload plays the masters of shell jobs and the nodes of a random cluster.
type workload struct {
	*cluster
	random *rand.Rand
	asks   map[ids.App]*pb.Ask // of the masters that are no shell job's
}

func forEachWorkload(t *testing.T, test func(*workload)) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			w := &workload{cluster: newCluster(t), random: rand.New(rand.NewPCG(seed, 0))}
			w.limit = 1 + w.random.IntN(20)
			for i := range 1 + w.random.IntN(4) {
				capacity := w.size(10).Add(resources.Resources{MemoryMiB: 2, VCores: 2})
				w.AddNode(ids.Node(fmt.Sprint("n", i)), capacity.With("gpu", w.random.Int64N(3)))
			}
			test(w)
			if violations := w.Check(); len(violations) > 0 {
				t.Fatal(violations)
			}
		})
	}
}

func (w *workload) size(most int64) resources.Resources {
	size := resources.Resources{MemoryMiB: 1 + w.random.Int64N(most), VCores: w.random.Int64N(most/2 + 1)}
	if most > 4 && w.random.IntN(4) == 0 {
		return size.With("gpu", 1)
	}
	return size
}

// submit returns no id for a job that admission would refuse.
func (w *workload) submit(master, task resources.Resources, priority int32) ids.App {
	if s := w.shellJob(master, task, priority); s != nil {
		return w.Submit(s)
	}
	return ""
}

func (w *workload) shellJob(master, task resources.Resources, priority int32) *pb.Submission {
	if cmp.Or(scheduler.CheckSize(w.State, "", master), scheduler.CheckSize(w.State, "", task), scheduler.CheckPair(w.State, master, task)) != nil {
		return nil
	}
	shell := &pb.ShellJob{Resources: task.Proto(), Tasks: 1 + w.random.Uint32N(4)}
	return &pb.Submission{MasterResources: master.Proto(), Priority: priority, Master: &pb.Submission_Shell{Shell: shell}}
}

func (w *workload) fail() {
	nodes := slices.Collect(w.Nodes())
	node := nodes[w.random.IntN(len(nodes))]
	switch w.random.IntN(20) {
	case 0:
		w.Lose(node.Name)
	case 1, 2:
		w.away[node.Name] = !w.away[node.Name]
	case 3, 4, 5:
		w.AddNode(node.Name, node.Capacity)
	}
	for app := range w.Clone().LiveApps() {
		if app.Attempt().Container != "" {
			switch w.random.IntN(20) {
			case 0:
				w.crash(app.ID)
			case 1:
				w.Expire(app.ID)
			}
		}
	}
}

// step makes a pass, and lets some masters and containers get on.
func (w *workload) step() {
	w.Wait(time.Second)
	w.schedule()
	w.getOn(3)
}

// getOn ends about one task in so many.
func (w *workload) getOn(tasks int) {
	state := w.Clone()
	for n := range state.Nodes() {
		for c := range state.ContainersOn(n.Name) {
			if c.Stop != pb.Cause_CAUSE_UNSPECIFIED && w.random.IntN(3) == 0 {
				w.Confirm(c.ID)
			} else if !c.Master && w.random.IntN(tasks) == 0 {
				w.Exit(c.ID, 0)
			}
		}
	}
	for app := range w.Clone().LiveApps() {
		asks, _ := constraint.Asks(app.Submission.GetShell())
		if own := w.asks[app.ID]; own != nil {
			asks = []*pb.Ask{own}
		}
		switch {
		case app.Attempt().Container == "":
		case app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING:
			w.Register(app.ID)
		case w.Ask(app.ID, ids.Ask(asks[0].GetId())) == nil:
			w.Commit(app.ID, asks...)
		case w.AppView(app).GetPendingContainers() == 0 && len(w.tasks(app.ID)) == 0:
			w.Finish(app.ID)
		}
	}
}

func (w *workload) runUntil(done func() bool) {
	for range 1000 {
		if done() {
			return
		}
		w.step()
	}
	w.T.Fatalf("no end is in sight:%s", w.story())
}

func (w *workload) story() (story string) {
	for n := range w.Nodes() {
		story += fmt.Sprintf("\n%s %s %v has %s, and %s free", n.Name, n.Label, n.Attributes(), n.Capacity, w.Free(n))
	}
	for r := range w.Reservations() {
		story += fmt.Sprintf("\nreserved: %+v", *r)
	}
	for app := range w.LiveApps() {
		story += fmt.Sprintf("\n%s in %s with a master of %s on %q and tasks of %v waits for %v",
			app.Attempt().ID, app.Queue(), app.MasterSize(), app.Attempt().Node+app.HeldNode, app.Submission, w.plan(app.ID).Waits)
	}
	return story
}
