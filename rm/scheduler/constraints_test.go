package scheduler_test

import (
	"maps"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var policies = []pb.Policy{pb.Policy_POLICY_CAPACITY, pb.Policy_POLICY_FAIR, pb.Policy_POLICY_FIFO}

// asking runs an application whose master takes no room.
func (c *cluster) asking(queue string, asks ...*pb.Ask) ids.App {
	app := c.Submit(&pb.Submission{Queue: string(path(queue)), Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}})
	c.Register(app)
	c.Commit(app, asks...)
	return app
}

// placing asks for containers of 1 GiB as a shell job would. A bare constraint is for three.
func (c *cluster) placing(queue, spec string) ids.App {
	asks, err := constraint.Asks(&pb.ShellJob{Placement: spec, Tasks: 3, Resources: gb(1).Proto()})
	if err != nil {
		c.T.Fatalf("%v", err)
	}
	return c.asking(queue, asks...)
}

type spread = map[ids.Node]int

func (c *cluster) wantSpread(app ids.App, want spread) {
	c.T.Helper()
	got := spread{}
	for _, id := range c.tasks(app) {
		got[c.Container(id).Node]++
	}
	if !maps.Equal(got, want) {
		c.T.Fatalf("the tasks are on %v, want %v", got, want)
	}
}

// Hadoop's PlacementConstraintsUtil counts before it adds, so a most of 2 allows 3.
func TestTagsAreCountedAsHadoopCountsThem(t *testing.T) {
	for _, policy := range policies {
		for _, test := range []struct {
			nodes int
			spec  string
			want  spread
		}{
			{3, "zk(3),NOTIN,NODE,zk", spread{"n1": 1, "n2": 1, "n3": 1}},
			{2, "zk(3),NOTIN,NODE,zk", spread{"n1": 1, "n2": 1}},
			{3, "w(10),CARDINALITY,NODE,w,0,2", spread{"n1": 3, "n2": 3, "n3": 3}},
			{3, "w(1),IN,NODE,w", spread{}},
			{3, "zk(3),NOTIN,RACK,zk", spread{"n1": 1}},
			{3, "db(1):web(4),IN,NODE,db", spread{"n1": 5}},
		} {
			c := gbNodes(t, test.nodes, 100).configure(own(policy), tree{"default": nil})
			app := c.placing("default", test.spec)
			c.settle()
			c.wantSpread(app, test.want)
		}
	}
}

func TestAttributesOfBothSourcesChooseTheNodes(t *testing.T) {
	for spec, want := range map[string]spread{
		"python2=true":            {"n1": 3},
		"nm.yarn.io/python3=true": {"n1": 3},
		"python3=true":            {"n1": 3}, // Hadoop finds none: there a bare name is only an admin's.
		"rm.yarn.io/python3=true": {},
		"python2!=true":           {"n2": 3},
	} {
		c := gbNodes(t, 2, 100)
		c.Attribute("n1", "python2", "true")
		c.Say("n1", &pb.Traits{Attributes: map[string]string{"jdk8": "true", "python3": "true"}})
		app := c.placing("default", spec)
		c.settle()
		c.wantSpread(app, want)
	}
}

func TestAWaitingAskStartsWhenANodeOrAnotherApplicationMeetsIt(t *testing.T) {
	c := gbNodes(t, 3, 100)
	c.Attribute("n2", "jdk", "17")
	app := c.placing("default", "AND(jdk=17:IN,NODE,not-self/db:os!=mac)")
	c.settle()
	c.wantWait(app, 3, scheduler.NoMatch, "(ruled out by IN,NODE,not-self/db: 3, ruled out by jdk=17: 2)")

	c.placing("default", "db(1),jdk!=17")
	c.settle()
	c.wantWait(app, 3, scheduler.NoMatch, "(ruled out by IN,NODE,not-self/db: 2, ruled out by jdk=17: 2)")
	c.Say("n1", &pb.Traits{Attributes: map[string]string{"jdk": "17"}})
	c.settle()
	c.wantSpread(app, spread{"n1": 3})
}

func TestAMasterLeavesItsTaskTheOnlyNodeThatSuitsIt(t *testing.T) {
	c := newCluster(t, 4, 8)
	c.Attribute("n1", "gpu", "a100")
	s := job(1, 4)
	s.GetShell().Placement = "gpu=a100"
	c.Submit(s)
	c.wantPlaced("1 on n2")
}

func TestAMasterGetsOnlyANodeThatMeetsItsConstraintAndHoldsUpNobody(t *testing.T) {
	c, choosy := gbNodes(t, 2, 4), job(1024, 4)
	choosy.MasterConstraint = "jdk=17"
	app := c.Submit(choosy)
	c.Submit(job(1, 4))
	c.wantPlaced("2 on n1")
	c.wantWait(app, 1, scheduler.NoMatch, "ruled out by jdk=17")
	c.Attribute("n2", "jdk", "17")
	c.wantPlaced("1 on n2")
}

func TestAMasterIsNotGrantedOnANodeThatHasChangedSinceThePass(t *testing.T) {
	c, choosy := gbNodes(t, 1, 4), job(1024, 4)
	choosy.MasterConstraint = "jdk=17"
	c.Attribute("n1", "jdk", "17")
	app := c.Submit(choosy)
	plan := c.plan("")
	c.Attribute("n1", "jdk", "8")
	c.Do(plan.Command())
	c.wantHeld([]ids.App{app}, 0)
}

func TestAnAskNeverGetsANodeThatItAvoids(t *testing.T) {
	c := gbNodes(t, 2, 2)
	app := c.asking("default", &pb.Ask{Id: "a", Count: 3, Resources: gb(1).Proto(), AvoidNodes: []string{"n1"}, PreferredNodes: []string{"n1"}})
	c.settle()
	c.wantSpread(app, spread{"n2": 2})
	c.wantWait(app, 1, scheduler.NoRoom, "none of the 1 nodes that it may use has that much free (avoided by its master: 1, too little memory free: 1)")
}

func TestPreemptionTakesOnlyRoomThatAConstraintAllows(t *testing.T) {
	for _, d := range []dialect{preempting(hadoopCapacity()), preempting(hadoopFair())} {
		c := gbNodes(t, 4, 4).configure(d, tree{"a": {capacity(50)}, "b": {capacity(50), fairShareTimeout(time.Second, 1)}})
		c.Attribute("n1", "old", "true")
		hog := c.holding("a", "u", gb(1), 16, 0)
		app := c.placing("b", "zk(4),AND(old!=true:NOTIN,NODE,zk)")
		c.lead(time.Minute)
		c.wantSpread(app, spread{"n2": 1, "n3": 1, "n4": 1})
		c.wantWarned([]ids.App{hog}, 3)
	}
}

func TestNoContainerIsPreemptedThatTheClaimantMustRunBeside(t *testing.T) {
	c := gbNodes(t, 1, 2).configure(preempting(hadoopCapacity()), tree{"a": {capacity(1)}, "b": {capacity(99)}})
	hog := c.asking("a", &pb.Ask{Id: "other", Count: 1, Resources: gb(1).Proto()}, &pb.Ask{Id: "db", Count: 1, Resources: gb(1).Proto(), Tags: []string{"db"}})
	c.Grant(&statev1.Placement{App: string(hog), Ask: "other", Node: "n1"}, &statev1.Placement{App: string(hog), Ask: "db", Node: "n1"})
	app := c.placing("b", "web(1),IN,NODE,all/db")
	c.lead(time.Minute)
	c.wantSpread(app, spread{"n1": 1})
	if left := c.Container(c.tasks(hog)[0]); left.Ask != "db" {
		t.Fatalf("what is left is for %s, want db", left.Ask)
	}
}
