package fsm_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

type attributes = map[string]string

const (
	add     = pb.AttributeAction_ATTRIBUTE_ACTION_ADD
	remove  = pb.AttributeAction_ATTRIBUTE_ACTION_REMOVE
	replace = pb.AttributeAction_ATTRIBUTE_ACTION_REPLACE
)

func machine(name ids.Node, host, address string) *command {
	cmd := registerNode(name, mib(nodeMiB))
	cmd.GetRegisterNode().Info.Host, cmd.GetRegisterNode().Info.Address = host, address
	return cmd
}

func (c *cluster) wantAttributes(node ids.Node, wanted attributes) {
	c.t.Helper()
	want(c.t, "the attributes of "+string(node), c.NodeView(c.Node(node)).GetAttributes(), wanted)
}

func (c *cluster) wantLabel(node ids.Node, label string) {
	c.t.Helper()
	want(c.t, "the label of "+string(node), c.NodeView(c.Node(node)).GetLabel(), label)
}

func addLabels() *command {
	return changeLabels(&pb.LabelChange{Add: []*pb.NodeLabel{{Name: "gpu"}, {Name: "ssd", Shared: true}}})
}

func TestAnAdminAndANodeEachKeepTheirOwnAttributes(t *testing.T) {
	c := newCluster(t)
	c.do(changeAttributes(add, "n1", attributes{"jdk": "8", "os": "linux"}), reportTraits("n1", &pb.Traits{Attributes: attributes{"jdk": "17"}}))
	c.do(changeAttributes(add, "n1", attributes{"jdk": "11"}), changeAttributes(remove, "n1", attributes{"os": "any"}), registerNode("n1", mib(nodeMiB)))
	c.wantAttributes("n1", attributes{"rm.yarn.io/jdk": "11", "nm.yarn.io/jdk": "17"})
	c.do(changeAttributes(replace, "n1", attributes{"gpu": ""}), reportTraits("n1", &pb.Traits{}))
	c.wantAttributes("n1", attributes{"rm.yarn.io/gpu": ""})
}

func TestANodeIsNamedByNameHostOrAddressEvenBeforeItJoins(t *testing.T) {
	c := newCluster(t)
	c.do(addLabels(), changeAttributes(add, "Big.example", attributes{"a": "host", "b": "host"}), changeAttributes(add, "n4", attributes{"b": "name"}), assignLabel("::1", "gpu"))
	c.do(machine("n4", "big.example", "[::1]:8040"), machine("n5", "big.example", "10.0.0.5:8040"))
	c.wantAttributes("n4", attributes{"rm.yarn.io/a": "host", "rm.yarn.io/b": "name"})
	c.wantLabel("n4", "gpu")
	want(t, "what still waits", len(slices.Collect(c.AwaitedNodes())), 0)

	c.do(changeAttributes(replace, "big.example", attributes{"both": "1"}), changeAttributes(add, "10.0.0.5", attributes{"one": "1"}))
	c.wantAttributes("n5", attributes{"rm.yarn.io/both": "1", "rm.yarn.io/one": "1"})
	c.do(removeNode("n4"), machine("n4", "other", "other:8040"))
	c.wantAttributes("n4", attributes{"rm.yarn.io/both": "1"})
	c.wantLabel("n4", "gpu")
}

func TestANodeThatAdvertisesItsHostNameAlsoGoesByItsAddresses(t *testing.T) {
	c, join := newCluster(t), machine("w7", "w7.example.com", "w7.example.com:7320")
	join.GetRegisterNode().Info.Aliases = []string{"10.0.0.7", "FD00::7"}
	c.do(changeAttributes(add, "10.0.0.7", attributes{"before": "1"}), join, changeAttributes(add, "fd00::7", attributes{"after": "2"}))
	c.wantAttributes("w7", attributes{"rm.yarn.io/before": "1", "rm.yarn.io/after": "2"})
}

func TestAChangeToSeveralNodesTakesEffectForAllOrNone(t *testing.T) {
	c := newCluster(t)
	cmd := changeAttributes(add, "n1", attributes{"a": "1"})
	change := cmd.GetChangeAttributes()
	change.KnownOnly, change.Nodes = true, append(change.Nodes, &pb.NodeAttributes{Node: "n9", Attributes: attributes{}})
	c.refuses(cmd, fsm.NotFound, `"n9"`)
	for i := range limits.Attributes + 1 {
		change.Nodes[1].Node, change.Nodes[1].Attributes[fmt.Sprint("a", i)] = "n2", ""
	}
	c.refuses(cmd, fsm.Exhausted, "attributes")
	c.refuses(changeLabels(&pb.LabelChange{
		Add: []*pb.NodeLabel{{Name: "gpu"}}, Assign: []*pb.LabelAssignment{{Node: "n1", Label: "gpu"}, {Node: "n2", Label: "tpu"}},
	}), fsm.NotFound, `"tpu"`)
}

func TestLabelsHaveOneSource(t *testing.T) {
	c := newCluster(t)
	c.do(addLabels(), assignLabel("n1", "gpu"), reportTraits("n2", &pb.Traits{Label: "ssd"}), reportTraits("n3", &pb.Traits{Label: "tpu"}))
	c.wantLabel("n2", "")
	want(t, "n2's problem", c.NodeView(c.Node("n2")).GetLabelProblem()[:55], "it reports the label ssd, but here an admin assigns lab")

	config := tree("root.default")
	config.Scheduling.LabelsFromNodes = true
	c.do(setQueues(config))
	c.wantLabel("n1", "")
	c.wantLabel("n2", "ssd")
	want(t, "n3's problem", c.NodeView(c.Node("n3")).GetLabelProblem(), `there is no node label "tpu" (the labels are: gpu, ssd)`)
	c.refuses(assignLabel("n1", "gpu"), fsm.Conflict, "labels-from")
	c.do(changeLabels(&pb.LabelChange{Add: []*pb.NodeLabel{{Name: "tpu"}}}))
	c.wantLabel("n3", "tpu")
}

func TestALabelInUseStays(t *testing.T) {
	c := newCluster(t)
	config := tree("root.default", "root.a")
	config.Queues[2].DefaultLabel = "gpu"
	c.do(addLabels(), setQueues(config), assignLabel("n1", "ssd"), assignLabel("n9", "ssd"))
	c.refuses(changeLabels(&pb.LabelChange{Remove: []string{"gpu"}}), fsm.Conflict, "root.a")
	c.refuses(changeLabels(&pb.LabelChange{Add: []*pb.NodeLabel{{Name: "ssd"}}}), fsm.Exists, "exclusive")
	a := c.submit(labelled("ssd", ""))
	c.refuses(changeLabels(&pb.LabelChange{Remove: []string{"ssd"}}), fsm.Conflict, string(a.id))
	c.do(kill(a.id), changeLabels(&pb.LabelChange{Remove: []string{"ssd"}}), addLabels(), registerNode("n9", mib(nodeMiB)))
	c.wantLabel("n1", "")
	c.wantLabel("n9", "")
}

func TestAContainerOutsideItsPartitionIsAGuest(t *testing.T) {
	c := newCluster(t)
	c.do(addLabels(), assignLabel("n2", "gpu"), assignLabel("n3", "ssd"))
	a := c.running()
	a.commit(asking("work", 9, mib(taskMiB)))
	c.ignores(grant(a.id, "work", "n2", 1))
	c.ignores(grant(c.submit().id, "", "n3", 1))
	c.do(grant(a.id, "work", "n3", 1), grant(a.id, "work", "n1", 2))
	want(t, "the MiB at home", c.LoadIn(a.id, "").Allocated.MemoryMiB, masterMiB+2*taskMiB)
	want(t, "the guests", c.GuestLoad(a.id).Containers, 1)

	c.do(assignLabel("n1", "gpu"), assignLabel("n3", ""))
	want(t, "the MiB at home", c.LoadIn(a.id, "").Allocated.MemoryMiB, taskMiB)
	want(t, "the guests of gpu", len(slices.Collect(c.Guests("gpu"))), 3)
}

func TestAGrantThatBreaksAConstraintIsSkipped(t *testing.T) {
	c := newCluster(t)
	a, other := c.running(labelled("", "")), c.running()
	c.do(registerWith(a.attempt(), map[string]string{"zk": "NOTIN,NODE,zk"}), changeAttributes(add, "n3", attributes{"old": ""}))
	a.commit(&pb.CommitRequest{Asks: []*pb.Ask{{Id: "zk", Count: 9, Resources: mib(1), Tags: []string{"zk"}, Constraint: "old!=", AvoidNodes: []string{"n2"}}}})
	c.do(grant(a.id, "zk", "n1", 2), grant(a.id, "zk", "n2", 1), grant(a.id, "zk", "n3", 1))
	want(t, "the grants", c.Ask(a.id, "zk").Granted, 1)

	// Tags outlast both the master and the leader.
	a.crash()
	c.failOver()
	c.do(grant(a.id, "", "n1", 1))
	c.start(a.master())
	c.do(registerWith(a.attempt(), map[string]string{"zk": "NOTIN,NODE,zk"}))
	c.ignores(grant(a.id, "zk", "n1", 1))

	for target, granted := range map[string]uint64{"zk": 0, "not-self/zk": 1, "all/zk": 1, "app-tag/team/zk": 1, "app-tag/x/zk": 0, "app-id/" + string(a.id) + "/zk": 1} {
		other.commit(&pb.CommitRequest{Asks: []*pb.Ask{{Id: target, Count: 1, Resources: mib(1), Constraint: "IN,RACK," + target}}})
		c.do(grant(other.id, target, "n2", 1))
		want(t, "the grants beside "+target, c.Ask(other.id, ids.Ask(target)).Granted, granted)
	}
	c.refuses(other.next(&pb.CommitRequest{Asks: []*pb.Ask{{Id: "bad", Constraint: "IN,ROW,a"}}}), fsm.Invalid, "NODE or RACK")
}

func TestAGangIsGrantedWholeOrNotAtAll(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	a.commit(&pb.CommitRequest{Asks: []*pb.Ask{{Id: "gang", Count: 3, Resources: mib(nodeMiB / 2), Gang: true}}})
	c.do(reserve(a.id, "gang", "n2"))
	c.ignores(grant(a.id, "gang", "n2", 2))
	c.ignores(grant(a.id, "gang", "n2", 3))
	whole := grant(a.id, "gang", "n2", 3)
	whole.GetGrant().Placements[2].Node = "n3"
	c.do(whole)
	want(t, "the grants", c.Ask(a.id, "gang").Granted, 3)
	c.wantReservations(0)
	c.refuses(a.next(&pb.CommitRequest{Asks: []*pb.Ask{{Id: "vast", Count: limits.Gang + 1, Gang: true}}}), fsm.Exhausted, "gang")
}
