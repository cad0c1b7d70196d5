package audit

import (
	"cmp"
	"math"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// crumb keeps an error of floating point from costing a whole unit.
const crumb = 1e-6

func (r rules) total() (sum resources.Resources) {
	for n := range r.Nodes() {
		if n.Open() {
			sum = sum.Add(n.Capacity)
		}
	}
	return sum
}

func (r rules) counted() []string {
	if r.Scheduling().GetCalculator() == pb.Calculator_CALCULATOR_MEMORY {
		return []string{resources.Memory}
	}
	return r.total().Kinds()
}

func (r rules) measure(amount resources.Resources) (largest float64) {
	for _, kind := range r.counted() {
		largest = max(largest, float64(amount.Of(kind))/float64(max(r.total().Of(kind), 1)))
	}
	return largest
}

func (r rules) smallest() resources.Resources {
	return resources.FromProto(r.Scheduling().GetMinContainer())
}

func (r rules) roundUp(amount float64, kind string) float64 {
	step := float64(max(r.smallest().Of(kind), 1))
	return math.Ceil(amount/step-crumb) * step
}

func written(share *pb.Share, kind string) *pb.Amount {
	return cmp.Or(share.GetResources()[kind], share.GetOthers())
}

func (r rules) maximum(path ids.Queue, kind string) int64 {
	if path == "" {
		return r.total().Of(kind)
	}
	above := r.maximum(path.Parent(), kind)
	switch amount := written(r.Queue(path).Spec.GetMaximum(), kind).GetKind().(type) {
	case *pb.Amount_Absolute:
		return min(above, amount.Absolute)
	case *pb.Amount_Percent:
		return min(above, int64(float64(above)*amount.Percent/100+crumb))
	case *pb.Amount_PercentOfCluster:
		return min(above, int64(float64(r.total().Of(kind))*amount.PercentOfCluster/100+crumb))
	}
	return above
}

func (r rules) guaranteed(path ids.Queue) (amount resources.Resources) {
	for _, kind := range r.total().Kinds() {
		amount = amount.Set(kind, min(int64(r.guarantee(path, kind)+crumb), r.maximum(path, kind)))
	}
	return amount
}

func (r rules) guarantee(path ids.Queue, kind string) float64 {
	if path == fsm.RootQueue {
		return float64(r.total().Of(kind))
	}
	var absolutes, followed, percents, weights float64
	for sibling := range r.Children(path.Parent()) {
		amount, part := r.meant(sibling, kind)
		absolutes += float64(amount.GetAbsolute())
		followed += part
		percents += amount.GetPercent()
		weights += amount.GetWeight()
	}
	above := r.guarantee(path.Parent(), kind)
	own, part := r.meant(r.Queue(path), kind)
	switch rest := max(above-absolutes, 0) * max(1-followed, 0); {
	case part > 0:
		return max(above-absolutes, 0) * part
	case own.GetAbsolute() > 0:
		return float64(own.GetAbsolute()) * min(above/absolutes, 1)
	case own.GetWeight() > 0:
		return rest * max(1-percents/100, 0) * own.GetWeight() / weights
	default:
		return rest * own.GetPercent() / max(percents, 100)
	}
}

// meant returns a queue's guarantee of one resource. In our YAML one that is not named follows memory:
// the same percentage or weight, or the part that an absolute amount is of the parent's.
func (r rules) meant(q *fsm.Queue, kind string) (amount *pb.Amount, part float64) {
	amount = written(q.Spec.GetGuarantee(), kind)
	if amount != nil || kind == resources.Memory || r.Scheduling().GetDialect() != pb.Dialect_DIALECT_UNSPECIFIED {
		return amount, 0
	}
	switch memory, like := r.guarantee(q.Path, resources.Memory), written(q.Spec.GetGuarantee(), resources.Memory); {
	case memory == 0:
		return nil, 0
	case like.GetAbsolute() > 0:
		return nil, memory / r.guarantee(q.Path.Parent(), resources.Memory)
	default:
		return like, 0
	}
}

func (r rules) fairShare(path ids.Queue, kind string) float64 {
	if path == fsm.RootQueue {
		return float64(r.maximum(path, kind))
	}
	if kind != resources.Memory && r.Queue(path.Parent()).Spec.GetOrdering() != pb.Ordering_ORDERING_DRF {
		return 0
	}
	type bid struct{ weight, least, most float64 }
	bids := map[ids.Queue]bid{}
	for q := range r.Children(path.Parent()) {
		if r.QueueApps(q.Path) > 0 {
			bids[q.Path] = bid{q.Spec.GetWeight(), float64(resources.FromProto(q.Spec.GetMinimum()).Of(kind)), float64(r.maximum(q.Path, kind))}
		}
	}
	at := func(level float64, b bid) float64 { return min(max(b.weight*level, b.least), b.most) }
	whole, low, high := r.fairShare(path.Parent(), kind), 0.0, 1e18
	for range 100 {
		level, sum := (low+high)/2, 0.0
		for _, b := range bids {
			sum += at(level, b)
		}
		if sum < whole {
			low = level
		} else {
			high = level
		}
	}
	return at(low, bids[path])
}
