package fsm_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestCommitIsAllOrNothing(t *testing.T) {
	c := newCluster(t)
	a, other := c.running(), c.running()
	task, foreign := a.grantTask("n2"), other.grantTask("n2")
	everything := func(release ids.Container) *pb.CommitRequest {
		request := asking("more", 2, mib(taskMiB))
		request.Acknowledge, request.Put = 1, map[string][]byte{"k": []byte("v")}
		request.Assign, request.Release = map[string]string{string(task): "map-0"}, []string{string(release)}
		return request
	}
	for _, id := range []ids.Container{foreign, a.master(), "nonsense"} {
		c.refuses(a.next(everything(id)), fsm.Invalid, "not one of the task containers")
	}
	a.wantEvents(granted(task))

	a.commit(everything(task))
	a.wantEvents()
	want(t, "the checkpoint", a.checkpoint(), map[string]string{"k": "v"})
	want(t, "the containers waited for", c.AppView(a.record()).GetPendingContainers(), 2)
	want(t, "the task", c.Container(task).Task, "map-0")
	c.wantStop(task, pb.Cause_CAUSE_RELEASED)
}

func TestRepeatedCommitSucceedsAndARivalsDoesNot(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	first, rival := a.next(asking("work", 1, mib(taskMiB))), a.next(asking("work", 9, mib(taskMiB)))
	rival.GetCommitMaster().Request.RequestId = "rival"
	c.do(first, grant(a.id, "work", "n1", 1))
	c.failOver()
	c.ignores(first)
	c.refuses(rival, fsm.Conflict, "register again")
	a.acknowledge()
	c.refuses(first, fsm.Conflict, "register again")
}

func TestCommitOutOfTurnIsRefused(t *testing.T) {
	c := newCluster(t)
	a := c.submit()
	c.do(grant(a.id, "", "n1", 1))
	c.refuses(a.next(&pb.CommitRequest{}), fsm.Conflict, "must register before")
	c.do(register(a.attempt()))
	c.refuses(commit(a.attempt(), nil), fsm.Conflict, "revision 0")
	c.refuses(a.next(&pb.CommitRequest{Acknowledge: 1}), fsm.Invalid, "the last one is 0")
}

func TestEventsAreNumberedAndAcknowledgedInPart(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	first, second := a.grantTask("n1"), a.grantTask("n1")
	c.end(first, exited(3))
	after := func(n uint64) []uint64 { return collect(c.Events(a.record(), n), (*pb.Event).GetSequence) }
	want(t, "the events after 1", after(1), []uint64{2, 3})
	want(t, "the events after the last possible", after(math.MaxUint64), nil)

	a.commit(&pb.CommitRequest{Acknowledge: 1})
	a.commit(&pb.CommitRequest{Acknowledge: 0})
	a.wantEvents(granted(second), ended(first))
}

func TestTaskAssignedToAnEndedContainerShowsInItsEvent(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.grantTask("n2")
	c.do(loseNode("n2"))
	a.commit(&pb.CommitRequest{Acknowledge: 1, Assign: map[string]string{string(task): "map-0"}})
	a.wantEvents(ended(task))
	want(t, "the task", a.events()[0].GetContainer().GetTask(), "map-0")
}

func TestCheckpointDeletesComeBeforePuts(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	a.commit(&pb.CommitRequest{Put: map[string][]byte{"a": []byte("1"), "b": []byte("1"), "c": nil}})
	a.commit(&pb.CommitRequest{Delete: []string{"a", "b", "absent"}, Put: map[string][]byte{"b": []byte("2")}})
	want(t, "the checkpoint", a.checkpoint(), map[string]string{"b": "2", "c": ""})
}

func TestCheckpointIsLimitedToTheByte(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	full := make([]byte, limits.CheckpointBytes-1)
	a.commit(&pb.CommitRequest{Put: map[string][]byte{"a": full}})
	c.refuses(a.next(&pb.CommitRequest{Put: map[string][]byte{"b": nil}}), fsm.Exhausted, "the bytes of a checkpoint")
	c.refuses(a.next(&pb.CommitRequest{Delete: []string{"a", "a"}, Put: map[string][]byte{"a": full, "b": full}}), fsm.Exhausted, "checkpoint")
	a.commit(&pb.CommitRequest{Delete: []string{"a"}, Put: map[string][]byte{"b": full}})
}

func TestAskCountsOverItsWholeLife(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	a.commit(asking("work", 3, mib(taskMiB)))
	c.do(grant(a.id, "work", "n2", 2))
	for _, step := range []struct{ count, pending uint64 }{{3, 1}, {1, 0}, {5, 3}} {
		a.commit(asking("work", step.count, mib(taskMiB)))
		want(t, fmt.Sprint("pending at a count of ", step.count), c.Ask(a.id, "work").Pending(), step.pending)
	}
	c.refuses(a.next(asking("work", 5, mib(1))), fsm.Invalid, "use a new id")

	anew := asking("work", 5, mib(1))
	anew.Withdraw, anew.Asks[0].Granted = []string{"work"}, 4
	a.commit(anew)
	want(t, "granted of an ask made anew", c.Ask(a.id, "work").View().GetGranted(), 0)
	c.wantHeld("n2", 2*taskMiB)
}

func TestOpenAsksComeByPriority(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	a.commit(&pb.CommitRequest{Asks: []*pb.Ask{{Id: "a", Count: 1, Priority: -1}, {Id: "b", Count: 1}, {Id: "c", Count: 1, Priority: 1}, {Id: "d"}}})
	want(t, "the open asks", collect(c.OpenAsks(a.id), func(a *fsm.Ask) ids.Ask { return a.ID }), []ids.Ask{"c", "b", "a"})
}

func TestFloodOfAsksIsRefused(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	wrapping := &pb.CommitRequest{Asks: []*pb.Ask{{Id: "a", Count: math.MaxUint64}, {Id: "b", Count: 2}}}
	c.refuses(a.next(wrapping), fsm.Exhausted, "the containers that an application waits for")
	a.commit(asking("work", limits.PendingContainers, mib(1)))
	c.refuses(a.next(asking("more", 1, mib(1))), fsm.Exhausted, "the containers that an application waits for")

	many := &pb.CommitRequest{}
	for i := range limits.Asks {
		many.Asks = append(many.Asks, &pb.Ask{Id: fmt.Sprint(i)})
	}
	c.refuses(a.next(many), fsm.Exhausted, "the asks of an application")
	many.Withdraw = []string{"work"}
	a.commit(many)
}

func TestMasterThatNeverAcknowledgesHoldsUpOnlyItself(t *testing.T) {
	c := newCluster(t)
	c.do(registerNode("big", mib(1<<20)))
	a, other := c.running(), c.running()
	task := a.runTask("n2")
	c.inBulk(func() {
		a.commit(asking("tiny", 2*limits.Events, mib(16)))
		c.do(grant(a.id, "tiny", "big", limits.Events+1))
		c.wantHeld("big", 16*limits.Events)
		c.refuses(resize(task, mib(1), ""), fsm.Exhausted, "unacknowledged")
		other.grantTask("n2")

		a.crash()
		a.runMaster("n1")
		a.commit(&pb.CommitRequest{Acknowledge: a.record().Acknowledged + 1})
		c.do(grant(a.id, "tiny", "big", 2))
		c.wantHeld("big", 16*(limits.Events+1))
	})
}
