package scheduler_test

import (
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
