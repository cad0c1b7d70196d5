package admission

import (
	"cmp"
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// CheckLabel refuses a label that does not exist, or whose nodes are not for a leaf's applications.
func CheckLabel(state *fsm.State, leaf *fsm.Queue, label ids.Label) error {
	if err := state.CheckLabel(label); err != nil {
		return refuse(fsm.Invalid, "%v", err)
	}
	if !leaf.MayUse(label) {
		return refuse(fsm.Invalid, "queue %s may not use the label %s (it may use: %s): choose another queue, or add it to the queue's labels (Hadoop's accessible-node-labels)",
			leaf.Path, label, cmp.Or(strings.Join(leaf.Spec.GetLabels().GetNames(), ", "), "none"))
	}
	for path := range leaf.Path.Lineage() {
		if q := state.Queue(path); q != nil && isNothing(q.Spec.GetLabelShares()[string(label)].GetMaximum()) {
			return refuse(fsm.Invalid, "queue %s has no part of the nodes with the label %s: choose another queue, or give it one in its label-shares (Hadoop's accessible-node-labels.%s.capacity)",
				path, label, label)
		}
	}
	return nil
}

// isNothing reports whether a maximum leaves no memory, without which no container runs.
func isNothing(maximum *pb.Share) bool {
	most := cmp.Or(maximum.GetResources()[resources.Memory], maximum.GetOthers())
	return most != nil && most.GetAbsolute() == 0 && most.GetPercent() == 0 && most.GetPercentOfCluster() == 0
}
