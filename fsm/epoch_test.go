package fsm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (c *cluster) beginAnew(at time.Time, has ...ids.Digest) {
	c.t.Helper()
	c.BeginAnew(fsm.Rebirth{At: at, How: "restored", Has: func(d ids.Digest) bool { return slices.Contains(has, d) }})
	want(c.t, "the violations", c.Check(), nil)
}

func TestANewEpochIsAboveTheLastWhateverTheClockSays(t *testing.T) {
	for clock, epoch := range map[int64]uint64{-5: 1_700_000_001, 1_700_000_000: 1_700_000_001, 1_800_000_000: 1_800_000_000} {
		c := newCluster(t)
		c.do(submit("before"))
		c.beginAnew(time.Unix(clock, 0))
		c.do(submit("after"))
		want(t, "the first id", c.Submitted(user, "after").ID, ids.NewApp(epoch, 1))
	}
}

func TestAnyStateBeginsAnewWithNothingUnderWay(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			f := newFuzzer(t, seed)
			f.inBulk(func() {
				for range 200 {
					_ = f.apply(f.next())
				}
			})
			live, results := slices.Collect(f.LiveApps()), f.ResultFiles()
			kept := results[:len(results)/2]
			f.beginAnew(f.now.Wall(), kept...)
			for _, app := range live {
				failed := f.App(app.ID)
				want(t, "the state of a live application", failed.State, pb.ApplicationState_APPLICATION_STATE_FAILED)
				want(t, "whether it says why", strings.Contains(failed.Diagnostics, "the cluster was restored"), true)
			}
			for node := range f.Nodes() {
				want(t, "the containers on a node", len(slices.Collect(f.ContainersOn(node.Name))), 0)
			}
			var files []ids.Digest
			for digest := range f.Files() {
				files = append(files, digest)
			}
			want(t, "whether just the files that it has are listed", slices.Equal(files, kept), true)
			want(t, "the replicas", len(slices.Collect(f.Replicas())), 0)
			for range 20 {
				_ = f.apply(f.next()) // Each step is held to the invariants, and to a restart.
			}
		})
	}
}

func TestRevocationsCoverCertificatesThatARestoredStateNeverSaw(t *testing.T) {
	c := newCluster(t)
	person := func(name string) *pb.Identity { return &pb.Identity{Role: "user", Name: name} }
	c.do(addIdentity(person("gone"), false), revoke("user", "gone"), addIdentity(person("revoked"), false), addIdentity(person("replaced"), false))
	c.beginAnew(c.now.Wall())
	want(t, "whether a certificate on record is refused", c.Revoked("revoked", 0), false)

	c.do(revoke("user", "revoked"), addIdentity(person("replaced"), true), addIdentity(person("new"), false))
	const lostGeneration = 7
	for _, who := range []fsm.Caller{"gone", "revoked", "replaced", "new", fsm.CallerOf(fsm.RoleJoiner, "rm"), fsm.CallerOf(fsm.RoleJoiner, "nm")} {
		want(t, "whether a lost certificate is refused to "+string(who), c.Revoked(who, lostGeneration), true)
	}
}
