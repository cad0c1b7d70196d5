package admission

import (
	"math"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// admit works out how many applications a leaf and one user in it may have, and asks the state
// whether there is room for one more.
func admit(state *fsm.State, leaf *fsm.Queue, user ids.User) (*statev1.Admission, error) {
	a := &statev1.Admission{Queue: string(leaf.Path), MaxApps: maxApps(state, leaf)}
	if spec := leaf.Spec; a.MaxApps != nil && spec.UserLimitFactor != nil && state.Scheduling().GetPolicy() == pb.Policy_POLICY_CAPACITY {
		a.MaxUserApps = part(a.GetMaxApps(), spec.GetMinUserPercent()/100*spec.GetUserLimitFactor())
	}
	_, err := state.Admit(a, user)
	return a, err
}

func maxApps(state *fsm.State, leaf *fsm.Queue) *uint32 {
	shared := state.Scheduling().MaxApps
	if leaf.Spec.MaxApps != nil || shared == nil || state.Scheduling().GetPolicy() != pb.Policy_POLICY_CAPACITY {
		return leaf.Spec.MaxApps
	}
	return part(*shared, scheduler.Fractions(state.WithLeaf(leaf.Path))[leaf.Path])
}

// part rounds down, though not for the error in a product such as 0.6 × 0.5 × 10,000.
func part(of uint32, fraction float64) *uint32 {
	return new(uint32(math.Floor(float64(of)*min(fraction, 1) + 1e-6)))
}
