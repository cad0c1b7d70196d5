//go:build system

package crashes_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// sharingPoints lie just before and just after a commit. A node's report and a gang's grant pass the
// points of any report and any grant, so their cases see to it that there is no other. The points
// between and after the entries of a queue file are left to package queues.
var sharingPoints = []struct {
	points []crashpoint.Point
	test   func(sharing, crashpoint.Point)
}{
	{[]crashpoint.Point{"rm.attributes.received", "rm.attributes.committed"}, sharing.attributesChangeOnce},
	{[]crashpoint.Point{"rm.labels.received", "rm.labels.committed"}, sharing.labelsChangeOnce},
	{[]crashpoint.Point{"rm.report.received", "rm.report.committed"}, sharing.aNodesOwnWordArrives},
	{[]crashpoint.Point{"rm.grant.decided", "rm.grant.committed"}, sharing.aGangIsGrantedWhole},
	{[]crashpoint.Point{"rm.queues.checked"}, sharing.aQueueFileIsAppliedOnce},
	{[]crashpoint.Point{"rm.move.admitted", "rm.move.committed"}, sharing.aJobMovesOnce},
	{[]crashpoint.Point{"rm.preempt.decided", "rm.preempt.committed"}, sharing.oneTaskIsPreemptedOnce},
}

// sharing is a cluster of two nodes and two queues. node-1 reports what the file facts says.
type sharing struct {
	*rig.Cluster
	t             *testing.T
	facts, queues string
}

const twoQueues = "{preemption: {enabled: true, wait-before-kill: 200ms, interval: 200ms}, queues: {default: , prod: }"

func TestADeathAroundAChangeOfSharesOrPlacesLeavesItMadeOnce(t *testing.T) {
	t.Parallel()
	facts, queues := filepath.Join(t.TempDir(), "facts"), filepath.Join(t.TempDir(), "queues.yaml")
	rig.OK(t, os.WriteFile(facts, nil, 0o600))
	rig.OK(t, os.WriteFile(queues, []byte(twoQueues+"}"), 0o600))
	c := rig.Start(t, rig.With(patient(local.Options{Nodes: 2}), "node-1", "attribute-script", "/bin/cat", "attribute-script-args", facts, "attribute-interval", "1s"))
	c.Plyard("queue", "apply", queues).Succeeds()
	for _, group := range sharingPoints {
		for _, point := range group.points {
			runOrStop(t, string(point), func(t *testing.T) {
				group.test(sharing{c.For(t), t, facts, queues}, point)
				awaitIdle(t, c.For(t))
			})
		}
	}
}

// succeedsThrough runs a command whose leader dies at a point.
func (s sharing) succeedsThrough(point crashpoint.Point, args ...string) {
	s.t.Helper()
	var command *rig.Command
	crashAt(s.t, s.Cluster, point, func() { command = s.Plyard(args...) }, func() bool { return command.Ended() })
	command.Succeeds()
}

// addsOneEvent runs such a command, which the cluster's story must then tell once.
func (s sharing) addsOneEvent(kind string, point crashpoint.Point, args ...string) {
	s.t.Helper()
	count := func() int { return strings.Count(s.Plyard("cluster", "events").Succeeds(), kind) }
	before := count()
	s.succeedsThrough(point, args...)
	if added := count() - before; added != 1 {
		s.t.Errorf("the cluster's story has %s %d more times", kind, added)
	}
}

func (s sharing) nodesWith(constraint string) int {
	return len(rig.Must(s.Admin.FindNodes(s.t.Context(), constraint)))
}

func (s sharing) attributesChangeOnce(point crashpoint.Point) {
	s.addsOneEvent("ATTRIBUTES_CHANGED", point, "node", "attr", "set", "node-1,node-2", "at="+string(point))
	if n := s.nodesWith("at=" + string(point)); n != 2 {
		s.t.Errorf("%d of the two nodes have the attribute", n)
	}
}

func (s sharing) labelsChangeOnce(point crashpoint.Point) {
	s.Plyard("node", "label", "add", "gpu").Succeeds()
	s.addsOneEvent("LABELS_CHANGED", point, "node", "label", "set", "node-1,node-2", "gpu")
	for _, node := range rig.Must(s.Admin.Nodes(s.t.Context())) {
		if node.GetLabel() != "gpu" {
			s.t.Errorf("%s has the label %q", node.GetInfo().GetName(), node.GetLabel())
		}
	}
	s.Plyard("node", "label", "remove", "gpu").Succeeds()
}

func (s sharing) aNodesOwnWordArrives(point crashpoint.Point) {
	crashAt(s.t, s.Cluster, point, func() {
		rig.OK(s.t, renameio.WriteFile(s.facts, fmt.Appendf(nil, "NODE_ATTRIBUTE:own,STRING,%s\n", point), 0o600))
	}, func() bool { return s.nodesWith("nm.yarn.io/own="+string(point)) == 1 })
}

// The gang waits for an attribute until the point is armed, and then needs both nodes.
func (s sharing) aGangIsGrantedWhole(point crashpoint.Point) {
	job := s.Job(2, wholeNode, "--gang", "--placement", "open="+string(point))
	rig.Eventually(s.t, "the gang is all that waits", func() bool {
		apps := rig.Must(s.Admin.Apps(s.t.Context(), false))
		return len(apps) == 1 && slices.ContainsFunc(rig.Must(s.Admin.Explain(s.t.Context(), ids.App(apps[0].GetId()))).GetWaits(),
			func(w *pb.Wait) bool { return w.GetReason() == string(scheduler.NoMatch) })
	})
	crashAt(s.t, s.Cluster, point, func() { s.Plyard("node", "attr", "set", "node-1,node-2", "open="+string(point)).Succeeds() }, func() bool {
		return len(job.Starts()) == 2
	})
	all := rig.Must(s.Admin.Containers(s.t.Context(), job.ID(), true))
	tasks := slices.DeleteFunc(all, (*pb.Container).GetMaster)
	if len(tasks) != 2 || !tasks[0].GetGrantTime().AsTime().Equal(tasks[1].GetGrantTime().AsTime()) {
		s.t.Errorf("want two containers from one entry, got %v", tasks)
	}
	job.SucceedsOnce()
}

func (s sharing) aQueueFileIsAppliedOnce(point crashpoint.Point) {
	rig.OK(s.t, os.WriteFile(s.queues, []byte(twoQueues+", max-priority: 7}"), 0o600))
	s.addsOneEvent("QUEUES_APPLIED", point, "queue", "apply", s.queues)
	if exported := s.Plyard("queue", "export").Succeeds(); !strings.Contains(exported, "max-priority: 7") {
		s.t.Errorf("the queues are\n%s", exported)
	}
}

func (s sharing) aJobMovesOnce(point crashpoint.Point) {
	job := s.Job(1)
	s.succeedsThrough(point, "app", "move", string(job.ID()), "prod")
	if story := s.Plyard("app", "events", string(job.ID())).Succeeds(); job.App().GetQueue() != "root.prod" || strings.Count(story, "MOVED") != 1 {
		s.t.Errorf("the job is in %s, after\n%s", job.App().GetQueue(), story)
	}
	job.SucceedsOnce()
}

func (s sharing) oneTaskIsPreemptedOnce(point crashpoint.Point) {
	borrower := s.Job(2, wholeNode)
	awaitRunning(s.t, s.Cluster, borrower, 2)
	var claimant *rig.Job
	crashAt(s.t, s.Cluster, point, func() { claimant = s.Job(1, wholeNode, "--queue", "prod") }, func() bool { return len(claimant.Starts()) == 1 })
	claimant.SucceedsOnce()
	borrower.AwaitStarts(3)
	borrower.ReleaseAll()
	borrower.Succeeds()
	if story := s.Plyard("app", "events", string(borrower.ID())).Succeeds(); len(borrower.Starts()) != 3 || strings.Count(story, "PREEMPTING") != 1 {
		s.t.Errorf("want one warning and one more start, got the starts %v after\n%s", borrower.Starts(), story)
	}
}
