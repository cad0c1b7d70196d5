package scheduler

import (
	"slices"

	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A policy is what sets one Scheduler apart from another.
//
// The memo keeps the answers of rank, userLimit and userMasterLimit until the usage of that queue
// changes, so they may depend on nothing else that moves.
type policy interface {
	// queues returns the tree, each queue after its parent.
	queues(*fsm.State) []*fsm.Queue
	// divide sets what follows from the settings and the cluster's size, in queues that have their maxima.
	divide(*Memo, []*queue)
	// rank orders a queue among its siblings.
	rank(*Memo, *queue) keys
	// masterLimit returns what a leaf's masters may hold.
	masterLimit(*Memo, *queue) limit
	// userLimit returns the amount above which a user gets no more, if there is one.
	userLimit(*Memo, *user) (resources.Resources, bool)
	// userCap returns the most that userLimit can be, if there is a most.
	userCap(*Memo, *user) (resources.Resources, bool)
	// userMasterLimit returns what a user's masters may hold.
	userMasterLimit(*Memo, *user) limit
	// patience returns how long a demand holds out for its nodes, and how long in all for its racks.
	patience(*Memo, *demand) (forNode, forRack wait)
	// judge says who may have containers taken back for them, and from whom.
	judge(*round) verdict
}

func policyOf(state *fsm.State) policy {
	switch state.Scheduling().GetPolicy() {
	case pb.Policy_POLICY_FAIR:
		return Fair{}
	case pb.Policy_POLICY_FIFO:
		return FIFO{}
	default:
		return Capacity{}
	}
}

// lenient is a policy that limits no user, waits for no node and takes nothing back. A policy embeds
// it, and defines what it does otherwise.
type lenient struct{}

func (lenient) queues(state *fsm.State) []*fsm.Queue { return slices.Collect(state.Queues()) }
func (lenient) divide(*Memo, []*queue)               {}
func (lenient) rank(*Memo, *queue) keys              { return keys{} }
func (lenient) masterLimit(_ *Memo, q *queue) limit  { return q.masterLimit }
func (lenient) userMasterLimit(*Memo, *user) limit   { return limit{} }
func (lenient) patience(*Memo, *demand) (_, _ wait)  { return wait{}, wait{} }
func (lenient) judge(*round) verdict                 { return verdict{} }

func (lenient) userLimit(*Memo, *user) (resources.Resources, bool) {
	return resources.Resources{}, false
}

func (lenient) userCap(*Memo, *user) (resources.Resources, bool) {
	return resources.Resources{}, false
}

// fraction returns a part of an amount as a limit, rounded up to whole smallest containers.
func (m *Memo) fraction(part float64, of resources.Resources) limit {
	return limit{m.each(func(k kind) int64 { return roundUp(floor(part*float64(k.of(of))), k.of(m.step)) }), m.counted}
}
