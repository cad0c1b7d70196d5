package fsm_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

func TestAFileKeepsItsIndexWhileItIsListedAndNeverGetsItBack(t *testing.T) {
	c, file := newCluster(t), ids.Digest(digest(1))
	before := c.Clone()
	c.do(lease(user, digest(1), 10, time.Hour))
	first := c.Index()
	c.do(lease(user, digest(1), 10, time.Hour), submit("r", withFile(digest(1), 10)))
	c.wait(2 * time.Hour)
	c.failOver()
	want(t, "its index", c.FileSince(file), first)
	want(t, "whether it is dropped", c.FileDropped(file, first), false)
	want(t, "whether a replica that lags takes it for dropped", before.FileDropped(file, first), false)

	c.do(kill(c.Submitted(user, "r").ID))
	want(t, "whether it is dropped", c.FileDropped(file, first), true)
	lagging := c.Clone()
	c.do(lease(user, digest(1), 10, time.Hour))
	want(t, "its new index", c.FileSince(file), c.Index())
	want(t, "whether the old copy is dropped", c.FileDropped(file, first), true)
	want(t, "whether a replica that lags takes the new copy for dropped", lagging.FileDropped(file, c.Index()), false)
}

func TestTheFileStoreIsTheFirstReplicasUntilTheNextEpoch(t *testing.T) {
	c, elsewhere := newCluster(t), putReplica("rm1", 1)
	elsewhere.GetPutReplica().Replica.FileStore = "s3://bucket"
	c.do(putReplica("rm1", 1))
	c.refuses(elsewhere, fsm.Conflict, "file store")
	c.BeginAnew(fsm.Rebirth{At: time.Unix(1, 0), Has: func(ids.Digest) bool { return true }, FileStore: "s3://bucket"})
	place, _ := restore(t, snapshot(t, c.State)).FileStore()
	want(t, "the store", place, "s3://bucket")
}
