package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestTheNarratorTellsEachMishapOnce(t *testing.T) {
	run := func(id, node string, ending *pb.Ending) []*pb.Container {
		return []*pb.Container{{Id: id, Node: node, Task: "0", Ending: ending}}
	}
	exited := &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: new(int32(3))}
	restarted := &pb.Application{Attempts: []*pb.Attempt{
		{Id: "appattempt_1_0001_000001", Diagnostics: "its node was lost"}, {Id: "appattempt_1_0001_000002"},
	}}
	n := newNarrator(true)
	for i, step := range []struct {
		app     *pb.Application
		changed []*pb.Container
		want    []string
	}{
		{nil, run("a", "node-1", nil), nil},
		// The job's diagnostics tell of a single task's failure, unless it turns out not to be the last.
		{nil, run("a", "node-1", exited), nil},
		{nil, run("b", "node-2", nil), []string{"task 0 on node-1 exited with status 3", "task 0 runs again on node-2"}},
		{restarted, run("b", "node-2", &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST}), []string{
			"the master is restarted, as attempt 1 failed: its node was lost", "task 0 on node-2 was lost with its node",
		}},
		{restarted, run("c", "node-3", nil), []string{"task 0 runs again on node-3"}},
		{restarted, run("c", "node-3", &pb.Ending{Cause: pb.Cause_CAUSE_APPLICATION_ENDED}), nil},
	} {
		if diff := cmp.Diff(step.want, n.tell(step.app, step.changed)); diff != "" {
			t.Errorf("step %d: %s", i, diff)
		}
	}
}
