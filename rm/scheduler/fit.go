package scheduler

import (
	"fmt"
	"math"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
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

// CheckGang refuses a gang that the nodes with a label could not hold even if they were empty, beside
// a master that may be zero. As in CheckSize, a partition without nodes refuses nothing.
func CheckGang(state *fsm.State, label ids.Label, master, task resources.Resources, count int64) error {
	needs, nodes := state.Counted(task), 0
	places, leastLost := int64(0), int64(math.MaxInt64)
	for n := range state.Nodes() {
		if n.Label != label {
			continue
		}
		here := timesIn(needs, n.Capacity)
		if nodes, places = nodes+1, places+here; state.Counted(master).FitsIn(n.Capacity) {
			leastLost = min(leastLost, here-timesIn(needs, n.Capacity.Sub(master)))
		}
	}
	if leastLost != math.MaxInt64 {
		places -= leastLost
	}
	if nodes == 0 || places >= count {
		return nil
	}
	beside := ""
	if !master.IsZero() {
		beside = " beside its master"
	}
	return fmt.Errorf("a gang of %d containers of %s could never fit: even if they were empty, the %d nodes would hold %d%s", count, task, nodes, places, beside)
}

// timesIn returns how many containers of a size some room holds, up to the largest gang.
func timesIn(size, room resources.Resources) int64 {
	times := int64(limits.Gang)
	for _, k := range kindsOf(size) {
		if k.of(size) > 0 {
			times = min(times, max(k.of(room), 0)/k.of(size))
		}
	}
	return times
}
