//go:build system

package disaster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

func TestAClusterThatLostTwoOfThreeReplicasIsRecoveredAndGrowsBack(t *testing.T) {
	t.Parallel()
	// The survivor's state is partly in a snapshot and partly in the log.
	c := cluster{rig.Start(t, rig.With(local.Options{Nodes: 2}, local.Replicas, "snapshot-every", "16")), t}
	before, settings := c.status(), c.settingsOf("rm-3")
	recoverWith := func(flags ...string) *rig.Command {
		return c.Plyard(slices.Concat([]string{"cluster", "recover", "-o", "json"}, settings, flags)...)
	}
	done, live := c.finished("plums"), c.Job(2)
	live.AwaitStarts(2)

	recoverWith().Exits(1, "in use by another process")
	recoverWith("--data-dir", t.TempDir()).Exits(1, "holds no replica's log")
	rig.OK(t, c.Stop("rm-3"))
	rig.Eventually(t, "the quorum is the reason to refuse", func() bool { return strings.Contains(recoverWith().Exits(1).Stderr(), "needs no recovery") })
	rig.OK(t, c.Start(t.Context(), "rm-3"))
	// Reading through rm-3 shows that it has the whole log and the files.
	c.handOver("rm-3")
	c.wantResults(done, "plums")

	rig.OK(t, c.Kill("rm-1"))
	rig.OK(t, c.Kill("rm-3"))
	rig.Eventually(t, "the quorum is lost", func() bool { return c.Plyard("cluster", "status").Status() == 1 })
	recoverWith().Exits(1, "rm-2 still runs")
	rig.OK(t, c.Kill("rm-2"))

	// A dry run that changed anything would leave no application live for the real one.
	for _, flags := range [][]string{{"--dry-run"}, nil} {
		if reborn := rig.JSON[rebirth](recoverWith(flags...)); reborn.Epoch <= before.Epoch || !slices.Equal(reborn.FailedApps, []ids.App{live.ID()}) {
			t.Errorf("epoch %d was recovered as %+v", before.Epoch, reborn)
		}
	}
	rig.OK(t, c.Start(t.Context(), "rm-3"))
	c.wantWrittenOff(live, before.Epoch, "recovered from rm-3")
	c.wantResults(done, "plums")
	fresh := c.Job(2)
	fresh.AwaitStarts(2)

	// The lost replicas were not lost after all, and together they are a quorum of the old cluster.
	// First they are told of nobody but each other, and then they ask the new leader to let them in.
	const leftBehind = "restored or recovered without this replica"
	join := func(name, address string) {
		rig.OK(t, c.Configure(name, local.Extra{Settings: map[string]string{"join": address}}))
	}
	join("rm-1", rig.Must(c.Process("rm-2")).GRPCAddress)
	join("rm-2", rig.Must(c.Process("rm-1")).GRPCAddress)
	c.wantRefusesToRun(leftBehind, "rm-1", "rm-2")
	for _, name := range []string{"rm-1", "rm-2"} {
		join(name, rig.Must(c.Process("rm-3")).GRPCAddress)
		c.wantRefusesToRun(leftBehind, name)
	}
	if alone := c.status(); len(alone.Replicas) != 1 {
		t.Errorf("the old replicas left the cluster as %+v", alone)
	}

	rig.OK(t, c.Wipe("rm-1"))
	rig.OK(t, os.Rename(filepath.Join(c.DataDir("rm-2"), "raft"), filepath.Join(t.TempDir(), "raft")))
	c.growBackToThree()
	rig.OK(t, c.Kill("rm-3"))
	fresh.SucceedsOnce()
	c.wantResults(done, "plums")
	wantAscending(t, done, live.ID(), fresh.ID())
}
