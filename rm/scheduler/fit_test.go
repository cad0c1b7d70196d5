package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/plyard/plyard/rm/scheduler"
)

func TestCheckSizeNamesTheNearestNode(t *testing.T) {
	c := newCluster(t)
	check := func(err error, want string) {
		t.Helper()
		if fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	check(scheduler.CheckSize(c.State, "a task", mib(1<<30)), "<nil>")

	c.AddNode("n1", mib(1024))
	c.AddNode("n2", mib(2048))
	c.Lose("n2")
	check(scheduler.CheckSize(c.State, "a task", mib(2048)), "<nil>")
	check(scheduler.CheckSize(c.State, "a task", mib(2049)), "no node could ever hold a task of 2049MiB, 0 vcores: the nearest, n2, has 2GiB, 0 vcores in all")
	check(scheduler.CheckSize(c.State, "the master", mib(1).With("gpu", 1)),
		"no node could ever hold the master of 1MiB, 0 vcores, 1 gpu: the nearest, n1, has 1GiB, 0 vcores in all")
}

func TestCheckPairRefusesATaskThatItsOwnMasterShutsOut(t *testing.T) {
	const refusal = "no node could ever hold a task of 8MiB, 0 vcores while its master holds 2MiB, 0 vcores: the only one for either, n1, has 9MiB, 0 vcores in all"
	for _, test := range []struct {
		nodes []int64
		want  string
	}{{nil, "<nil>"}, {[]int64{10}, "<nil>"}, {[]int64{9, 2}, "<nil>"}, {[]int64{9}, refusal}, {[]int64{9, 1}, refusal}} {
		if err := scheduler.CheckPair(newCluster(t, test.nodes...).State, mib(2), mib(8)); fmt.Sprint(err) != test.want {
			t.Errorf("on the nodes %v: got %v, want %s", test.nodes, err, test.want)
		}
	}
}
