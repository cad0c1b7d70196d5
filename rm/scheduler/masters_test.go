package scheduler_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestMastersHoldAtMostHalfOfTheQueue(t *testing.T) {
	c := newCluster(t, 4, 4)
	first, _, third := c.Submit(job(2, 1)), c.Submit(job(2, 1)), c.Submit(job(2, 1))
	c.wantPlaced("1 on n1", "2 on n1")
	c.wantWait(third, 1, scheduler.MasterShare, "masters hold 4MiB, 0 vcores of queue root.default, and may hold 4MiB")
	c.Finish(first)
	c.wantPlaced("3 on n1")
}

func TestFirstMasterStartsWhateverItsShare(t *testing.T) {
	c := newCluster(t, 10)
	c.Submit(job(9, 1))
	c.wantPlaced("1 on n1")
}

func TestSmallMastersDoNotOvertakeALargeOneForEver(t *testing.T) {
	for reason, s := range map[scheduler.Reason][2]int64{scheduler.MasterShare: {5, 1}, scheduler.RoomForTasks: {2, 8}} {
		c := newCluster(t, 10)
		first, large, small := c.Run(job(1, 1), "n1"), c.Submit(job(s[0], s[1])), c.Submit(job(1, 1))
		c.wantPlaced()
		c.wantWait(large, 1, reason, "")
		c.wantWait(small, 1, scheduler.Reserved, string(large))
		c.Finish(first)
		c.wantPlaced("2 on n1")
	}
}

func TestMasterLeavesEachTaskANode(t *testing.T) {
	c := newCluster(t, 10)
	c.Run(job(1, 9), "n1")
	next := c.Submit(job(1, 1))
	c.wantPlaced()
	c.wantWait(next, 1, scheduler.RoomForTasks, "no node could hold the largest task")
}

func TestMasterDoesNotSettleWhereItsTaskWillHaveToRun(t *testing.T) {
	c := newCluster(t, 1, 10)
	first, other := c.Run(job(1, 1), "n1"), c.Run(job(1, 1), "n2")
	c.Submit(job(1, 10))
	c.wantPlaced()
	c.Finish(other)
	c.wantPlaced()
	c.Finish(first)
	c.wantPlaced("3 on n1")
}

func TestJobThatNeedsAnAbsentNodeWaitsAloneForIt(t *testing.T) {
	c := newCluster(t, 1, 10)
	c.away["n1"] = true
	whole := c.Submit(job(1, 10))
	other := c.Submit(job(1, 1))
	c.wantPlaced("2 on n2")
	c.wantWait(whole, 1, scheduler.RoomForTasks, "")
	c.Finish(other)
	c.away["n1"] = false
	c.wantPlaced("1 on n1")
}

func TestMasterOfAHopelessJobStartsSoThatItCanBeTold(t *testing.T) {
	c := newCluster(t, 10)
	c.Submit(job(1, 10))
	c.wantPlaced("1 on n1")
}

func TestSuccessorAvoidsTheNodeWhereItsMasterFailed(t *testing.T) {
	c := newCluster(t, 10, 20)
	c.crash(c.Run(job(1, 1), "n1"))
	c.wantPlaced("1 on n2")
}

func TestSuccessorGoesFirstAndPastTheShare(t *testing.T) {
	c := newCluster(t, 4, 4, 5)
	older, app := c.Run(job(4, 1), "n1"), c.Run(job(4, 1), "n2")
	c.ask(older, 1, 100)
	c.Lose("n2")
	c.wantPlaced("2 on n3", "1/work on n3")
	c.wantWait(older, 99, scheduler.NoRoom, "")
	c.Finish(app)
	c.wantPlaced(times(4, "1/work on n3")...)
}

func TestDeadMastersRoomIsHeldThroughItsBackoff(t *testing.T) {
	c := newCluster(t, 4)
	greedy, app := c.Run(job(1, 1), "n1"), c.Run(job(1, 1), "n1")
	c.ask(greedy, 1, 100)
	c.wantPlaced(times(2, "1/work on n1")...)
	c.crash(app)
	c.wantPlaced("2 on n1")
	c.crash(app)
	c.wantPlaced()
	c.Wait(time.Second)
	c.wantPlaced("2 on n1")
}

func TestHeldRoomThatANodeNoLongerHasIsNotGranted(t *testing.T) {
	c := newCluster(t, 4)
	app := c.Run(job(2, 2), "n1")
	c.ask(app, 2, 1)
	c.wantPlaced("1/work on n1")
	c.crash(app)
	c.AddNode("n1", mib(3))
	c.wantPlaced()
	c.Exit(c.tasks(app)[0], 0)
	c.wantPlaced("1 on n1")
}

func TestSuccessorReturnsToTheFailedNodeRatherThanTakeItsTasksOnlyOne(t *testing.T) {
	c := newCluster(t, 4, 8)
	app := c.Run(job(4, 8), "n1")
	c.crash(app)
	c.wantPlaced("1 on n1")

	silent := c.Attempt(app).Container
	c.Expire(app)
	c.Wait(time.Second)
	c.wantPlaced()
	c.Exit(silent, 137)
	c.wantPlaced("1 on n1")
}

func TestTwoMastersNeverSitOnEachOthersOnlyNodeThoughOneNodeIsAway(t *testing.T) {
	c := newCluster(t, 9, 10, 2)
	first := c.Run(job(2, 9), "n2")
	c.Run(job(2, 10), "n3")
	c.Lose("n3")
	c.away["n2"] = true
	c.wantPlaced()
	c.Finish(first)
	c.wantPlaced("2 on n1")
}

func TestAUserWhoseMasterAloneIsPastTheLimitStillGetsOneTaskAtATime(t *testing.T) {
	c := gbNodes(t, 2, 10).configure(hadoopCapacity(), tree{"small": {capacity(5)}, "rest": {capacity(95)}})
	app := c.master("small", "u", gb(2))
	c.settle()
	c.Register(app)
	c.ask(app, 1024, 5)
	c.settle()
	c.wantHeld([]ids.App{app}, 2)
	c.wantWait(app, 4, scheduler.UserLimit, "user u holds 3GiB")
}

func TestAMasterThatWaitedForOthersToEndGoesBeforeThoseOfEveryQueue(t *testing.T) {
	c := newCluster(t, 4).configure(own(pb.Policy_POLICY_CAPACITY), tree{"a": nil, "b": nil})
	small := c.master("a", "u", mib(1))
	c.settle()
	large := job(1, 3)
	large.Queue = "root.b"
	c.Submit(large)
	c.settle()
	c.master("a", "u", mib(1))
	c.Register(small)
	c.Finish(small)
	c.wantPlaced("2 on n1", "3 on n1")
}
