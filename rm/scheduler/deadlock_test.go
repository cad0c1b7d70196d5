package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A rival runs some servers, and then asks for a gang of workers.
type rival struct {
	attempts         uint32
	servers, workers uint64
}

func servers(count uint64) *pb.Ask {
	return &pb.Ask{Id: "servers", Count: count, Resources: gb(1).Proto(), Gang: true}
}

func (c *cluster) rivals(all ...rival) (apps []ids.App) {
	for _, r := range all {
		apps = append(apps, c.ownMaster("n1", r.attempts, servers(r.servers)))
		c.settle()
	}
	for i, r := range all {
		c.Commit(apps[i], gang(r.workers))
	}
	return apps
}

func TestWhoGivesWayInADeadlock(t *testing.T) {
	for name, test := range map[string]struct {
		rivals  []rival
		service uint64
		held    []int64 // of 10 containers
	}{
		"the fewest tasks of the younger":        {[]rival{{2, 3, 4}, {2, 3, 4}}, 0, []int64{8, 2}},
		"its master after all its tasks":         {[]rival{{2, 3, 6}, {2, 3, 6}}, 0, []int64{10, 0}},
		"beside a service":                       {[]rival{{2, 2, 3}, {2, 2, 3}}, 2, []int64{6, 2}},
		"the older, if the younger would fail":   {[]rival{{2, 3, 6}, {1, 3, 6}}, 0, []int64{0, 10}},
		"the younger, if either would fail":      {[]rival{{1, 0, 9}, {1, 0, 9}}, 0, []int64{10, 0}},
		"nobody, if one can never fit":           {[]rival{{2, 3, 4}, {2, 3, 7}}, 0, []int64{4, 4}},
		"nobody, if one waits for the service":   {[]rival{{1, 0, 4}, {1, 3, 5}}, 2, []int64{1, 4}},
		"nobody, if one waits for no gang":       {[]rival{{2, 3, 4}, {2, 3, 0}}, 0, []int64{4, 4}},
		"only those who are in the oldest's way": {[]rival{{2, 2, 4}, {2, 2, 4}, {2, 2, 4}}, 0, []int64{7, 3, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := gbNodes(t, 1, 10)
			if test.service > 0 {
				c.holding("default", "u", gb(1), test.service, 0)
			}
			apps := c.rivals(test.rivals...)
			var before []int64
			for _, r := range test.rivals {
				before = append(before, 1+int64(r.servers))
			}
			c.lead(10*time.Minute - time.Second)
			c.failOver()
			c.wantHeld(apps, before...)
			c.lead(time.Minute)
			c.wantHeld(apps, test.held...)
		})
	}
}

func TestAllWhoAreInAGangsWayAreClaimedAtOnce(t *testing.T) {
	c := gbNodes(t, 2, 701)
	apps := c.rivals(rival{2, 700, 500}, rival{2, 700, 500})
	c.Wait(10 * time.Minute)
	c.lead(20 * time.Second)
	c.wantHeld(apps, 1201, 201)
}

func TestClaimsThatNoPlanHasRoomForGiveWayToAnotherGangs(t *testing.T) {
	c := gbNodes(t, 2, 101)
	c.limitBytes = 1000
	apps := c.rivals(rival{2, 100, 90}, rival{2, 100, 5})
	c.Wait(10 * time.Minute)
	c.lead(20 * time.Second)
	c.wantHeld(apps, 96, 106)
}

func TestNobodyFailsWhileAnyOfManyGangsCanBeHelpedOtherwise(t *testing.T) {
	const many = 20
	c := gbNodes(t, 1, 2*many+1)
	rivals := slices.Repeat([]rival{{1, 1, 2*many - 1}}, many)
	rivals[many-1].workers = 2
	apps := c.rivals(rivals...)
	c.Wait(10 * time.Minute)
	c.lead(30 * time.Second)
	if live := len(slices.Collect(c.LiveApps())); live != many || c.AppLoad(apps[many-1]).Containers != 4 {
		t.Errorf("%d applications live, and the last holds %v", live, c.AppLoad(apps[many-1]))
	}
}

func TestAGangThatWaitsForAServiceLosesNothingHoweverShortTheTimeout(t *testing.T) {
	d := own(pb.Policy_POLICY_FIFO)
	d.DeadlockTimeout = durationpb.New(20 * time.Second)
	c := gbNodes(t, 1, 10).configure(d, tree{"default": {}})
	c.holding("default", "u", gb(1), 2, 0)
	apps := c.rivals(rival{1, 0, 4}, rival{1, 3, 5})
	c.lead(2 * time.Minute)
	c.wantHeld(apps, 1, 4)
}

func TestAGangIsNotJudgedByAnotherThatAvoidsANode(t *testing.T) {
	for range 20 { // The order in which they are looked at varies.
		c := gbNodes(t, 1, 8)
		c.AddNode("n2", size(2<<10, 2))
		apps := c.rivals(rival{2, 0, 0}, rival{2, 0, 0})
		choosy := gang(4)
		choosy.AvoidNodes = []string{"n2"}
		c.Commit(apps[1], servers(4))
		c.Grant(slices.Repeat([]*statev1.Placement{{App: string(apps[1]), Ask: "servers", Node: "n1"}}, 4)...)
		c.Commit(apps[0], choosy)
		c.Commit(apps[1], gang(4))
		c.Wait(10*time.Minute - time.Second)
		c.holding("default", "u", gb(1), 1, 0) // It is young, and will end.
		c.Wait(time.Second)
		if plan := c.preemptor.Step(c.input()); len(plan.Reservations) > 0 {
			t.Fatalf("got the claims %v, though the second gang only waits for a task to end", plan.Reservations)
		}
	}
}

func TestADeadlockStandsWithoutATimeout(t *testing.T) {
	d := own(pb.Policy_POLICY_FIFO)
	d.DeadlockTimeout = nil
	c := gbNodes(t, 1, 10).configure(d, tree{"default": {}})
	apps := c.rivals(rival{2, 3, 4}, rival{2, 3, 4})
	c.Wait(time.Hour)
	c.lead(time.Minute)
	c.wantHeld(apps, 4, 4)
}

func TestALeaderWithNothingElseToDoWakesForADeadlock(t *testing.T) {
	c := gbNodes(t, 1, 10)
	c.rivals(rival{2, 3, 4}, rival{2, 3, 4})
	if wake := new(scheduler.Preemptor).Step(c.input()).Wake; wake == 0 || wake > c.Now().Clock+10*time.Minute {
		t.Errorf("it wakes at %v", wake)
	}
}

// Each finishes once all of its servers and workers run together, and asks again for any that it loses.
func TestGangsThatHoldAndWaitAllFinish(t *testing.T) {
	forEachWorkload(t, func(w *workload) {
		w.cluster = gbNodes(w.T, 3, 4)
		d := own(pick(w, policies...))
		d.DeadlockTimeout, d.Preemption.Enabled = durationpb.New(pick(w, 20*time.Second, 2*time.Minute)), w.random.IntN(3) == 0
		most := pick[uint64](w, 12, 9)
		w.configure(d, tree{"default": {capacity(50), masterShare(1), maximum(percent(float64(most) / 12 * 100))}, "other": {capacity(50)}})
		rivals := map[ids.App]rival{}
		for range 2 + w.random.IntN(3) {
			r := rival{servers: 1 + w.random.Uint64N(4)}
			r.workers = most - 1 - r.servers - w.random.Uint64N(3)
			rivals[w.Submit(&pb.Submission{Queue: string(fsm.DefaultQueue), MasterResources: gb(1).Proto()})] = r
		}
		for step := 0; len(slices.Collect(w.LiveApps())) > 0; step++ {
			if step == 2000 {
				w.T.Fatalf("no end is in sight of %v:%s", rivals, w.story())
			}
			if w.random.IntN(20) == 0 {
				w.failOver()
			}
			w.leadUnderAudit()
			w.Wait(4 * time.Second)
			w.heedPreemption()
			for app := range w.Clone().LiveApps() {
				w.compete(app, rivals[app.ID])
			}
		}
		for app := range rivals {
			if state := w.App(app).State; state != pb.ApplicationState_APPLICATION_STATE_FINISHED {
				w.T.Fatalf("%s is %s", app, state)
			}
		}
	})
}

// heedPreemption ends what has been told to stop, and some tasks that have only been warned.
func (w *workload) heedPreemption() {
	for r := range w.Clone().Reservations() {
		for _, id := range r.Victims {
			if c := w.Container(id); c != nil && c.Live() && !c.Master && w.random.IntN(4) == 0 {
				w.Exit(id, 1)
			}
		}
	}
	for app := range w.Clone().Holders() {
		for _, c := range slices.Collect(w.LiveContainers(app)) {
			if c.Stop != pb.Cause_CAUSE_UNSPECIFIED {
				w.Confirm(c.ID)
			}
		}
	}
}

func (w *workload) compete(app *fsm.App, r rival) {
	if app.Attempt().Container == "" {
		return
	}
	if app.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING {
		w.Register(app.ID)
	}
	for _, ask := range []*pb.Ask{servers(r.servers), gang(r.workers)} {
		var running uint64
		for c := range w.LiveContainers(app.ID) {
			if c.Ask == ids.Ask(ask.GetId()) {
				running++
			}
		}
		if running < ask.GetCount() {
			if before := w.Ask(app.ID, ids.Ask(ask.GetId())); before != nil {
				ask.Count += before.Granted - running
			}
			w.Commit(app.ID, ask)
			return
		}
	}
	w.Finish(app.ID)
}
