package scheduler

import (
	"cmp"
	"math"
	"slices"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// guarantee sets each queue's guarantee and scales. Hadoop's files keep their meaning, by which a
// guarantee has nothing of a resource that it does not name, and counts as its largest part alone.
func (m *Memo) guarantee(all []*queue) {
	ours := m.settings.GetDialect() == pb.Dialect_DIALECT_UNSPECIFIED
	parts := map[*queue][]float64{}
	var ofMemory map[*queue]float64
	for _, k := range m.kinds {
		exact := guarantees(all, k, k.of(m.total), ofMemory)
		if k == memory && ours {
			ofMemory = exact
		}
		for _, q := range all {
			k.set(&q.guarantee, min(floor(exact[q]), k.of(q.maximum.amount)))
			parts[q] = append(parts[q], exact[q]/float64(max(k.of(m.total), 1)))
		}
	}
	if ours && !m.memoryOnly {
		for _, q := range all {
			q.scales = scalesOf(parts[q])
		}
	}
}

// guarantees shares out one resource from the root down. Absolute amounts come first, percentages
// are of what they leave, and weights share the rest. Those that add up to too much shrink together.
//
// Given the guarantees of memory, one that does not name the resource follows its memory. If that is
// absolute, it gets as large a part of what the absolute amounts leave, ahead of the percentages.
func guarantees(all []*queue, k kind, total int64, ofMemory map[*queue]float64) map[*queue]float64 {
	written := func(q *queue) (amount *pb.Amount, implied float64) {
		amount, like := amountOf(q.Spec.GetGuarantee(), k), amountOf(q.Spec.GetGuarantee(), memory)
		switch {
		case amount != nil || ofMemory[q] == 0:
			return amount, 0
		case like.GetAbsolute() > 0:
			return nil, ofMemory[q] / ofMemory[q.parent]
		default:
			return like, 0
		}
	}
	exact := map[*queue]float64{all[0]: float64(total)}
	for _, parent := range all {
		var absolute, implied, percent, weight float64
		for _, q := range parent.children {
			amount, part := written(q)
			absolute, implied = absolute+float64(amount.GetAbsolute()), implied+part
			percent, weight = percent+amount.GetPercent(), weight+amount.GetWeight()
		}
		forAbsolute := min(absolute, exact[parent])
		forImplied := exact[parent] - forAbsolute
		forPercent := forImplied * max(1-implied, 0)
		forWeights := forPercent * max(100-percent, 0) / 100
		for _, q := range parent.children {
			switch amount, part := written(q); {
			case part > 0:
				exact[q] = forImplied * part
			case amount.GetAbsolute() > 0:
				exact[q] = forAbsolute * float64(amount.GetAbsolute()) / absolute
			case amount.GetWeight() > 0:
				exact[q] = forWeights * amount.GetWeight() / weight
			default:
				exact[q] = forPercent * amount.GetPercent() / max(percent, 100)
			}
		}
	}
	return exact
}

// scalesOf returns the factors that make a guarantee's parts of the cluster as large as its part of
// memory, which comes first. A resource of which it has none is held to its largest part, so that no
// use is free.
func scalesOf(parts []float64) (scales []float64) {
	largest := slices.Max(parts)
	if largest == 0 {
		return nil
	}
	for _, part := range parts {
		// Rounding makes it exactly 1 for equal parts, which keeps ties between queues.
		scales = append(scales, math.Round(cmp.Or(parts[0], largest)/cmp.Or(part, largest)*1e12)/1e12)
	}
	return scales
}

// measureIn is measure for comparing with a queue's guarantee: an amount reaches the guarantee as
// soon as it does in any one resource.
func (m *Memo) measureIn(q *queue, r resources.Resources) (largest float64) {
	if q.scales == nil {
		return m.measure(r)
	}
	for i, k := range m.kinds {
		largest = max(largest, m.part(k, r)*q.scales[i])
	}
	return largest
}
