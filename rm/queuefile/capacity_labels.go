package queuefile

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const labelsKey = "accessible-node-labels"

// readLabels reads what one queue or template of a capacity-scheduler.xml says of node labels. One
// space is a value here, and means none.
func (s scope) readLabels(q *pb.Queue) {
	if pathOf(q) == fsm.RootQueue {
		s.ignore(labelsKey, "root may use every label", "*")
	} else if at, found := s.readRaw(labelsKey, func(v string) (err error) { q.Labels, err = labelsIn(v); return err }); found {
		s.places[setting{s.queue, "labels"}] = at
	}
	if at, found := s.readRaw("default-node-label-expression", func(v string) (err error) {
		q.DefaultLabel, err = asLabel.parse(strings.TrimSpace(v))
		return err
	}); found {
		s.places[setting{s.queue, "default-label"}] = at
	}
	for key, p := range s.properties.under(s.prefix + labelsKey + ".") {
		label, what, _ := strings.Cut(key, ".")
		if !slices.Contains([]string{"capacity", "maximum-capacity", "maximum-am-resource-percent"}, what) {
			continue
		}
		if strings.TrimSpace(p.value) == "-1" || pathOf(q) == fsm.RootQueue && what != "maximum-am-resource-percent" {
			s.ignoreLabelKey(q, p, what)
			continue
		}
		s.places[setting{s.queue, "label-shares"}] = p.at
		s.readOnce(labelsKey+"."+key, func(v string) error { return setLabelShare(q, label, what, v) })
	}
}

func (s scope) ignoreLabelKey(q *pb.Queue, p *property, what string) {
	switch {
	case pathOf(q) == fsm.RootQueue:
		s.ignoreProperty(p, "root has all the nodes of each label", "100", "100.0")
	case what == "maximum-capacity":
		p.used = true
	default:
		s.ignoreProperty(p, "-1 is no part of the nodes with that label")
	}
}

func setLabelShare(q *pb.Queue, label, what, v string) (err error) {
	if err = constraint.CheckLabel(label); err != nil || v == "" {
		return err
	}
	share := labelShareOf(q, label)
	switch what {
	case "capacity":
		share.Guarantee, err = capacityShare(v)
	case "maximum-capacity":
		share.Maximum, err = capacityMaximum(v)
	default:
		var part float64
		part, err = javaNumber(v, 0, largestNumber)
		share.MasterShare = new(min(part, 1))
	}
	if err != nil {
		return err
	}
	return limits.Check("node labels", len(q.GetLabelShares()), limits.Labels)
}

func labelShareOf(q *pb.Queue, label string) *pb.LabelShare {
	if q.LabelShares == nil {
		q.LabelShares = map[string]*pb.LabelShare{}
	}
	if q.LabelShares[label] == nil {
		q.LabelShares[label] = &pb.LabelShare{}
	}
	return q.LabelShares[label]
}

// settleLabels holds siblings' percentages of each label to 100. A sibling that neither names the label
// nor has a part of it then gets none of its nodes, as Hadoop's manual has it.
func (r capacityReader) settleLabels(listed place, parent *pb.Queue, children []*pb.Queue) {
	sums := map[string]float64{}
	for _, child := range children {
		for label, share := range child.GetLabelShares() {
			if percent := share.GetGuarantee().GetOthers().GetPercent(); percent > 0 {
				sums[label] += percent
			}
		}
	}
	for _, label := range slices.Sorted(maps.Keys(sums)) {
		if r.legacy && math.Abs(sums[label]-100) > percentTolerance {
			r.fail(listed, "queue %s: its children's capacities of the label %s add up to %s, not 100", parent.GetPath(), label, roughly(sums[label]))
		}
		for _, child := range children {
			if r.failed() || child.GetLabels() != nil || child.GetLabelShares()[label] != nil || r.scopeOf(pathOf(child)).find(labelsKey) != nil {
				continue
			}
			labelShareOf(child, label).Maximum = percentShare(0)
			r.bytes += len(label) + labelShareBytes
			r.failOn(listed, "queue "+parent.GetPath(), limits.Check("the bytes of a configuration", r.bytes, limits.ConfigBytes))
		}
	}
}

// labelShareBytes is about what a maximum adds to a label's name when it is encoded.
const labelShareBytes = 24

// readLabelSource reads who gives nodes their labels, from a yarn-site.xml.
func (d *draft) readLabelSource() {
	labels := d.global("yarn.node-labels.")
	labels.ignore("enabled", "labels always work, and there are none until an admin adds one", "true")
	labels.read("configuration-type", func(v string) error {
		switch strings.ToLower(v) {
		case "centralized":
		case "distributed":
			d.config.Scheduling.LabelsFromNodes = true
		default:
			return fmt.Errorf("%.80q is neither centralized nor distributed: to take labels from another system, have it run plyard node label", v)
		}
		return nil
	})
}
