package scheduler_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func gang(count uint64) *pb.Ask {
	return &pb.Ask{Id: "gang", Count: count, Resources: gb(1).Proto(), Gang: true}
}

func (c *cluster) endTasks(app ids.App) {
	for _, task := range c.tasks(app) {
		c.Exit(task, 0)
	}
}

func TestTwoGangsThatEachNeedMostOfTheClusterRunOneAfterTheOther(t *testing.T) {
	for _, policy := range policies {
		c := gbNodes(t, 3, 4).configure(own(policy), tree{"a": nil, "b": nil})
		c.limit = 5
		apps := []ids.App{c.asking("a", gang(9)), c.asking("b", gang(9))}
		c.wantPlaced("1/gang on n1", "1/gang on n2", "1/gang on n3", "1/gang on n1", "1/gang on n2", "1/gang on n3", "1/gang on n1", "1/gang on n2", "1/gang on n3")
		c.settle()
		c.wantHeld(apps, 9, 0)
		c.wantWait(apps[1], 9, scheduler.Gang, "there is room for 3; room is kept for it")
		c.endTasks(apps[0])
		c.settle()
		c.wantHeld(apps, 0, 9)
	}
}

func TestAGangCollectsRoomThoughSmallTasksAreAlwaysAhead(t *testing.T) {
	for name, options := range map[string][]option{"on the nodes": nil, "under its queue's maximum": {maximum(percent(50))}} {
		t.Run(name, func(t *testing.T) {
			c := gbNodes(t, 4, 4).configure(own(pb.Policy_POLICY_FAIR), tree{"a": options})
			small := c.demand("a", "u", gb(1), 1000)
			c.settle()
			app := c.asking("a", gang(7))
			c.settle()
			c.failOver()
			for _, task := range c.tasks(small)[:7] {
				c.Wait(time.Second)
				c.Exit(task, 0)
				c.demand("a", "u", gb(1), 1)
				c.settle()
			}
			c.wantHeld([]ids.App{app}, 7)
		})
	}
}

func TestAGangThatServicesLeaveNoRoomHoldsUpNobodyForLong(t *testing.T) {
	c := gbNodes(t, 2, 4)
	service := c.holding("default", "u", gb(1), 3, 0)
	c.Wait(time.Second)
	apps := []ids.App{c.asking("default", gang(6)), c.demand("default", "u", gb(1), 2)}
	c.settle()
	c.wantHeld(apps, 0, 0)
	c.Wait(c.plan("").Wake - c.Now().Clock)
	c.settle()
	c.wantHeld(apps, 0, 2)
	c.endTasks(service)
	c.settle()
	c.wantHeld(apps, 6, 2)
}

func TestAGangThatCanNeverFitIsToldSoAndHoldsUpNobody(t *testing.T) {
	c := gbNodes(t, 3, 4).configure(hadoopCapacity(), tree{"a": {capacity(25)}, "b": {capacity(75), maximum(percent(75))}})
	apart := gang(4)
	apart.Tags, apart.Constraint = []string{"g"}, "NOTIN,NODE,g"
	apps := []ids.App{c.asking("b", apart), c.asking("b", gang(10)), c.asking("a", gang(5)), c.demand("b", "u", gb(1), 9)}
	c.settle()
	c.wantHeld(apps, 0, 0, 0, 9)
	c.endTasks(apps[3])
	c.wantWait(apps[0], 4, scheduler.TooLarge, "its gang of 4 can never fit as the nodes are: with nothing else on them, those that it may use would hold 3")
	c.wantWait(apps[1], 10, scheduler.QueueMaximum, "its gang of 10GiB, 10 vcores is larger than the maximum of queue root.b")
	c.wantWait(apps[2], 5, scheduler.UserLimit, "may hold 3GiB, and its gang needs 5GiB")

	if err := scheduler.CheckGang(c.State, "", gb(1), gb(1), 12); err == nil || scheduler.CheckGang(c.State, "", gb(1), gb(1), 11) != nil {
		t.Errorf("got %v, want 11 to fit beside a master and 12 not", err)
	}
}

func TestPreemptionClearsRoomForAWholeGangOrNone(t *testing.T) {
	for _, d := range []dialect{hadoopCapacity(), hadoopFair()} {
		d.Preemption.Enabled = true // At Hadoop's pace, one round would take too little.
		c := gbNodes(t, 4, 4).configure(d, tree{"a": {capacity(50), noUserLimit}, "b": {capacity(50), noUserLimit, fairShareTimeout(time.Second, 0.5)}})
		hog, vast := c.holding("a", "u", gb(1), 16, 100), c.asking("b", gang(12))
		c.lead(time.Minute)
		c.wantWarned([]ids.App{hog}, 0)

		c.Commit(vast, gang(8))
		c.lead(5 * time.Second)
		c.wantWait(vast, 8, scheduler.Preempting, "being preempted")
		c.failOver()
		c.lead(time.Minute)
		c.wantHeld([]ids.App{hog, vast}, 8, 8)
		c.wantWarned([]ids.App{hog}, 8)
	}
}

func gangJob(masterMiB, taskMiB int64, tasks uint32) *pb.Submission {
	s := job(masterMiB, taskMiB)
	s.GetShell().Gang, s.GetShell().Tasks = true, tasks
	return s
}

func TestNoMasterStartsWhoseGangWouldWaitForOneThatWaitsForIt(t *testing.T) {
	finish := func(c *cluster, jobs ...*pb.Submission) {
		for _, s := range jobs {
			c.Submit(s)
		}
		w := &workload{cluster: c, random: rand.New(rand.NewPCG(0, 0))}
		w.runUntil(func() bool { return len(slices.Collect(w.LiveApps())) == 0 })
	}
	t.Run("under a user's cap", func(t *testing.T) {
		c := newCluster(t, 100).configure(own(pb.Policy_POLICY_CAPACITY), tree{"default": {capacity(50), factor(1), masterShare(1)}})
		finish(c, gangJob(2, 8, 7), gangJob(2, 8, 7))
	})
	t.Run("across partitions", func(t *testing.T) {
		c := newCluster(t, 4, 4, 4)
		c.Partition(&pb.NodeLabel{Name: "x"}, "n3")
		one, other := gangJob(1, 4, 2), gangJob(1, 2, 2)
		one.MasterNodeLabel, other.NodeLabel, other.MasterNodeLabel = new("x"), new("x"), new("")
		finish(c, one, other)
	})
}

func TestRoomKeptForAGangGoesToAQueueThatMayPreempt(t *testing.T) {
	c := gbNodes(t, 3, 4).configure(preempting(hadoopCapacity()), tree{"a": {capacity(25)}, "b": {capacity(75)}})
	c.demand("a", "u", gb(1), 4)
	c.settle()
	waiting := c.asking("a", gang(9))
	c.settle()
	starved := c.master("b", "u", gb(1))
	c.lead(5 * time.Second)
	c.wantHeld([]ids.App{waiting, starved}, 0, 1)
}

func TestAGangIsNotStarvedByTagsThatItMustAvoid(t *testing.T) {
	c := gbNodes(t, 3, 4)
	running := c.placing("default", "x(2),NOTIN,NODE,x")
	c.settle()
	apart := gang(3)
	apart.Tags, apart.Constraint = []string{"w"}, "AND(NOTIN,NODE,w:NOTIN,NODE,all/x)"
	apps := []ids.App{c.asking("default", apart), c.placing("default", "x(1)")}
	c.settle()
	c.wantHeld(apps, 0, 0)
	c.wantWait(apps[0], 3, scheduler.Gang, "there is room for 1 (ruled out by NOTIN,NODE,all/x: 2); room is kept")
	c.endTasks(running)
	c.settle()
	c.wantHeld(apps, 3, 1)
}
