//go:build system

package crashes_test

import (
	"context"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestALeaderDiesBetweenLargeBatchesOfGrants(t *testing.T) {
	t.Parallel()
	// No ask fits in one batch, and the nodes have room for a few containers too many.
	const apps, asked, nodes = 2, steps.Batch + 500, 50
	const total, room = apps * asked, apps*asked/nodes + 1
	slots := func(n int64) *pb.Resources { return &pb.Resources{MemoryMib: n << 10, Vcores: n} }
	c := rig.Start(t, patient(local.Options{NoNodes: true}))
	config := fleet.Config{Admin: rig.Must(auth.Load(c.AdminDir())), Issue: c.Issue, Conduct: fleet.Wait}
	for _, replica := range rig.Must(c.Processes()) {
		config.Replicas = append(config.Replicas, replica.GRPCAddress)
	}
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	members, ctx, err := fleet.New(ctx, config)
	rig.OK(t, err)
	defer members.Close()
	rig.OK(t, members.AddNodes(ctx, nodes, slots(room)))
	var masters [apps]*fleet.Master
	for i := range masters {
		masters[i] = rig.Must(members.AddMaster(ctx, "default"))
	}

	began := time.Now()
	crashAt(t, c, "rm.grant.committed", func() {
		rig.OK(t, fleet.Each(ctx, apps, func(ctx context.Context, i int) error {
			if err := masters[i].Ask(ctx, 1, asked, slots(1)); err != nil {
				return err
			}
			return masters[i].Await(ctx, fleet.Tally{Granted: asked})
		}))
	}, func() bool {
		census := members.Census()
		return census.Following == nodes && census.Containers >= total
	})

	var succeeded time.Time
	for _, event := range rig.Must(c.Admin.Events(ctx, began)) {
		if event.GetKind() == "LEADER_ELECTED" {
			succeeded = event.GetTime().AsTime()
			break
		}
	}
	seen, onNode, inherited := map[string]bool{}, map[string]int{}, 0
	for _, app := range rig.Must(c.Admin.Apps(ctx, true)) {
		granted := rig.Must(c.Admin.Containers(ctx, ids.App(app.GetId()), true))
		if len(granted) != asked || app.GetLiveContainers() != asked || app.GetPendingContainers() != 0 {
			t.Errorf("%d containers were asked for and %d granted: %v", asked, len(granted), app)
		}
		for _, container := range granted {
			seen[container.GetId()] = true
			onNode[container.GetNode()]++
			if container.GetGrantTime().AsTime().Before(succeeded) {
				inherited++
			}
		}
	}
	if t.Logf("the new leader inherited %d of %d grants", inherited, total); inherited == 0 || inherited >= total {
		t.Error("the leader did not die in the middle")
	}
	if held := members.Census().Containers; len(seen) != total || held != total {
		t.Errorf("there are %d distinct ids and the nodes hold %d containers, want %d", len(seen), held, total)
	}
	for node, held := range onNode {
		if held > room {
			t.Errorf("%s has room for %d containers, and holds %d", node, room, held)
		}
	}
	c.Check()
	cancel() // Await now tells only of what has been heard.
	for i, m := range masters {
		if m.Await(ctx, fleet.Tally{Granted: asked + 1}) == nil || m.Await(ctx, fleet.Tally{Ended: 1}) == nil {
			t.Errorf("master %d has heard of a grant too many, or of an ending", i)
		}
	}
}
