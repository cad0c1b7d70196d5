package fsm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestDecisionOfAnotherTermIsRefused(t *testing.T) {
	c := newCluster(t)
	a := c.submit()
	late := c.stamp(grant(a.id, "", "n1", 1))
	c.failOver()
	c.refuses(late, fsm.Stale, "term 1")
	a.wantState("ACCEPTED, attempt 1 SCHEDULED")
}

func TestDeposedLeaderCannotMoveTheClock(t *testing.T) {
	c := newCluster(t)
	before := c.Now()
	c.now = c.now.Add(time.Hour)
	late := c.stamp(tick(c.keep))
	c.failOver()
	c.refuses(late, fsm.Stale, "term 2")
	want(t, "the time", c.Now(), before)
}

func TestRaftsOwnEntryMovesOnlyTheIndex(t *testing.T) {
	c := newCluster(t)
	index, before := c.Index(), records(snapshot(t, c.State))
	must(t, c.apply(nil))
	want(t, "the index", c.Index(), index+1)
	want(t, "the records", records(snapshot(t, c.State)), before)
}

func TestEntryFromANewerReleaseIsNotSkipped(t *testing.T) {
	c := newCluster(t)
	index, newer := c.Index(), audit()
	newer.Version = fsm.Version + 1
	c.refuses(newer, fsm.TooNew, "upgrade it")
	c.refuses(&command{}, fsm.TooNew, "an operation that this binary does not know")
	want(t, "the index", c.Index(), index)
}

func TestClusterVersionWaitsForEveryReplica(t *testing.T) {
	c := newCluster(t)
	c.do(putReplica("rm1", fsm.Version), putReplica("rm2", fsm.Version), putReplica("rm1", fsm.Version+1))
	want(t, "the version", c.Version(), fsm.Version)
	c.refuses(putReplica("rm3", 0), fsm.Conflict, "upgrade it")

	// An old binary that replays the last upgrade stops there, and writes no snapshot that it cannot read.
	index := c.Index()
	c.refuses(putReplica("rm2", fsm.Version+1), fsm.TooNew, "upgrade it")
	want(t, "the index", c.Index(), index)
}

func TestReplicasAreLimited(t *testing.T) {
	c := newCluster(t)
	for i := range limits.Replicas {
		c.do(putReplica(fmt.Sprint("rm", i), 1))
	}
	c.refuses(putReplica("extra", 1), fsm.Exhausted, "the limit on replicas, which is 7")
	c.ignores(putReplica("rm0", 1))
}

func TestEpochBeginsOnce(t *testing.T) {
	c := newCluster(t)
	c.wait(time.Hour)
	c.ignores(beginEpoch())
	want(t, "the epoch", c.Epoch(), 1_700_000_000)
}

func TestCommandWithoutATimeKeepsTheClockInSnapshots(t *testing.T) {
	c := newCluster(t)
	c.wait(time.Hour)
	c.do(audit())
	timeless := c.stamp(audit())
	timeless.At = nil
	must(t, c.apply(timeless))
	c.failOver()
	want(t, "the clock", c.Now().Clock, time.Hour)
}

func TestRepeatedRequestHasNoSecondEffect(t *testing.T) {
	c := newCluster(t)
	c.do(from("admin", "r1", drain("n1", time.Hour)), undrain("n1"))
	c.failOver()
	c.ignores(from("admin", "r1", drain("n1", time.Hour)))

	c.do(from("another", "r1", drain("n1", time.Hour)))
	c.wantNode("n1", pb.NodeState_NODE_STATE_DECOMMISSIONED)
}

func TestRepeatedRequestGetsItsFirstResult(t *testing.T) {
	c := newCluster(t)
	c.do(from("admin", "r1", removeNode("n1")))
	c.ignores(from("admin", "r1", removeNode("n1")))
	c.refuses(from("admin", "r2", removeNode("n1")), fsm.NotFound, `no node "n1"`)

	// A refusal took no effect, so its id is still free.
	c.do(registerNode("n1", mib(nodeMiB)), from("admin", "r2", removeNode("n1")))
	want(t, "whether n1 is gone", c.Node("n1") == nil, true)
}

func TestOldestRequestIDIsForgottenButNotASubmissions(t *testing.T) {
	c := newCluster(t)
	c.do(submit("job"), from("admin", "first", drain("n1", time.Hour)), from("admin", "second", drain("n2", time.Hour)), undrain("n1"), undrain("n2"))
	c.inBulk(func() {
		for i := range limits.KeptRequests - 1 {
			c.do(from("admin", fmt.Sprint(i), audit()))
		}
	})
	c.ignores(submit("job"))
	c.do(from("admin", "second", drain("n2", time.Hour)), from("admin", "first", drain("n1", time.Hour)))
	c.wantNode("n1", pb.NodeState_NODE_STATE_DECOMMISSIONED)
	c.wantNode("n2", pb.NodeState_NODE_STATE_RUNNING)
}

func TestCommandsThatWouldSpoilTheStateAreRefused(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n1")
	for _, size := range []*pb.Resources{mib(-1), mib(limits.Amount + 1), {Vcores: -1}, {Named: map[string]int64{"gpu": -1}}} {
		for _, cmd := range []*command{
			registerNode("n4", size), submit("other", masterSize(size)), a.next(asking("other", 1, size)), resize(task, size, ""),
		} {
			c.refuses(cmd, fsm.Invalid, "must be from 0 to")
		}
	}
	c.refuses(registerNode("", mib(1)), fsm.Invalid, "needs a name")
	c.refuses(putReplica("", 1), fsm.Invalid, "needs a name")
	c.refuses(a.next(&pb.CommitRequest{Asks: []*pb.Ask{nil}}), fsm.Invalid, "needs an id")
	bare := &statev1.FinishMaster{Attempt: string(a.attempt())}
	c.refuses(&command{Operation: &statev1.Command_FinishMaster{FinishMaster: bare}}, fsm.Invalid, "final status")
}

func TestChangesNameWhatWatchersMustLookAt(t *testing.T) {
	c := newCluster(t)
	a, _ := c.running(), c.submit()
	task := a.runTask("n2")
	touched := func() (map[ids.App]bool, map[ids.Node]bool) {
		changes, apps, nodes := c.TakeChanges(), map[ids.App]bool{}, map[ids.Node]bool{}
		for _, id := range changes.Apps {
			apps[id] = true
		}
		for _, name := range changes.Nodes {
			nodes[name] = true
		}
		return apps, nodes
	}

	a.crash()
	apps, nodes := touched()
	want(t, "the applications", apps, map[ids.App]bool{a.id: true})
	want(t, "the nodes, of which n2 must fence the old attempt", nodes, map[ids.Node]bool{"n1": true, "n2": true})

	c.end(task, exited(0))
	want(t, "the container", c.TakeChanges().Containers[0].ID, task)
	apps, nodes = touched()
	want(t, "the changes once taken", len(apps)+len(nodes), 0)

	c.do(lease(user, digest(1), 1, time.Hour))
	want(t, "whether files changed", c.TakeChanges().Files, true)
}
