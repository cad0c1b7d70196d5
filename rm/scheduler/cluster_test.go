package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var mib = fsmtest.MiB

// A cluster is a real state under the policy that its queues name.
type cluster struct {
	*fsmtest.Cluster
	away              map[ids.Node]bool // out of the leader's reach
	limit, limitBytes int
	// wasAway is as ReadySince last found it.
	wasAway map[ids.Node]bool
	turns   []ids.Node

	memo      scheduler.Memo
	preemptor scheduler.Preemptor
}

// newCluster returns a cluster whose nodes n1, n2 and so on have this much memory.
func newCluster(t fsmtest.T, nodeMiB ...int64) *cluster {
	c := &cluster{Cluster: fsmtest.New(t), away: map[ids.Node]bool{}, limit: 1 << 20}
	for i, size := range nodeMiB {
		c.AddNode(ids.Node(fmt.Sprint("n", i+1)), mib(size))
	}
	return c
}

// job returns a shell job. A task size of 0 stands for a master whose asks are not known ahead.
func job(masterMiB, taskMiB int64) *pb.Submission {
	return &pb.Submission{MasterResources: mib(masterMiB).Proto(), Master: &pb.Submission_Shell{Shell: &pb.ShellJob{Resources: mib(taskMiB).Proto()}}}
}

func (c *cluster) ask(app ids.App, sizeMiB int64, count uint64) {
	c.Commit(app, &pb.Ask{Id: "work", Resources: mib(sizeMiB).Proto(), Count: count})
}

func (c *cluster) ready(node ids.Node) bool { return !c.away[node] }

func (c *cluster) ReadySince(mark uint64) (nodes []ids.Node, next uint64, known bool) {
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(c.away)), maps.Keys(c.wasAway)) {
		if c.away[name] != c.wasAway[name] {
			c.turns = append(c.turns, name)
		}
	}
	c.wasAway = maps.Clone(c.away)
	return c.turns[mark:], uint64(len(c.turns)), true
}

func (c *cluster) input() scheduler.Input {
	return scheduler.Input{State: c.State, Ready: c.ready, ReadyLog: c, Limit: c.limit, LimitBytes: c.limitBytes, Memo: &c.memo}
}

func (c *cluster) plan(explain ids.App) scheduler.Plan {
	in := c.input()
	in.Explain = explain
	return scheduler.Configured{}.Schedule(in)
}

// schedule commits one pass, of which the state must take every placement.
func (c *cluster) schedule() []*statev1.Placement {
	c.T.Helper()
	plan := c.plan("")
	placements := plan.Placements
	if c.TakeChanges(); plan.Command() != nil {
		c.Do(plan.Command())
	}
	if granted := len(c.TakeChanges().Containers); granted != len(placements) || granted > c.limit && !c.Ask(ids.App(placements[0].GetApp()), ids.Ask(placements[0].GetAsk())).Spec.GetGang() {
		c.T.Fatalf("the state took %d of %v, with a limit of %d", granted, placements, c.limit)
	}
	return placements
}

// wantPlaced commits one pass. "2 on n1" is the second application's master, and "2/work on n1" its task.
func (c *cluster) wantPlaced(want ...string) {
	c.T.Helper()
	var got []string
	for _, p := range c.schedule() {
		number := strings.TrimLeft(p.GetApp()[strings.LastIndex(p.GetApp(), "_"):], "_0")
		got = append(got, strings.TrimSuffix(number+"/"+p.GetAsk(), "/")+" on "+p.GetNode())
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		c.T.Fatalf("the placements (-want +got):\n%s", diff)
	}
}

func (c *cluster) wantWait(app ids.App, count uint64, reason scheduler.Reason, words string) {
	c.T.Helper()
	waits := c.plan(app).Waits
	if len(waits) != 1 || waits[0].GetCount() != count || waits[0].GetReason() != string(reason) || !strings.Contains(waits[0].GetMessage(), words) {
		c.T.Fatalf("got the waits %v, want %d for %s that says %q", waits, count, reason, words)
	}
}

// tasks returns an application's live tasks, oldest first.
func (c *cluster) tasks(app ids.App) (tasks []ids.Container) {
	for container := range c.LiveContainers(app) {
		if !container.Master {
			tasks = append(tasks, container.ID)
		}
	}
	return tasks
}

func (c *cluster) crash(app ids.App) { c.Exit(c.Attempt(app).Container, 1) }

func times(n int, placement string) []string { return slices.Repeat([]string{placement}, n) }
