package am_test

import (
	"slices"
	"testing"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAGangStartsTogetherAndEachAttemptTellsItTheSameHosts(t *testing.T) {
	group := tasks(3)
	group.Ask.Gang = true
	b := newRig(t, group)
	b.addresses = map[string]string{"node-1": "a:1", "node-2": "[::2]:1", "node-3": "c:1"}
	gang := []*pb.Container{b.place("node-1"), b.place("node-2")}
	b.killMaster()
	if len(b.commands) > 0 {
		t.Fatalf("a part of the gang has started: %v", b.commands)
	}
	gang = append(gang, b.place("node-1"))

	b.end(gang[1], &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
	b.settle()
	gang = append(gang, b.place("node-3"))
	b.killMaster() // Its successor repeats the starts, and a node refuses another command.

	var told []string
	for _, c := range gang {
		if told = append(told, b.commands[c.Id].GetEnv()[pb.EnvGangHosts]); c.StopCause == released {
			t.Errorf("%s was given up", c.Id)
		}
	}
	if want := []string{"a,::2,a", "a,::2,a", "a,::2,a", "a,c,a"}; !slices.Equal(told, want) {
		t.Errorf("the tasks were told %q, want %q", told, want)
	}
}
