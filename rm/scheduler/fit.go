package scheduler

import (
	"fmt"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/resources"
)

// CheckSize refuses a container that no node of the cluster could hold even if it were empty. what
// names the container. Nodes that are away count, and a cluster without nodes refuses nothing: it is
// still coming up.
func CheckSize(state *fsm.State, what string, size resources.Resources) error {
	var largest *fsm.Node
	for n := range state.Nodes() {
		if state.Counted(size).FitsIn(n.Capacity) {
			return nil
		}
		if largest == nil || shortfall(size, n.Capacity) < shortfall(size, largest.Capacity) {
			largest = n
		}
	}
	if largest == nil {
		return nil
	}
	return fmt.Errorf("no node could ever hold %s of %s: the nearest, %s, has %s in all", what, size, largest.Name, largest.Capacity)
}

// CheckPair refuses a task that could never run while its own master does. Each must have passed
// CheckSize.
func CheckPair(state *fsm.State, master, task resources.Resources) error {
	var only *fsm.Node
	fits := func(size resources.Resources, n *fsm.Node) bool { return state.Counted(size).FitsIn(n.Capacity) }
	for n := range state.Nodes() {
		if !fits(master, n) && !fits(task, n) {
			continue
		}
		if only != nil || fits(master.Add(task), n) {
			return nil
		}
		only = n
	}
	if only == nil {
		return nil
	}
	return fmt.Errorf("no node could ever hold a task of %s while its master holds %s: the only one for either, %s, has %s in all",
		task, master, only.Name, only.Capacity)
}
