package queuefile

import (
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// percentTolerance is how far from 100 Hadoop lets percentages add up, with room for rounding.
const percentTolerance = 0.05 + 1e-9

// An extent is what can be said of a queue's memory without knowing the cluster: its guarantee and
// maximum, in percent of it.
type extent struct {
	guarantee, maximum float64
	known              bool // no absolute amount bears on the guarantee
	written            bool // nor any weight
}

func (d *draft) extents(children map[ids.Queue][]*pb.Queue) map[ids.Queue]extent {
	extents := map[ids.Queue]extent{fsm.RootQueue: {100, maximumOf(d.queues[fsm.RootQueue], 100), true, true}}
	for _, parent := range d.config.GetQueues() {
		above, siblings := extents[pathOf(parent)], totalOf(children[pathOf(parent)], resources.Memory)
		for _, q := range children[pathOf(parent)] {
			amount := amountIn(q.GetGuarantee(), resources.Memory)
			e := extent{above.guarantee * amount.GetPercent() / 100, maximumOf(q, above.maximum), above.known && siblings.absolute == 0, false}
			if e.written = e.known && above.written && !isWeight(amount); amount.GetWeight() > 0 {
				e.guarantee = above.guarantee * max(100-siblings.percent, 0) / 100 * amount.GetWeight() / siblings.weight
			}
			extents[pathOf(q)] = e
		}
	}
	return extents
}

func maximumOf(q *pb.Queue, above float64) float64 {
	switch most := amountIn(q.GetMaximum(), resources.Memory).GetKind().(type) {
	case *pb.Amount_Percent:
		return above * most.Percent / 100
	case *pb.Amount_PercentOfCluster:
		return min(above, most.PercentOfCluster)
	}
	return above
}

// A total adds up siblings' guarantees of one resource, by kind.
type total struct {
	absolute        int64
	percent, weight float64
}

func totalOf(siblings []*pb.Queue, resource string) (sum total) {
	for _, q := range siblings {
		amount := amountIn(q.GetGuarantee(), resource)
		sum = total{sum.absolute + amount.GetAbsolute(), sum.percent + amount.GetPercent(), sum.weight + amount.GetWeight()}
	}
	return sum
}

// resourcesIn returns each resource that a guarantee names. The first stands for all that none does.
func resourcesIn(queues ...*pb.Queue) []string {
	named := map[string]bool{}
	for _, q := range queues {
		for resource := range q.GetGuarantee().GetResources() {
			named[resource] = true
		}
	}
	return append([]string{others}, inOrder(named)...)
}

// checkShares refuses guarantees that no cluster could keep.
func (d *draft) checkShares(children map[ids.Queue][]*pb.Queue) {
	extents := d.extents(children)
	for _, q := range d.config.GetQueues() {
		path, e := pathOf(q), extents[pathOf(q)]
		if e.written && path != fsm.RootQueue && e.guarantee > e.maximum+percentTolerance {
			d.faultIn(path, "maximum", "it is guaranteed %s%% of the cluster, which is above its maximum of %s%%", roughly(e.guarantee), roughly(e.maximum))
		}
		for _, resource := range resourcesIn(q) {
			own, most := amountIn(q.GetGuarantee(), resource), amountIn(q.GetMaximum(), resource)
			if isAbsolute(most) && own.GetAbsolute() > most.GetAbsolute() {
				d.faultIn(path, "maximum", "its guarantee of %s (%s) is above its maximum (%s)", resource, formatAmount(resource, own), formatAmount(resource, most))
			}
		}
		named := resourcesIn(children[path]...)
		if err := checkResourceCount(len(named) - 3); err != nil {
			d.faultIn(path, "", "its children's guarantees: %v", err)
			return
		}
		for _, resource := range named {
			switch own, sum := amountIn(q.GetGuarantee(), resource), totalOf(children[path], resource); {
			case sum.percent > 100+percentTolerance:
				d.faultIn(path, "", "its children's guarantees add up to %s%%, which is more than 100%%", roughly(sum.percent))
			case isAbsolute(own) && sum.absolute > own.GetAbsolute():
				d.faultIn(path, "guarantee", "its children's guarantees of %s add up to %s, which is more than its own (%s)",
					resource, formatAbsolute(resource, sum.absolute), formatAmount(resource, own))
			}
		}
	}
}
