package fsm_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func by(caller string, cmd *command) *command {
	cmd.Caller = caller
	return cmd
}

func TestANameThatIsUsedAgainRevivesNoCertificate(t *testing.T) {
	c, ana := newCluster(t), &pb.Identity{Role: "user", Name: "ana"}
	c.refuses(revoke("user", "ana"), fsm.NotFound, `no user "ana"`)
	c.do(addIdentity(ana, false))
	first := c.Identity("ana").GetGeneration()
	c.refuses(addIdentity(&pb.Identity{Role: "admin", Name: "ana"}, false), fsm.Exists, "added before")

	c.do(revoke("user", "ana"))
	c.ignores(revoke("user", "ana"))
	c.refuses(renewIdentity(&pb.Identity{Role: "user", Name: "ana", Generation: first}), fsm.Conflict, "revoked")
	c.do(addIdentity(ana, false))
	second := c.Identity("ana").GetGeneration()
	want(t, "whether the first and the second are revoked", []bool{c.Revoked("ana", first), c.Revoked("ana", second)}, []bool{true, false})

	c.do(addIdentity(ana, true))
	want(t, "whether a replaced certificate is revoked", c.Revoked("ana", second), true)
	want(t, "whether a node of the same name is", c.Revoked(fsm.NodeCaller("ana"), 0), false)
}

func TestADaemonsNameIsFreeOnlyOnceItIsGone(t *testing.T) {
	c, node, replica := newCluster(t), &pb.Identity{Role: "nm", Name: "n1"}, &pb.Identity{Role: "rm", Name: "rm1"}
	c.do(putReplica("rm1", 1), putReplica("rm2", 1))
	c.refuses(addIdentity(node, true), fsm.Exists, "plyard node remove")
	c.refuses(addIdentity(replica, true), fsm.Exists, "remove-replica")
	c.refuses(revoke("rm", "rm1"), fsm.Invalid, "as it is removed")

	c.do(loseNode("n1"), addIdentity(node, true), removeReplica("rm1"))
	c.refuses(removeReplica("rm1"), fsm.NotFound, "no replica")
	revoked := func(role fsm.Role, name string) bool { return c.Revoked(fsm.CallerOf(role, name), 0) }
	want(t, "whether the old node and the old replica are revoked", []bool{revoked(fsm.RoleNM, "n1"), revoked(fsm.RoleRM, "rm1")}, []bool{true, true})
	want(t, "whether nodes' and replicas' join tokens are", []bool{revoked(fsm.RoleJoiner, "nm"), revoked(fsm.RoleJoiner, "rm")}, []bool{false, true})
	c.do(addIdentity(replica, true))
	want(t, "the identities", len(slices.Collect(c.Identities())), 2)
}

func TestTheClustersStorySaysWhoDidWhat(t *testing.T) {
	c := newCluster(t)
	before := len(slices.Collect(c.ClusterEvents()))
	c.do(by("ops", drain("n1", time.Hour)), loseNode("n2"), by("node/n2", registerNode("n2", mib(nodeMiB))), registerNode("n2", mib(nodeMiB)))
	c.refuses(by("ops", removeNode("n9")), fsm.NotFound, "n9")
	var story []string
	for _, e := range slices.Collect(c.ClusterEvents())[before:] {
		story = append(story, fmt.Sprintf("%s %s by %q", e.GetKind(), e.GetSubject(), e.GetBy()))
	}
	want(t, "the story", story, []string{`NODE_DRAINING n1 by "ops"`, `NODE_LOST n2 by ""`, `NODE_RETURNED n2 by "node/n2"`})

	c.inBulk(func() {
		for range limits.KeptClusterEvents {
			c.do(note(""))
		}
	})
	kept := slices.Collect(c.ClusterEvents())
	want(t, "the entries kept, and the first one's number", []int{len(kept), int(kept[0].GetSequence())}, []int{limits.KeptClusterEvents, before + 4})
}
