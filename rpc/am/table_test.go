package am_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestTheFirstFailureIsToldByASuccessor(t *testing.T) {
	b := newRig(t, tasks(4))
	b.run(exit(0))
	b.run(&pb.Ending{Cause: pb.Cause_CAUSE_OUT_OF_MEMORY, Signal: 9, Message: "its limit is 64MiB"})
	b.killMaster()
	b.run(exit(1))
	b.run(exit(2))
	b.wantOutcome(failed, 137, "task 1 on node-1 ran out of memory: its limit is 64MiB (and 2 more tasks failed)")
}

func TestAtMostOnceRerunsOnlyWhatNeverRan(t *testing.T) {
	group := tasks(1)
	group.AtMostOnce, group.Retries = true, 3
	b := newRig(t, group)
	b.run(&pb.Ending{Cause: pb.Cause_CAUSE_NODE_DRAINED, NeverRan: true})
	b.run(&pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
	b.wantOutcome(failed, 1, "task 0 on node-1 was lost with its node; it is not run again because it may have started, and is to run at most once")
}

func TestAtMostOnceRerunsATaskWhoseStartWasNeverSent(t *testing.T) {
	group := tasks(1)
	group.AtMostOnce = true
	b := newRig(t, group)
	c := b.grant("node-1")
	b.core.Events(b.eventsAfter(0))
	b.end(c, &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
	b.settle()
	b.run(exit(0))
	b.wantOutcome(succeeded, 0, "")
}

func TestFalseStartsBackOffAndEnd(t *testing.T) {
	b := newRig(t, tasks(1))
	var waited time.Duration
	for b.run(&pb.Ending{Cause: pb.Cause_CAUSE_NODE_FAULT, NeverRan: true}); b.outcome == nil; {
		if b.grant("node-1") != nil || len(b.timers) != 1 {
			t.Fatalf("the task is asked for again without a pause; timers: %v", b.timers)
		}
		waited += b.timers[0].Delay
		b.fireTimers()
		b.killMaster()
		b.run(&pb.Ending{Cause: pb.Cause_CAUSE_NODE_FAULT, NeverRan: true})
	}
	b.wantOutcome(failed, 1, "task 0 on node-1 could not be run by its node; it is not run again because the cluster failed to start it 10 times in a row")
	if waited.Round(time.Second) != 92*time.Second {
		t.Errorf("the pauses add up to %s", waited)
	}
}

func TestStoppedTasksAreNotRetriedAndTheirGrantsGoBack(t *testing.T) {
	group := tasks(3)
	group.Retries = 5
	b := newRig(t, group)
	first, second := b.place("node-1"), b.place("node-1")
	spare := b.grant("node-1")
	b.core.Wake(func() {
		b.job.Stop(0)
		b.job.Stop(2)
	})
	b.settle()
	if first.StopCause != released || spare.StopCause != released || spare.Task != "" || second.StopCause == released {
		t.Fatalf("want the first and the spare released, got %v", b.containers)
	}
	b.killMaster()
	b.end(first, exit(1)) // before its node heard of the release
	b.end(second, exit(0))
	b.settle()
	b.wantOutcome(succeeded, 0, "")
	if got := b.job.Counts(); got != (am.Counts{Succeeded: 1, Stopped: 2}) {
		t.Errorf("counts are %+v", got)
	}
}

func TestATasksContainerIsKnownToASuccessorUntilItEnds(t *testing.T) {
	b := newRig(t, tasks(3))
	first, second := b.place("node-1"), b.place("node-1")
	b.end(first, exit(0))
	b.killMaster()
	for task, want := range []string{"", second.Id, ""} {
		if got, ok := b.job.Container(task); string(got) != want || ok != (want != "") {
			t.Errorf("task %d has the container %q (%t), want %q", task, got, ok, want)
		}
	}
}

func TestASuccessorIgnoresDiscardedContainers(t *testing.T) {
	b := newRig(t, tasks(1))
	b.submission.DiscardContainers = true
	old := b.place("node-1")
	clear(b.asks)
	clear(b.checkpoint)
	b.killMaster()
	b.end(old, exit(9))
	if c := b.run(exit(0)); c.Task != "0" {
		t.Errorf("the new container has task %q", c.Task)
	}
	b.wantOutcome(succeeded, 0, "")
}

func TestTheCheckpointStaysSmallWhenEveryTaskOfTheLargestGroupFailsAtOnce(t *testing.T) {
	group := tasks(limits.Tasks)
	group.Retries = 1
	b := newRig(t, group)
	for range limits.Tasks {
		if b.grant("node-1") == nil {
			b.settle()
			b.grant("node-1")
		}
	}
	b.settle()
	if n := b.checkpointBytes(); n > 100 || len(b.commands) != limits.Tasks {
		t.Fatalf("%d tasks run, and the checkpoint has %d bytes", len(b.commands), n)
	}
	for _, c := range b.containers {
		b.end(c, exit(1))
	}
	b.killMaster()
	if n := b.checkpointBytes(); n > limits.CheckpointBytes/4 || b.outcome != nil || b.asks["tasks"].Count != 2*limits.Tasks {
		t.Fatalf("the checkpoint has %d bytes, the outcome is %v and the ask is %v", n, b.outcome, b.asks)
	}
}

func readCheckpoint(t *testing.T) (checkpoint map[string][]byte) {
	t.Helper()
	encoded, err := os.ReadFile("testdata/table-v1.json")
	if err == nil {
		err = json.Unmarshal(encoded, &checkpoint)
	}
	if err != nil {
		t.Fatal(err)
	}
	return checkpoint
}

// In the fixture task 0 has succeeded, 1 has failed for good, 2 waits for its one retry, 3 has not begun and 4 is stopped.
func TestFormat1Opens(t *testing.T) {
	b := &rig{TB: t, model: newModel(), tasks: tasks(5)}
	b.tasks.Retries, b.checkpoint = 1, readCheckpoint(t)
	b.begin()
	if diff := cmp.Diff([]string{"2", "3"}, []string{b.run(exit(1)).Task, b.run(exit(0)).Task}); diff != "" {
		t.Error(diff)
	}
	b.wantOutcome(failed, 7, "task 1 on node-1 exited with status 7 (and 1 more task failed)")
}

func TestNewTableRefuses(t *testing.T) {
	for want, spoil := range map[string]func(*am.Tasks, map[string][]byte){
		"need a command":              func(g *am.Tasks, _ map[string][]byte) { g.Command = nil },
		"must not be negative":        func(g *am.Tasks, _ map[string][]byte) { g.Retries = -1 },
		"tasks of a group, which is":  func(g *am.Tasks, _ map[string][]byte) { g.Count = limits.Tasks + 1 },
		"retries of a task, which is": func(g *am.Tasks, _ map[string][]byte) { g.Retries = limits.Retries + 1 },
		"an earlier attempt had 5":    func(g *am.Tasks, _ map[string][]byte) { g.Count = 6 },
		"has format 2":                func(_ *am.Tasks, c map[string][]byte) { c["am/table/tally/tasks"] = []byte(`{"format":2}`) },
		`tally/tasks" is damaged`:     func(_ *am.Tasks, c map[string][]byte) { c["am/table/tally/tasks"] = []byte(`{"for`) },
		`0/tasks" is damaged`:         func(_ *am.Tasks, c map[string][]byte) { c["am/table/0/tasks"] = []byte{1} },
	} {
		m, group := newModel(), tasks(5)
		m.checkpoint = readCheckpoint(t)
		spoil(&group, m.checkpoint)
		_, err := am.NewCore(func(app *am.App) (am.Handler, error) { return newJob(app, group) }, m.register(), "")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
