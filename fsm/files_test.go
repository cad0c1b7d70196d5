package fsm_test

import (
	"maps"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (c *cluster) wantFiles(sizes map[string]int64) {
	c.t.Helper()
	wanted, total := map[ids.Digest]int64{}, int64(0)
	for name, size := range sizes {
		wanted[ids.Digest(name)] = size
		total += size
	}
	want(c.t, "the files to hold", maps.Collect(c.Files()), wanted)
	want(c.t, "their bytes", c.FileBytes(), total)
}

func TestKnowingADigestIsNoLease(t *testing.T) {
	c := newCluster(t)
	c.do(lease("another", digest(1), 10, time.Hour))
	c.refuses(submit("r", withFile(digest(1), 10)), fsm.Conflict, "is not staged")
	c.refuses(lease(user, digest(1), 11, time.Hour), fsm.Invalid, "has 10 bytes, not 11")
	c.do(lease(user, digest(1), 10, time.Hour))
	c.refuses(submit("r", withFile(digest(1), 11)), fsm.Conflict, "is not staged")
	c.do(submit("r", withFile(digest(1), 10)))
	c.wantFiles(map[string]int64{digest(1): 10})
}

func TestLeaseRunsOutUnlessRenewed(t *testing.T) {
	c := newCluster(t)
	c.do(lease(user, digest(1), 10, time.Hour), lease(user, digest(2), 20, time.Hour))
	c.wait(time.Minute)
	c.do(lease(user, digest(2), 20, time.Hour))
	c.wait(59 * time.Minute)
	c.wantFiles(map[string]int64{digest(2): 20})
	c.refuses(submit("r", withFile(digest(1), 10)), fsm.Conflict, "upload it again")
}

func TestStagedFileStaysUntilItsLastApplicationEnds(t *testing.T) {
	c := newCluster(t)
	c.do(lease(user, digest(1), 10, time.Hour), submit("r", withFile(digest(1), 10)))
	second := c.submit(withFile(digest(1), 10))
	c.wait(2 * time.Hour)
	c.ignores(submit("r", withFile(digest(1), 10)))
	c.do(kill(c.Submitted(user, "r").ID))
	c.wantFiles(map[string]int64{digest(1): 10})
	c.do(kill(second.id))
	c.wantFiles(nil)
}

func TestResultsStayUntilTheirApplicationIsPruned(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	same := &pb.StoredFile{Digest: digest(1), SizeBytes: 10}
	c.do(lease(fsm.NodeCaller("n2"), digest(1), 10, 1000*time.Hour))
	for range 2 {
		task := a.runTask("n2")
		c.do(c.tellOf(task, &pb.ContainerReport{Ending: exited(0), Results: &pb.Results{Stdout: same, Stderr: same}}))
		want(t, "the stored log", c.Container(task).Results.GetStdout().GetDigest(), digest(1))
	}
	a.succeed()
	c.wait(23 * time.Hour)
	c.wantFiles(map[string]int64{digest(1): 10})
	c.wait(time.Hour)
	c.wantFiles(nil)
}

func TestTaskWhoseOutputsAreGoneHasNotSucceeded(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	noLog, noOutputs := a.runTask("n2"), a.runTask("n2")
	gone := &pb.StoredFile{Digest: digest(1), SizeBytes: 10}
	c.do(c.tellOf(noLog, &pb.ContainerReport{Ending: exited(0), Results: &pb.Results{Stdout: gone}}))
	c.do(c.tellOf(noOutputs, &pb.ContainerReport{Ending: exited(0), Results: &pb.Results{Outputs: gone}}))

	want(t, "whether the one without a log succeeded", c.Container(noLog).Ending.Succeeded(), true)
	want(t, "whether it says so", c.Container(noLog).Results.GetProblem() != "", true)
	want(t, "the cause of the one without outputs", c.Container(noOutputs).Ending.GetCause(), pb.Cause_CAUSE_NODE_FAULT)
	c.wantFiles(nil)
}

func TestAFileCountsOnceAgainstEachWhoStagedItUntilNothingOfTheirsNamesIt(t *testing.T) {
	c := newCluster(t)
	c.do(lease(user, digest(1), 10, time.Minute), lease(user, digest(2), 20, time.Hour), lease("another", digest(1), 10, time.Minute))
	c.do(submit("r", withFile(digest(1), 10)))
	want(t, "the staged bytes", []int64{c.StagedBytes(user), c.StagedBytes("another")}, []int64{30, 10})
	at, _ := c.NextLapse(user)
	want(t, "the next lapse", at-c.Now().Clock, time.Hour)

	c.wait(time.Hour)
	_, lapses := c.NextLapse(user)
	want(t, "the staged bytes", []int64{c.StagedBytes(user), c.StagedBytes("another")}, []int64{10, 0})
	want(t, "whether any will lapse", lapses, false)
	for app := range c.Clone().LiveApps() {
		c.do(kill(app.ID))
	}
	want(t, "the staged bytes", c.StagedBytes(user), 0)
}
