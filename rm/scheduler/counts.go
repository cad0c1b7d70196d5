package scheduler

import (
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Admission works out how many applications a leaf and one user in it may have. The leaf may be yet to be made.
func Admission(state *fsm.State, leaf *fsm.Queue) *statev1.Admission {
	a := &statev1.Admission{Queue: string(leaf.Path), MaxApps: leaf.Spec.MaxApps}
	if state.Scheduling().GetPolicy() != pb.Policy_POLICY_CAPACITY {
		return a
	}
	if shared := state.Scheduling().MaxApps; a.MaxApps == nil && shared != nil {
		largest := Fractions(state.WithLeaf(leaf.Path), "")[leaf.Path]
		for label := range leaf.Spec.GetLabelShares() {
			largest = max(largest, Fractions(state.WithLeaf(leaf.Path), ids.Label(label))[leaf.Path])
		}
		a.MaxApps = someOf(*shared, largest)
	}
	if spec := leaf.Spec; a.MaxApps != nil && spec.UserLimitFactor != nil {
		a.MaxUserApps = someOf(a.GetMaxApps(), spec.GetMinUserPercent()/100*spec.GetUserLimitFactor())
	}
	return a
}

func someOf(apps uint32, fraction float64) *uint32 {
	return new(uint32(floor(float64(apps) * min(fraction, 1))))
}
