package fsm_test

import (
	"slices"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

func TestLiveAndEndedContainersAreListedTogetherInEitherOrder(t *testing.T) {
	const tasks = 5
	for ended := range 1 << tasks {
		c := newCluster(t)
		older, a, newer := c.running(), c.running(), c.running()
		all := []ids.Container{a.master()}
		for i := range tasks {
			if all = append(all, a.runTask("n1")); ended>>i&1 == 1 {
				c.end(all[i+1], exited(0))
			}
		}
		c.end(older.runTask("n2"), exited(0))
		c.end(newer.runTask("n2"), exited(0))
		names := func(containers func(func(*fsm.Container) bool), most int) (names []ids.Container) {
			for container := range containers {
				if len(names) == most {
					break
				}
				names = append(names, container.ID)
			}
			return names
		}
		for i := range all {
			want(t, "the first containers", names(c.Containers(a.id), i+1), all[:i+1])
			before := slices.Clone(all[:i])
			slices.Reverse(before)
			want(t, "the older containers", slices.Equal(names(c.ContainersBefore(a.record(), all[i]), tasks), before), true)
		}
		slices.Reverse(all)
		want(t, "the newest first", names(c.ContainersBefore(a.record(), ""), 2*tasks), all)
	}
}
