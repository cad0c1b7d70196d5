//go:build system

package jobs_test

import (
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestANodeSeededOnlyWithAFellowNodeFindsEachLeader(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(local.Options{Nodes: 2}, local.Replicas, "redirects", "false"))
	// With its folder go the addresses that it remembers.
	rig.OK(t, c.Wipe("node-2"))
	rig.Eventually(t, "node-2 is missed", func() bool { return !report[node](c, "node", "status", "node-2").Connected })
	c.Plyard("node", "remove", "node-2").Succeeds()
	seed := rig.Must(c.Process("node-1")).GossipAddress
	rig.OK(t, c.Configure("node-2", local.Extra{Settings: map[string]string{"join": "", "seeds": seed}}))
	c.Plyard("dev", "start", "node-2", "--dir", c.Dir()).Succeeds()
	same(t, "how it found the leader", report[node](c, "node", "status", "node-2").FoundLeaderBy, "gossip")

	c.Plyard("node", "drain", "node-1", "--wait").Succeeds()
	runsThere := func() {
		t.Helper()
		same(t, "the task's node", c.Plyard("run", "--", "printenv", "PLYARD_NODE").Succeeds(), "node-2\n")
	}
	runsThere()
	rig.OK(t, c.Kill(c.Leader()))
	runsThere()
	if by := report[node](c, "node", "status", "node-2").FoundLeaderBy; by != "gossip" && by != "peers" {
		t.Errorf("it found the next leader by %q", by)
	}
}
